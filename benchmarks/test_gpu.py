"""Needs a GPU, the cuda extra and CuPy. The targets are for an H100."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from benchmarks.page import Row, verdict
from benchmarks.peers.gpu import batched_score
from benchmarks.processes import run_command
from benchmarks.race import Peer

cupy = pytest.importorskip("cupy")
pytest.importorskip("numba_cuda")
pytestmark = pytest.mark.skipif(not cupy.cuda.is_available(), reason="no GPU")


def on_device(outlines):
    """One cohort over and over, so that the host need not hold it all."""
    piece = ic.simulate_cohort(min(outlines, 100_000), vertices=100, seed=11)
    x, y, counts = (
        cupy.tile(cupy.asarray(each), outlines // len(piece)) for each in (piece.x, piece.y, piece.n_vertices)
    )
    return x, y, cupy.concatenate([cupy.zeros(1, "i8"), cupy.cumsum(counts)])


@pytest.mark.parametrize(("outlines", "target"), [(1000, None), (1_000_000, None), (10_000_000, 5)])
def test_device_resident(race, rows, benchmark, size, outlines, target):
    arrays, case = on_device(size(outlines, 200)), f"`score`, {outlines:,} outlines on the device"

    def with_cupy():
        results = batched_score(cupy, *arrays)
        cupy.cuda.Device().synchronize()
        return results

    ours, (scores, areas) = race(
        case,
        lambda: ic.score(arrays, device="cuda", keep_on_device=True),
        Peer("batched CuPy and cuFFT", with_cupy, speedup=target),
        rounds=3,
    )
    cupy.testing.assert_allclose(cupy.asarray(ours["spectral_power"]), scores, rtol=1e-5)
    cupy.testing.assert_allclose(cupy.asarray(ours["area"]), areas, rtol=1e-5)
    if target and size(True, False):
        rate = outlines / benchmark.stats.stats.min
        rows.append(Row(case, f"{rate / 1e6:,.0f}M a second", target=verdict("100M a second", rate >= 1e8)))


@pytest.mark.parametrize(
    ("name", "outlines"),
    [("score", 1000), ("score", 200_000), ("score", 2_000_000), ("resample", 200_000), ("spectrum", 200_000)],
)
def test_host_input(race, size, name, outlines):
    contours, function = ic.simulate_cohort(size(outlines, 200), vertices=100, seed=11), getattr(ic, name)
    results = race(
        f"`{name}`, {outlines:,} outlines on the host",
        lambda: function(contours, device="cuda"),
        Peer("all CPU cores", lambda: function(contours)),
        rounds=3,
    )
    ours, theirs = (each["spectral_power"] if name == "score" else each[:1000] for each in results)
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def test_batch(race, size, tmp_path):
    source, outputs = tmp_path / "contours.parquet", [tmp_path / "cuda.parquet", tmp_path / "cpu.parquet"]
    run_command("simulate", "-n", size(2_000_000, 200), "--seed", 5, "-o", source)
    race(
        "`batch --device cuda`, 2,000,000 outlines",
        lambda: run_command("batch", source, "--device", "cuda", "-o", outputs[0]),
        Peer("all CPU cores", lambda: run_command("batch", source, "-o", outputs[1])),
        rounds=2,
    )
    source.unlink()
    ours, theirs = (pq.read_table(output)["spectral_power"] for output in outputs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
