"""The GPU path against the oracle and the CPU, few enough for the simulator. `test_device.py` runs these."""

import time

import numpy as np
import pyarrow as pa
import pytest
from numba import cuda

import invasion_core as ic
from invasion_core import status
from invasion_core.runtime.cuda import any_lane, current_gpu
from invasion_core.runtime.threads import thread_map
from invasion_core.shape.cuda import launch, streams
from tests import oracle
from tests.strategies import FAULTS, SQUARE, pixel_trace, star


def assert_like_cpu(scores, contours, **options):
    expected = ic.score(contours, device="cpu", **options)
    assert scores.schema == expected.schema
    for name, column in zip(expected.column_names, expected.columns, strict=True):
        assert scores[name].is_null() == column.is_null(), name
        if pa.types.is_floating(column.type):
            np.testing.assert_allclose(scores[name], column, err_msg=name, **oracle.TOLERANCE)
        else:
            assert scores[name] == column, name


@pytest.mark.parametrize(
    ("n_vertices", "n_points", "weights"), [(3, 256, "published"), (32, 35, "none"), (65, 262, "equation")]
)
def test_the_oracle(n_vertices, n_points, weights):
    outline, options = star(0, n_vertices), {"n_points": n_points, "weights": weights}
    contours, points = ic.Contours.from_arrays([outline]), oracle.resample(outline, n_points)
    scores = ic.score(contours, spectrum=True, **options)
    oracle.assert_scores(scores, [outline], **options)
    np.testing.assert_allclose(scores["spectrum"][0].as_py(), oracle.spectrum(points, weights), **oracle.TOLERANCE)
    np.testing.assert_allclose(ic.resample(contours, n_points=n_points)[0], points, **oracle.TOLERANCE)


def test_faults_and_cancelling_loops_over_several_chunks(monkeypatch):
    monkeypatch.setattr(launch, "CHUNK_BYTES", 960)
    outlines = [*(outline for _, outline in FAULTS), SQUARE[[0, 2, 1, 3]], np.repeat(star(1, 9), 2, axis=0), SQUARE]
    some = ic.Contours.from_arrays(outlines, {"calibration_x": np.linspace(1, 2, len(outlines))})
    known = np.array([status.OK] * (len(outlines) - 1) + [status.NOT_A_POLYGON], "u1")
    contours = ic.Contours(some.x, some.y, some.offsets, some.attributes, known)
    assert_like_cpu(ic.score(contours, n_points=16, weights="none"), contours, n_points=16, weights="none")
    faulty = contours.take([0, 2, len(FAULTS) - 1])
    assert np.isnan(ic.spectrum(faulty, n_points=16)).all()
    assert np.isnan(ic.resample(faulty, n_points=16)).all(axis=(1, 2)).tolist() == [True, True, False]


def test_points_out_of_order():
    scanned = [(x, y) for y in range(4) for x in (-y - 1, 9 - 2 * y)]
    contours = ic.Contours.from_arrays([scanned, np.random.default_rng(0).permutation(star(2, 50)), star(3, 12, 2.0)])
    scores = ic.score(contours, n_points=16)
    assert scores["status"].to_pylist() == ["unordered", "unordered", "ok"]
    assert_like_cpu(scores, contours, n_points=16)


def test_no_outlines_no_vertices_and_too_many():
    zeros = np.zeros(status.MAX_VERTICES + 1, "f4")
    for offsets in ([0], [0, 0], [0, len(zeros)]):
        contours = ic.Contours.from_ragged(zeros, zeros, offsets)
        assert_like_cpu(ic.score(contours), contours)


def test_pixel_traces_with_some_put_off(monkeypatch):
    monkeypatch.setattr(launch, "USUAL_ROOM", 32)
    stray = pixel_trace(1, 5, "steps")
    stray[-3] += 0.25
    kinds = [(5, "half steps"), (30, "corners"), (5, "steps"), (8, "chain")]
    outlines = [*(pixel_trace(2, size, kind) for size, kind in kinds), stray, SQUARE, SQUARE[[0, 2, 1, 3]]]
    outlines.insert(1, np.array([(2, 0), (5, 0), (7, 2), (7, 4), (6, 5), (3, 5), (0, 2), (1, 1)]))
    contours = ic.Contours.from_arrays(
        [each.astype("f4") for each in outlines], {"pixel_trace": [False] * 6 + [True] * 2}
    )
    options = {"n_points": 40, "pixel_size": (0.3, 0.7)}
    scores = ic.score(contours, **options)
    assert scores["smoothed"].to_pylist() == [True] * 5 + [False, True, False]
    assert_like_cpu(scores, contours, **options)
    points = ic.resample(contours.take([0]), n_points=8, smooth=1.5)[0]
    np.testing.assert_allclose(points, oracle.resample(oracle.smooth(outlines[0], 1.5), 8), **oracle.TOLERANCE)


def test_without_resampling():
    outlines = [star(0, 3), star(1, 36)]
    contours = ic.Contours.from_arrays([outlines[0], np.vstack([outlines[1], outlines[1][:1]])])
    options = {"resample": False, "n_points": 36}
    oracle.assert_scores(ic.score(contours, **options), outlines, resampled=True)
    power = ic.spectrum(contours.take([1]), **options)[0]
    np.testing.assert_allclose(power, oracle.spectrum(outlines[1]), **oracle.TOLERANCE)
    with pytest.raises(ic.InputError, match=r"need 36 points .* has 3;"):
        ic.spectrum(contours.take([0]), **options)


def test_input_and_results_on_the_device(monkeypatch):
    monkeypatch.setattr(launch, "CHUNK_BYTES", 250)
    xy = np.vstack([SQUARE, star(0, 7), SQUARE[:2], star(1, 5)]).astype("i4")
    offsets = np.array([4, 11, 13, 18], "u4")
    contours, flat = ic.Contours.from_ragged(*xy.T, offsets, {"id": [7, 8, 9]}), cuda.to_device(xy.ravel())
    arrays = flat[::2], flat[1::2], cuda.to_device(offsets)
    assert_like_cpu(ic.score(ic.DeviceContours(*arrays, {"id": [7, 8, 9]}), n_points=8), contours, n_points=8)
    expected = ic.score(contours, n_points=8, device="cpu")
    for given in (arrays, contours):
        kept = ic.score(given, n_points=8, keep_on_device=True)
        assert list(kept) == expected.column_names[1:]
        assert kept["status"].copy_to_host().tolist() == [status.OK, status.TOO_FEW_VERTICES, status.OK]
        np.testing.assert_allclose(kept["area"].copy_to_host(), expected["area"], **oracle.TOLERANCE)
    for function in (ic.resample, ic.spectrum):
        kept = function(arrays, n_points=8, keep_on_device=True).copy_to_host()
        np.testing.assert_allclose(kept, function(contours, n_points=8, device="cpu"), **oracle.TOLERANCE)


@pytest.mark.parametrize("offsets", [[-1, 3], [0, 5], [0, 4, 3], np.array([0, 2**63], "u8")])
def test_offsets_on_the_device_are_checked(offsets):
    x = cuda.to_device(np.arange(4.0))
    with pytest.raises(ic.InputError, match="offsets must never decrease"):
        ic.score((x, x, cuda.to_device(np.asarray(offsets))))


def test_an_interrupted_stream_is_idle_before_it_is_lent_again(monkeypatch):
    waited = []
    monkeypatch.setattr(streams.Stream, "wait", lambda stream: waited.append(stream))
    with pytest.raises(KeyboardInterrupt), streams.borrowed_stream(current_gpu()) as stream:
        raise KeyboardInterrupt
    assert waited == [stream]


def test_launches_take_turns():
    running, most = [], []

    class Kernel:
        def __getitem__(self, _):
            return self.run

        def run(self):
            running.append(self)
            time.sleep(0.01)
            most.append(len(running))
            running.pop()

    thread_map(lambda stream: stream.launch(Kernel(), 1, 1), [streams.Stream() for _ in range(4)], 4)
    assert most == [1] * 4


@pytest.mark.skipif(not cuda.config.ENABLE_CUDASIM, reason="checks the simulator's checks")
@pytest.mark.parametrize(("broken", "complaint"), [("sync", "a race"), ("totals", "diverge"), ("at", "negative index")])
def test_the_sanitizer_notices_a_broken_kernel(monkeypatch, broken, complaint):
    from invasion_core.shape.cuda import harmonics, walk, warp

    monkeypatch.setattr(
        *{
            "sync": (walk, "sync", lambda: any_lane(True)),
            "totals": (walk, "totals", lambda *values: warp.totals(*values) if values[-1] else warp.shuffle(0.0, 0)),
            "at": (harmonics, "at", lambda values, index: values[index - 1]),
        }[broken]
    )
    with pytest.raises(AssertionError, match=complaint):
        ic.score(ic.Contours.from_arrays([SQUARE]), n_points=8)
