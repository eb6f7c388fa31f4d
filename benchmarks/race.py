"""Timing a call against its peers, in turn, so that both see the same machine."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from benchmarks.page import Measurement, Row
from benchmarks.processes import Finished, added_peak

MOST_EXTRAPOLATION = 100
# A race is repeated for about so long.
_SECONDS, _HEADLINE_SECONDS, _MOST_ROUNDS = 2.0, 0.5, 25


def row(name, unit, *sizes, quick=None, headline=None):
    """Make a test a row of the table. It is run with `n` as each of `sizes`: a small, a real and a tenfold one.

    `name` is what the user types, and `unit` says what `n` counts. `--quick` runs only the size `quick`, or else
    the smallest. `--headline` runs only the rows that have a `headline`, at that size.
    """
    return pytest.mark.row(Row(name, unit, sizes, quick or sizes[0], headline))


@dataclass(frozen=True)
class Peer:
    name: str
    run: Callable[[], object]
    share: float = 1.0
    """The share of the input that a slow peer is given. Its time is scaled up, so give a whole process all of it."""
    floor: bool = False
    """It does only part of the job, such as reading the input."""

    def __post_init__(self):
        if not 1 / MOST_EXTRAPOLATION <= self.share <= 1:
            raise ValueError(f"{self.name} must get between 1/{MOST_EXTRAPOLATION} of the input and all of it")


def sample_size(n, wanted):
    """How many of `n` items to give a slow peer: `wanted`, or more if its time would be scaled up too far."""
    return min(n, max(wanted, math.ceil(n / MOST_EXTRAPOLATION)))


class Race:
    """One row at one size."""

    def __init__(self, request, row, n):
        self._request, self.row, self.n = request, row, n
        self.quick = request.config.getoption("--quick")
        self._seconds = _HEADLINE_SECONDS if request.config.getoption("--headline") else _SECONDS

    def __call__(self, ours, *peers):
        """Race, and return the contenders' results, ours first."""
        if self.quick:
            return [ours(), *(peer.run() for peer in peers)]
        results = [None] * len(peers)
        peer_seconds = dict.fromkeys(peers, math.inf)

        def run_peers():
            for index, peer in enumerate(peers):
                results[index] = None
                results[index], seconds = _timed(peer.run)
                peer_seconds[peer] = min(peer_seconds[peer], seconds / peer.share)
            # OpenMP and BLAS threads spin for a while after their work.
            time.sleep(0.03)

        if self.n in (self.row.sizes[0], self.row.headline) and self.row.name.startswith("ic."):
            # Otherwise a library call's imports and compiling would count as its time and memory.
            ours()
            for peer in peers:
                peer.run()
        (result, seconds), peak_bytes = added_peak(lambda: _timed(ours))
        _, peers_cost = _timed(run_peers)
        if rounds := self._further_rounds(seconds + peers_cost):
            benchmark = self._request.getfixturevalue("benchmark")
            benchmark.pedantic(ours, setup=run_peers, rounds=rounds)
            seconds = min(seconds, benchmark.stats.stats.min)
        whole_process = isinstance(result, Finished)
        self.measurement = Measurement(
            seconds,
            result.peak_bytes if whole_process else peak_bytes,
            whole_process,
            rivals={peer.name: best for peer, best in peer_seconds.items() if not peer.floor},
            floors={peer.name: best for peer, best in peer_seconds.items() if peer.floor},
        )
        return [result, *results]

    def _further_rounds(self, cost):
        """A first round may pay for compiling, so only the last size, when all is warm, may go without a second."""
        is_long_and_warm = self.n == self.row.sizes[-1] and cost > 2 * _SECONDS
        if is_long_and_warm:
            return 0
        return min(max(round(self._seconds / cost), 1), _MOST_ROUNDS)


def _timed(call):
    started = time.perf_counter()
    return call(), time.perf_counter() - started
