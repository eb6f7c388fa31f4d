"""Timing a call against its peers, in turn, so that both see the same machine."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.page import Row, duration, megabytes, verdict
from benchmarks.processes import Finished, added_peak

_LONGEST_REPEATED = 10


class Peer(NamedTuple):
    name: str
    run: Callable[[], object]
    speedup: float | None = None
    """The target: at least this many times faster than the peer."""
    overhead: float | None = None
    """The target, for a peer that does only part of the job: at most this many times its time."""
    share: float = 1.0
    """The share of the input that a slow peer is given. Its time is scaled up."""


class Race:
    def __init__(self, benchmark, rows, quick):
        self.benchmark, self.rows, self.quick = benchmark, rows, quick

    def __call__(self, case, ours, *peers, rounds=7):
        """Record each contender's best time after a warm-up, and return their results, ours first."""
        results = [ours(), *(peer.run() for peer in peers)]
        best = [float("inf")] * len(peers)

        def run_peers():
            for index, peer in enumerate(peers):
                started = time.perf_counter()
                peer.run()
                best[index] = min(best[index], (time.perf_counter() - started) / peer.share)
            # OpenMP and BLAS threads spin for a while after their work.
            time.sleep(0.05)

        if self.quick:
            self.benchmark(lambda: None)
            return results
        self.benchmark.pedantic(ours, setup=run_peers, rounds=rounds)
        seconds = self.benchmark.stats.stats.min
        memory = megabytes(results[0].peak_bytes) if isinstance(results[0], Finished) else ""
        if not memory and seconds < _LONGEST_REPEATED and sys.platform == "linux":
            memory = "+" + megabytes(added_peak(ours))
        for peer, theirs in zip(peers, best, strict=True):
            self.rows.append(Row(case, duration(seconds), *_compare(peer, seconds, theirs), memory))
        if not peers:
            self.rows.append(Row(case, duration(seconds), memory=memory))
        return results


def _compare(peer, ours, theirs):
    name = f"{peer.name}, {duration(theirs)}"
    if peer.overhead:
        return (
            name,
            f"{ours / theirs:.2f}x its time",
            verdict(f"at most {peer.overhead}x", ours <= peer.overhead * theirs),
        )
    ratio = theirs / ours
    target = verdict(f"{peer.speedup}x", ratio >= peer.speedup) if peer.speedup else ""
    factor = max(ratio, 1 / ratio)
    return name, f"{factor:,.{0 if factor >= 100 else 1}f}x {'faster' if ratio >= 1 else '**slower**'}", target
