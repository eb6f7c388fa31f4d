"""The GPU against CuPy and against all CPU cores. `python -m benchmarks.gpu` rewrites the table in docs/gpu.md."""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import cupy
import numpy as np
import pyarrow.parquet as pq

import invasion_core as ic
from benchmarks.page import PAGE, duration, table, write_table
from benchmarks.peers import gpu as peers
from benchmarks.processes import run_command
from tests.strategies import corners, staircase

HEADINGS = "Case", "Time", "Outlines a second", "Peer", "Times faster"


def race(case, outlines, ours, peer_name, peer, rounds=3):
    """A row of the table, and both results. The first call of each is a warm-up."""

    def best(call):
        return min(timeit.repeat(lambda: (call(), cupy.cuda.Device().synchronize()), number=1, repeat=rounds))

    results, seconds, theirs = (ours(), peer()), best(ours), best(peer)
    rate, against = f"{outlines / seconds / 1e6:,.1f}M", f"{peer_name}, {duration(theirs)}"
    return (case, duration(seconds), rate, against, f"{theirs / seconds:.3g}"), *results


def on_device(piece, outlines):
    """One cohort over and over, so that the host need not hold it all."""
    x, y, counts = (
        cupy.tile(cupy.asarray(each), outlines // len(piece)) for each in (piece.x, piece.y, piece.n_vertices)
    )
    return x, y, cupy.concatenate([cupy.zeros(1, "i8"), cupy.cumsum(counts)])


def device_resident():
    cases = [("score", outlines, 100) for outlines in (1000, 1_000_000, 10_000_000)]
    cases += [("score", 10_000_000, 25), ("score", 1_000_000, 400), ("spectrum", 10**6, 100), ("resample", 10**6, 100)]
    for name, outlines, vertices in cases:
        arrays = on_device(ic.simulate_cohort(min(outlines, 100_000), vertices=vertices, seed=11), outlines)
        row, ours, theirs = race(
            f"`{name}`, {outlines:,} outlines{'' if vertices == 100 else f' of {vertices} vertices'} on the device",
            outlines,
            partial(getattr(ic, name), arrays, device="cuda", keep_on_device=True),
            "CuPy",
            partial(getattr(peers, f"batched_{name}"), cupy, *arrays),
        )
        ours, theirs = (ours["spectral_power"], theirs[0]) if name == "score" else (ours, theirs)
        # The peer's one sum over a whole batch's arc lengths costs it digits.
        cupy.testing.assert_allclose(cupy.asarray(ours)[-1000:], theirs[-1000:], rtol=1e-5, atol=1e-5)
        yield row


def pixel_traces(outlines=1_000_000):
    piece = ic.Contours.from_arrays([corners(staircase(each / 8)) for each in ic.simulate_cohort(100, seed=4)])
    arrays, contours = on_device(piece, outlines), piece.take(np.arange(outlines) % len(piece))
    row, ours, theirs = race(
        f"`score`, {outlines:,} pixel traces of {np.median(piece.n_vertices):.0f} corners on the device",
        outlines,
        partial(ic.score, arrays, device="cuda", keep_on_device=True),
        "CPU",
        partial(ic.score, contours),
    )
    assert cupy.asarray(ours["smoothed"]).all()
    np.testing.assert_allclose(ours["spectral_power"].copy_to_host(), theirs["spectral_power"], rtol=1e-9, atol=1e-12)
    yield row


def host_input():
    for name, outlines in ("score", 1000), ("score", 2_000_000), ("spectrum", 500_000), ("resample", 500_000):
        call = partial(getattr(ic, name), ic.simulate_cohort(outlines, seed=11))
        case = f"`{name}`, {outlines:,} outlines on the host"
        row, *results = race(case, outlines, partial(call, device="cuda"), "CPU", call)
        ours, theirs = (each["spectral_power"] if name == "score" else each[-20_000:] for each in results)
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
        yield row


def whole_runs():
    for outlines in 1000, 5_000_000:
        with tempfile.TemporaryDirectory() as folder:
            source, *outputs = (Path(folder, f"{name}.parquet") for name in ("contours", "cuda", "cpu"))
            run_command("simulate", "-n", outlines, "--seed", 5, "-o", source)
            runs = [partial(run_command, "batch", source, "--device", path.stem, "-o", path) for path in outputs]
            yield race(f"`batch`, {outlines:,} outlines", outlines, runs[0], "CPU", runs[1], rounds=2)[0]
            ours, theirs = (pq.read_table(output)["spectral_power"] for output in outputs)
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


if __name__ == "__main__":
    rows = [*device_resident(), *pixel_traces(), *host_input(), *whole_runs()]
    print(table(HEADINGS, rows))
    write_table("gpu", HEADINGS, rows, PAGE.with_name("gpu.md"))
