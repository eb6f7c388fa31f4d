import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from invasion_core.screen.profiling import profile_well, simulate_plate, train_classifier
from invasion_core.screen.profiling.catalog import PROFILE_NAMES

PLATE = simulate_plate(size=128, slices=2, seed=4)
STACKS = {well: PLATE.well(row).stack for row, well in enumerate(("A01", "B02", "C03"))}


def save(name, stack):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(name, stack, imagej=True, metadata={"axes": {2: "YX", 3: "ZYX", 4: "ZCYX"}[stack.ndim]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for well, stack in STACKS.items():
        save(f"images/p_{well}.tif", stack)
    Path("map.csv").write_text("Well,compound\nA1,007\nb2,=x\nC03,DMSO\n")


@pytest.fixture
def profile(cli):
    def run(images, *options):
        outcome = cli("screen", "profile", images, "--plate-map", "map.csv", *options)
        assert outcome.status == 0, outcome.stderr
        return pd.read_parquet("profiles.parquet")

    return run


def test_the_command_gives_the_librarys_profile(profile, recorded):
    table = profile("images", "--pixel-size", 1.6)
    assert list(table) == ["plate", "well", "compound", "status", *PROFILE_NAMES]
    assert table.iloc[0, :4].tolist() == ["p", "A01", "007", "ok"]
    expected = profile_well(STACKS["A01"][:, 1], STACKS["A01"][:, 0], pixel_size=1.6).features
    np.testing.assert_array_equal(table.iloc[0, 4:].astype(float), list(expected.values()))
    assert recorded("profiles.parquet")["parameters"]["pixel_size"] == 1.6


def test_an_images_own_calibration_is_used(cli, profile):
    def calibrate(well, width, height):
        options = {"resolution": (1 / width, 1 / height), "metadata": {"axes": "ZCYX", "unit": "um"}}
        tifffile.imwrite(f"images/p_{well}.tif", STACKS[well], imagej=True, **options)

    pixels = profile("images")["all_area_mean"]
    calibrate("A01", 0.5, 0.5)
    outcome = cli("screen", "profile", "images")
    assert outcome.status == 1 and "p C03 has no calibration" in outcome.stderr
    calibrate("B02", 2, 2)
    calibrate("C03", 1, 2)
    np.testing.assert_allclose(profile("images")["all_area_mean"], pixels * [0.25, 4, np.nan])
    np.testing.assert_allclose(profile("images", "--pixel-size", 3)["all_area_mean"], pixels * 9)
    Path("split").mkdir()
    for channel, stain in enumerate(("dapi", "actin")):
        options = {"resolution": (0.5, 0.5), "metadata": {"axes": "ZYX", "unit": "um"}}
        tifffile.imwrite(f"split/p_A01_{stain}.tif", STACKS["A01"][:, channel], imagej=True, **options)
    assert profile("split")["all_area_mean"][0] == pytest.approx(4 * pixels[0])


def test_threads_and_dask_agree(profile):
    alone = profile("images", "--threads", 1)
    pd.testing.assert_frame_equal(profile("images", "--threads", 3), alone, check_exact=True)
    pd.testing.assert_frame_equal(profile("images", "--scheduler", "local", "--threads", 1), alone, check_exact=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("p_{well}_c{channel}_z{z}.tif", ()),
        ("p/{well}/{stain}_z{z}.tif", ()),
        ("p.{z}.{channel}.{well}.tif", ("--pattern", "{plate}.{z}.{channel}.{well}")),
    ],
)
def test_a_file_per_channel_and_slice_gives_the_same(profile, name, options):
    for well, stack in STACKS.items():
        for z, channel in np.ndindex(2, 2):
            fields = {"well": well, "z": z + 9, "channel": channel + 1, "stain": ("Hoechst", "Actin")[channel]}
            save("split/" + name.format(**fields), stack[z, channel])
    pd.testing.assert_frame_equal(profile("split", *options), profile("images"))


def test_sites_are_pooled(profile):
    apart = profile("images")
    save("sites/p_A01_s1.tif", STACKS["A01"])
    save("sites/p_A01_s2.tif", STACKS["B02"])
    pooled = profile("sites", "--objects", "objects.csv", "--save-masks", "masks")
    names = ["all_count", "nuclei_count", "all_area_mean"]
    np.testing.assert_allclose(pooled.loc[0, names].astype(float), apart.loc[:1, names].mean())
    assert pd.read_csv("objects.csv")["site"].tolist() == [1] * 4 + [2] * 4
    pd.testing.assert_frame_equal(profile("sites", "--masks", "masks/colonies"), pooled)


def test_bad_wells_get_a_status_and_stop_nothing(profile):
    Path("map.csv").write_text("well,status\n" + "".join(f"A{column},kept\n" for column in range(1, 8)))
    save("images/p_A02.tif", np.zeros_like(STACKS["A01"]))
    Path("images/p_A03.tif").write_bytes(Path("images/p_A01.tif").read_bytes()[:5000])
    Path("images/p_A04.tif").touch()
    save("images/p_A05.tif", STACKS["A01"][:, 0])
    save("images/p_A06.tif", np.full((1, 2, 20, 20), np.nan, np.float32))
    table = profile("images", "--objects", "objects.parquet", "--overlays", "overlays")
    assert table["status"].tolist() == [
        *("ok", "empty", "unreadable", "unreadable", "missing_channel", "unusable_image", "no_images"),
        *("not_in_plate_map",) * 2,
    ]
    np.testing.assert_array_equal(table["all_count"], [4, 0] + [np.nan] * 7)
    assert table["input_status"][0] == "kept"


def test_a_lost_file_is_noticed(profile):
    for well, stack in STACKS.items():
        for z, channel in np.ndindex(2, 2):
            save(f"split/{well}_w{channel + 1}_z{z}.tif", stack[z, channel])
    for name in ("B02_w1_z0", "B02_w1_z1", "C03_w2_z1"):
        Path(f"split/{name}.tif").unlink()
    assert profile("split")["status"].tolist() == ["ok", "missing_channel", "missing_slice"]


def test_swapped_channels_stop_the_run_until_they_are_named(cli, profile):
    expected = profile("images")
    before = Path("profiles.parquet").read_bytes()
    for well, stack in STACKS.items():
        save(f"swapped/p_{well}.tif", stack[:, ::-1])
    outcome = cli("screen", "profile", "swapped", "--overlays", "overlays")
    assert outcome.status == 1 and "--nuclei-channel" in outcome.stderr
    assert Path("profiles.parquet").read_bytes() == before and not Path("overlays").exists()
    pd.testing.assert_frame_equal(profile("swapped", "--nuclei-channel", 2), expected)


def test_saved_masks_give_the_same_profiles_and_are_not_taken_for_images(cli, profile):
    outputs = "--save-masks", "images/masks", "--overlays", "images/overlays"
    first = profile("images", *outputs)
    pd.testing.assert_frame_equal(profile("images", *outputs), first)
    own = "--masks", "images/masks/colonies", "--nuclei-masks", "images/masks/nuclei"
    pd.testing.assert_frame_equal(profile("images/*.tif", *own), first)
    assert cli("screen", "profile", "images/*.tif", *own, *outputs).status == 2
    Path("images/masks/colonies/p_B02.tif").unlink()
    assert profile("images/*.tif", *own)["status"].tolist() == ["ok", "missing_mask", "ok"]
    colours = {colour for _, colour in Image.open("images/overlays/p_A01.png").crop((0, 0, 700, 700)).getcolors(9999)}
    assert {(0xD5, 0x5E, 0x00), (0x00, 0x9E, 0x73)} <= colours


def test_folders_record_how_they_were_made(cli, profile):
    profile("images", "--save-masks", "out", "--overlays", "out", "--nucleus-sigma", 3)
    assert json.loads(Path("out/parameters.json").read_text())["parameters"]["nucleus_sigma"] == 3
    small = "--size", 64, "--slices", 1, "--wells", 1, "--controls", 2
    assert cli("screen", "simulate", "-o", "out", *small).status == 0
    others = json.loads(Path("out/parameters.json").read_text())["other_commands"]
    assert others["screen profile"]["parameters"]["nucleus_sigma"] == 3
    assert cli("screen", "simulate", "-o", "plate", *small, "--seed", 7).status == 0
    parameters = json.loads(Path("plate/parameters.json").read_text())["parameters"]
    assert (parameters["seed"], parameters["controls"]) == (7, 2)


def test_plates_are_labels(cli):
    save("twins/T1_A01.tif", STACKS["A01"])
    # Another ending, since Windows and macOS would take `t1_A01.tif` for the same file.
    save("twins/t1_A01.tiff", STACKS["A01"])
    assert "both 'T1' and 't1'" in cli("screen", "profile", "twins").stderr
    for plate in ("Re\u0301a", "other"):
        save(f"accents/{plate}_A01.tif", STACKS["A01"])
    Path("map.csv").write_text("plate,well\nR\u00e9a,A01\nother,A01\n", "utf-8")
    assert cli("screen", "profile", "accents", "--plate-map", "map.csv").status == 0
    assert pd.read_parquet("profiles.parquet")["status"].tolist() == ["ok", "ok"]


def test_colour_pictures_are_read(profile):
    dna, body = (STACKS["A01"].max(axis=0) // 16).astype(np.uint8)
    Path("pictures").mkdir()
    Image.fromarray(np.dstack([body, 0 * body, dna])).save("pictures/A01.png")
    assert profile("pictures")["all_area_mean"][0] == profile_well(body, dna).features["all_area_mean"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--plate-map", "map.csv", "-o", "map.csv"), 2, "is an input"),
        (("-o", "a.csv", "--objects", "a.csv"), 2, "named for two outputs"),
        (("--overlays", "images"), 2, "folders of their own"),
        (("--pattern", "x{well}"), 1, "fits the pattern"),
        (("--colony-channel", "GFP"), 1, "no channel 'GFP'"),
        (("--classifier", "map.csv"), 1, "map.csv: not a classifier"),
    ],
)
def test_wrong_use_gets_one_message(cli, options, status, message):
    outcome = cli("screen", "profile", "images", *options)
    assert outcome.status == status and message in outcome.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["images", "map.csv"]


def test_a_classifier_of_sizes_is_refused_in_another_unit(cli, profile):
    profile("images", "--objects", "objects.csv", "--pixel-size", "2")
    pd.read_csv("objects.csv").rename(columns={"subpopulation": "label"}).to_csv("labelled.csv", index=False)
    for feature, status in (("solidity", 0), ("area", 2)):
        assert cli("screen", "train", "labelled.csv", "--feature", feature).status == 0
        outcome = cli("screen", "profile", "images", "--classifier", "classifier.json", "--pixel-size", "1")
        assert outcome.status == status
    assert "learnt lengths in micrometres" in outcome.stderr
    assert cli("screen", "profile", "images", "--classifier", "classifier.json", "--pixel-size", "3").status == 0


def test_a_retrained_classifier_is_used(cli, profile):
    first = profile("images", "--objects", "objects.csv")
    objects = pd.read_csv("objects.csv").copy()
    objects["Label"] = objects["subpopulation"].map({"spherical": " Branched", "branched": "spherical"})
    objects.loc[0, "Label"] = None
    objects.to_csv("objects.csv", index=False)
    outcome = cli("screen", "train", "objects.csv")
    assert "100.0%" in outcome.stdout and "1 row without a label" in outcome.stdout
    assert profile("images", "--classifier", "classifier.json")["branched_count"].equals(first["spherical_count"])

    stored = json.loads(Path("classifier.json").read_text())
    for change in ({"version": 2}, {"intercept": np.nan}, {"weights": {}}, {"weights": {"size": 1}}, {"weights": 3}):
        Path("bad.json").write_text(json.dumps(stored | change))
        outcome = cli("screen", "profile", "images", "--classifier", "bad.json")
        assert outcome.status == 1 and "bad.json: " in outcome.stderr
    for labels, message in (("round", "row 1: 'round'"), ("branched", "0 spherical")):
        objects.assign(Label=labels).to_csv("objects.csv", index=False)
        assert message in cli("screen", "train", "objects.csv").stderr


@pytest.mark.parametrize("gap", [0, 1, 100])
def test_training_matches_scikit_learn(gap):
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    rng = np.random.default_rng(gap)
    branched = rng.random(200) < 0.2
    objects = pd.DataFrame(
        {"area": rng.lognormal(size=200) + gap * branched, "solidity": rng.random(200), "loops": 0.1}
    )
    ours = train_classifier(objects.assign(label=np.where(branched, "Branched ", "spherical")), features=[*objects])
    scaled = StandardScaler().fit_transform(np.arcsinh(objects))
    theirs = LogisticRegression(class_weight="balanced", tol=1e-10).fit(scaled, branched).decision_function(scaled)
    scores = np.arcsinh(objects) @ list(ours.classifier.weights.values()) + ours.classifier.intercept
    np.testing.assert_allclose(scores, theirs, atol=1e-5)


def test_random_labels_are_classed_at_chance():
    rng = np.random.default_rng(0)
    labels = rng.choice(["spherical", "branched"], 600, p=[0.8, 0.2])
    training = train_classifier({"area": rng.random(600), "label": labels}, features=["Area"])
    assert training.accuracy == pytest.approx(0.5, abs=0.08)


def test_simulation_repeats_and_spares_real_files(cli):
    small = "--size", 64, "--slices", 1, "--wells", 1

    def contents(*options):
        assert cli("screen", "simulate", "-o", "plate", *small, *options).status == 0
        return {path: path.read_bytes() for path in Path("plate").rglob("*.*")}

    first = contents("--controls", 1, "--threads", 1)
    assert len(contents("--controls", 3, "--seed", 1)) == len(first) + 2
    assert contents("--controls", 1, "--threads", 2) == first
    # So many wells are drawn by processes.
    assert contents("--controls", 22, "--threads", 2) == contents("--controls", 22, "--threads", 1)
    Path("plate/images/plate1_A01.tif").write_bytes(b"a real image")
    outcome = cli("screen", "simulate", "-o", "plate", *small)
    assert outcome.status == 2 and "plate1_A01.tif" in outcome.stderr
    assert Path("plate/images/plate1_A01.tif").read_bytes() == b"a real image"


def test_the_summary_accounts_for_cut_colonies(cli):
    Path("masks").mkdir()
    for well, depth in zip(STACKS, (0, 10, 60), strict=True):
        mask = np.zeros((128, 128), np.uint8)
        mask[80:110, 80:110] = mask[:depth, 20:50] = 1
        save(f"masks/p_{well}.tif", mask)
    printed = cli("screen", "profile", "images", "--masks", "masks").stdout
    assert "edge cuts 1 colony, which" in printed and "in 1 well, colonies that the edge cuts" in printed
    assert pd.read_parquet("profiles.parquet")["all_area_mean"].tolist() == [900, 900, 1350]
