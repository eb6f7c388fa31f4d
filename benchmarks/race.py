"""Timing a call against its peers, in turn, so that both see the same machine."""

import time
from collections.abc import Callable
from typing import NamedTuple

import pytest

from benchmarks.page import Ladder, Measurement, Target, duration
from benchmarks.processes import Finished, added_peak

# A race is repeated for about so long, and twice unless it is very long: memory that is new to the machine is slow.
_SECONDS, _MOST_ROUNDS, _TOO_LONG_TO_REPEAT = 2.5, 25, 12


def ladder(name, unit, small, large, *, quick=None, growth=10):
    """Make a test a row of the table. It is run with `n` as `small`, `large` and ten times `large`.

    `name` is a command, as "screen analyze", or a function, as "ic.stats.holm". `unit` says what `n` counts.
    `growth` is what ten times the input must cost in time: 100 for a job on all pairs. `--quick` runs only
    the size `quick`, or else `small`.
    """
    return pytest.mark.ladder(Ladder(name, unit, (small, large, 10 * large), quick or small, growth))


class Peer(NamedTuple):
    name: str
    run: Callable[[], object]
    speedup: float | None = None
    """A target: at least this many times faster than the peer."""
    overhead: float | None = None
    """A target, for a floor: at most this many times its time."""
    share: float = 1.0
    """The share of the input that a slow peer is given. Its time is scaled up."""
    floor: bool = False
    """It does only part of the job, such as reading the input, so it cannot be beaten."""


class Race:
    """A test's race. After it, `seconds` is our best time and `peak_bytes` our memory."""

    def __init__(self, request, results):
        self._request, self._results = request, results
        self.quick = request.config.getoption("--quick")
        marker = request.node.get_closest_marker("ladder")
        self._ladder = marker.args[0] if marker else None
        self._n = request.getfixturevalue("n") if marker else None
        self.seconds, self.peak_bytes = float("inf"), 0

    def __call__(self, ours, *peers, case=None):
        """Race, and return the contenders' results, ours first. Without a `ladder`, name the `case`."""
        results, theirs = [None] * (1 + len(peers)), [float("inf")] * len(peers)

        def run_peers():
            for index, peer in enumerate(peers):
                results[1 + index] = None
                results[1 + index], seconds = _timed(peer.run)
                theirs[index] = min(theirs[index], seconds / peer.share)
            # OpenMP and BLAS threads spin for a while after their work.
            time.sleep(0.03 * bool(peers))

        if self.quick:
            return [ours(), *(peer.run() for peer in peers)]
        if self._ladder is None or self._n == self._ladder.sizes[0]:
            ours()
            for peer in peers:
                peer.run()
        (results[0], self.seconds), added = added_peak(lambda: _timed(ours))
        whole_process = isinstance(results[0], Finished)
        self.peak_bytes = results[0].peak_bytes if whole_process else added
        if (cost := self.seconds + _timed(run_peers)[1]) < _TOO_LONG_TO_REPEAT:
            benchmark = self._request.getfixturevalue("benchmark")
            rounds = min(max(int(_SECONDS / (cost + 0.1)), 2), _MOST_ROUNDS)
            benchmark.pedantic(ours, setup=run_peers, rounds=rounds)
            self.seconds = min(self.seconds, benchmark.stats.stats.min)
        self._record(case, list(zip(peers, theirs, strict=True)), whole_process)
        return results

    def target(self, case, measured, wanted, met):
        """Record a target that is no ratio of times. `measured` and `wanted` are text."""
        self._results.targets.append(Target(case, measured, wanted, met))

    def _record(self, case, timed_peers, whole_process):
        if self._ladder:
            rivals = [each for each in timed_peers if not each[0].floor]
            peer, seconds = min(rivals or timed_peers, key=lambda each: each[1], default=(Peer("", None), None))
            measurement = Measurement(self.seconds, self.peak_bytes, whole_process, peer.name, seconds, peer.floor)
            self._results.measurements.setdefault(self._ladder, {})[self._n] = measurement
            case = f"`{self._ladder.name}`, {self._n:,} {self._ladder.unit}"
        for peer, seconds in timed_peers:
            against, ratio = f"{case}, against {peer.name}", seconds / self.seconds
            if peer.overhead:
                measured = f"{duration(self.seconds)}, {1 / ratio:.2f}x its time"
                self.target(against, measured, f"at most {peer.overhead}x", 1 / ratio <= peer.overhead)
            if peer.speedup:
                measured = f"{duration(self.seconds)}, {ratio:,.1f}x as fast"
                self.target(against, measured, f"{peer.speedup}x", ratio >= peer.speedup)


def _timed(call):
    started = time.perf_counter()
    return call(), time.perf_counter() - started
