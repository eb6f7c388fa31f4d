import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.peers import screen_profile as peers
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer
from invasion_core.io.writer import write_table
from invasion_core.screen.profiling import profile_well, simulate_plate, train_classifier

PEER = "SciPy and scikit-image"
COMPARED = ("all_count", "branched_count", "nuclei_count", "all_area_mean", "all_body_mean_mean", "all_hu_1_mean")


def well(shape, slices):
    return simulate_plate(size=shape, slices=slices, seed=3).well(0).stack


def labelled_colonies(count):
    stack = well(256, 1)
    objects = profile_well(stack[:, 1]).objects
    return objects.append_column("label", objects["subpopulation"]).take(np.arange(count) % len(objects))


@pytest.mark.parametrize(("shape", "slices", "target"), [((256, 256), 3, None), ((1024, 1344), 17, 3)])
def test_well(race, size, shape, slices, target):
    stack = well(size(shape, 128), size(slices, 2))
    ours, theirs = race(
        f"`profile_well`, 2 x {slices} x {shape[0]} x {shape[1]}",
        lambda: profile_well(stack[:, 1], stack[:, 0]),
        Peer(PEER, lambda: peers.profile(stack[:, 1], stack[:, 0]), speedup=target),
        rounds=2,
    )
    np.testing.assert_allclose([ours.features[name] for name in COMPARED], [theirs[name] for name in COMPARED], 0.05)


def test_ten_times_the_well(race, size):
    tile = well(size((1024, 1344), 64), size(17, 2))
    stack = np.tile(tile, (1, 1, 5, 2))
    (ours,) = race("`profile_well`, 2 x 17 x 5120 x 2688", lambda: profile_well(stack[:, 1], stack[:, 0]), rounds=1)
    assert ours.features["all_count"] == 10 * profile_well(tile[:, 1]).features["all_count"]


@pytest.mark.parametrize("count", [100, 10_000, 100_000])
def test_training(race, size, count):
    objects = labelled_colonies(size(count, 32))
    (training,) = race(f"`train_classifier`, {count:,} colonies", lambda: train_classifier(objects), rounds=2)
    assert training.accuracy == 1


def simulate(folder, side):
    return run_command("screen", "simulate", "-o", folder, "--wells", 1, "--controls", 4, "--size", side)


def test_simulate_command(race, size, tmp_path):
    race("`screen simulate`, 32 wells", lambda: simulate(tmp_path, size(256, 64)), rounds=1)
    assert len(list(tmp_path.glob("images/*.tif"))) == 32


def test_profile_command(race, size, tmp_path):
    simulate(tmp_path, size(256, 64))
    images, outputs = tmp_path / "images", (tmp_path / "ours.parquet", tmp_path / "theirs.parquet")
    race(
        "`screen profile`, 32 wells of 2 x 3 x 256 x 256",
        lambda: run_command("screen", "profile", images, "--plate-map", tmp_path / "plate_map.csv", "-o", outputs[0]),
        Peer(PEER, lambda: run_peer("screen_profile.py", images, outputs[1])),
        rounds=1,
    )
    ours, theirs = map(pq.read_table, outputs)
    np.testing.assert_array_equal(ours["all_count"], theirs["all_count"])


def test_train_command(race, tmp_path):
    write_table(labelled_colonies(100), tmp_path / "objects.csv")
    train = ("screen", "train", tmp_path / "objects.csv", "-o", tmp_path / "classifier.json")
    (finished,) = race("`screen train`, 100 colonies", lambda: run_command(*train), rounds=1)
    assert "100.0%" in finished.stdout
