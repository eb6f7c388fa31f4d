import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import tifffile

import invasion_core as ic
from benchmarks.peers import screen_profile, screen_simulate, screen_train
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, ladder
from invasion_core.io.writer import write_table
from invasion_core.values.wells import well_name

COMPARED = ("all_count", "branched_count", "nuclei_count", "all_area_mean", "all_body_mean_mean", "all_hu_1_mean")
# A well is tiled from strips. The peer is given one of them.
STRIP, WELL = (256, 1344), 1024 * 1344


def draw(shape, slices):
    return ic.screen.simulate_plate(size=shape, slices=slices, seed=3).well(0).stack


def labelled_colonies(count):
    objects = ic.screen.profile_well(draw(512, 1)[:, 1]).objects
    return objects.append_column("label", objects["subpopulation"]).take(np.arange(count) % len(objects))


@ladder("ic.screen.profile_well", "pixels x 17 slices x 2", 256**2, WELL, quick=128**2)
def test_well(race, size, n):
    part = draw(STRIP if n >= WELL else round(n**0.5), size(17, 2))
    stack = np.tile(part, (1, 1, *{WELL: (4, 1), 10 * WELL: (20, 2)}.get(n, (1, 1))))
    copies = stack.size // part.size
    ours, theirs = race(
        lambda: ic.screen.profile_well(stack[:, 1], stack[:, 0]),
        Peer(
            "scikit-image",
            lambda: screen_profile.profile(part[:, 1], part[:, 0]),
            speedup=3 if n == WELL else None,
            share=1 / copies,
        ),
    )
    for name in COMPARED:
        assert ours.features[name] == pytest.approx(theirs[name] * (copies if name.endswith("count") else 1), rel=0.05)


@ladder("screen profile", "wells of 128 x 128", 2, 10)
def test_profile_command(race, n, tmp_path):
    plate, images = ic.screen.simulate_plate(replicates=4, size=128), tmp_path / "images"
    images.mkdir()
    for row in range(n):
        path = images / f"{well_name(*divmod(row, 12))}.tif"
        tifffile.imwrite(path, plate.well(row).stack, imagej=True, metadata={"axes": "ZCYX"})
    outputs = tmp_path / "ours.parquet", tmp_path / "theirs.parquet"
    race(
        lambda: run_command("screen", "profile", images, "--nuclei-channel", 1, "-o", outputs[0]),
        Peer("scikit-image", lambda: run_peer("screen_profile.py", images, outputs[1])),
    )
    ours, theirs = map(pq.read_table, outputs)
    np.testing.assert_array_equal(ours["all_count"], theirs["all_count"])


@ladder("ic.screen.train_classifier", "colonies", 100, 10_000)
def test_training(race, n):
    objects = labelled_colonies(n).select([*screen_train.FEATURES, "label"])
    frame = objects.to_pandas()
    ours, theirs = race(
        lambda: ic.screen.train_classifier(objects), Peer("scikit-learn", lambda: screen_train.train(frame))
    )
    assert ours.accuracy == theirs["accuracy"] == 1
    if n == 100:
        # With more colonies, scikit-learn stops well short of the optimum.
        assert ours.classifier.weights == pytest.approx(theirs["weights"], rel=0.02)


@ladder("screen train", "colonies", 100, 2000)
def test_train_command(race, n, tmp_path):
    objects, theirs = tmp_path / "objects.csv", tmp_path / "theirs.json"
    write_table(labelled_colonies(n), objects)
    ours, _ = race(
        lambda: run_command("screen", "train", objects, "-o", tmp_path / "ours.json"),
        Peer("pandas, scikit-learn", lambda: run_peer("screen_train.py", objects, theirs)),
    )
    assert f"{json.loads(theirs.read_text())['accuracy']:.1%}" in ours.stdout


@ladder("ic.screen.simulate_plate", "wells drawn, of 256 x 256", 1, 10)
def test_simulation(race, n):
    def draw_wells():
        plate = ic.screen.simulate_plate()
        return [plate.well(row).stack for row in range(n)]

    ours, theirs = race(
        draw_wells, Peer("NumPy, SciPy", lambda: [screen_simulate.draw_well(row, 256) for row in range(n)])
    )
    assert np.shape(ours) == np.shape(theirs)


@ladder("screen simulate", "wells of 128 x 128", 29, 60)
def test_simulate_command(race, n, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    design = "--wells", (n - 1) // 28, "--controls", (n - 1) % 28 + 1, "--size", 128
    race(
        lambda: run_command("screen", "simulate", "-o", ours, *design),
        Peer("NumPy, SciPy", lambda: run_peer("screen_simulate.py", theirs, n, 128)),
    )
    for folder in (ours / "images", theirs):
        assert [tifffile.imread(path).shape for path in folder.iterdir()] == [(3, 2, 128, 128)] * n
