"""`segment images`, from files to files, and the commands that follow it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from distributed import Client
from PIL import Image
from roifile import ImagejRoi, roiwrite

import invasion_core as ic
from invasion_core.imaging.segmentation.overlap import overlaps
from invasion_core.imaging.segmentation.simulation import simulate_images
from invasion_core.runtime.processes import local_cluster
from tests.io.microscope_files import write_lif
from tests.io.test_image_formats import group, pyramid
from tests.segmentation.scenes import TWO, lit, save, stained
from tests.systems import starts_workers

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def segment(cli):
    def run(*arguments, status=0):
        outcome = cli("segment", "images", *arguments)
        assert outcome.status == status, outcome.stderr
        return outcome.stdout + outcome.stderr

    return run


def scored(path="contours.parquet", **options):
    ic.batch(path, "scores.parquet", **options)
    return pd.read_parquet("scores.parquet")


@pytest.mark.parametrize("draw", [stained, lit])
def test_the_other_commands_follow(cli, segment, loaded, draw):
    for number, drug in enumerate(["DMSO", "A"] * 3):
        save(f"images/{drug}_{number // 2}.tif", draw([(40, 50, 20 + number), TWO[1]], seed=number), size=0.5)
    save("images/A_3.tif", draw([]), size=0.5)
    printed = segment("images", "--pattern", "{drug}_{donor}", "--overlays", "images/drawn")
    assert "Outlined 12 organoids in 7 images" in printed
    assert f"Nothing found in 1 image: {Path('images/A_3.tif')}" in printed
    assert ("fluorescent" if draw is stained else "transmitted light") in printed
    assert len(loaded) == (draw is lit) and len(list(Path("images/drawn").glob("*.png"))) == 7
    assert "12 organoids in 7 images" in segment("images", "--pattern", "{drug}_{donor}")

    scores = scored(image="images", summary="images.csv", strict=True)
    first = scores[(scores.drug == "DMSO") & (scores.donor == 0)].iloc[0]
    assert (first.source, first.unit) == (str(Path("images/DMSO_0.tif")), "um") and 0.5 < first.confidence <= 1
    assert first.area == pytest.approx(np.pi * 10**2, rel=0.12)
    assert 65535 * first.c1_mean == pytest.approx(1900 if draw is stained else 57, rel=0.1)
    empty = pd.read_csv("images.csv").query("left_out == 'empty_image'")
    assert empty[["drug", "donor", "detached_count", "n_unscored"]].to_numpy().tolist() == [["A", 3, 0, 0]]
    compared = cli("compare", "scores.parquet", "--treatment", "drug", "--control", "DMSO")
    assert compared.status == 0 and "image without objects" in compared.stdout


def test_a_report_follows(cli, segment):
    for number in range(3):
        save(f"images/t{number}.tif", stained(TWO[:number], seed=number))
    segment("images")
    assert cli("report", "contours.parquet", "-o", "report.html").status == 0
    assert "image without objects" in Path("report.html").read_text("utf-8")


def test_a_corrected_outline_comes_back(cli, segment):
    save("images/a.tif", stained(), size=0.5)
    save("images/b.tif", stained([]), size=0.5)
    segment("images")
    expected = scored().area.dropna().tolist()
    for suffix in "zip", "geojson":
        assert cli("convert", "contours.parquet", "-o", f"{suffix}/{{stem}}.{suffix}").status == 0
        assert scored(suffix, image="images").area.tolist() == pytest.approx(expected, rel=1e-4)


def test_an_outline_that_was_added_in_fiji_is_measured_too(cli, segment):
    save("images/a.tif", stained(TWO[:1]))
    save("images/b.tif", stained([]))
    segment("images")
    cli("convert", "contours.parquet", "-o", "rois/{stem}.zip")
    for name in "ab":
        roiwrite(f"rois/{name}.zip", ImagejRoi.frompoints([(100, 60), (120, 60), (120, 80)], name="new"))
    scores = scored("rois", image="images")
    assert [Path(name).stem for name in scores.image_file] == ["a", "a", "b"]


@pytest.mark.parametrize("suffix", ["zip", "geojson"])
def test_a_new_outline_has_its_images_tumor_and_pixel_size(cli, segment, suffix):
    for tumor, objects in ("added", TWO), ("empty", []), ("replaced", TWO[:1]):
        save(f"images/{tumor}_x{tumor}.tif", stained(objects), size=0.5)
    segment("images", "--pattern", "{tumor}_{genotype}")
    cli("convert", "contours.parquet", "-o", f"rois/{{stem}}.{suffix}")
    square = [(100, 60), (120, 60), (120, 80), (100, 80)]
    for path in Path("rois").glob(f"*.{suffix}"):
        is_replaced = path.name.startswith("replaced")
        if suffix == "zip":
            roiwrite(path, [ImagejRoi.frompoints(square, name="new")], mode="w" if is_replaced else "a")
            continue
        new = {"geometry": {"type": "Polygon", "coordinates": [square]}, "properties": {"objectType": "annotation"}}
        path.write_text(json.dumps([new] if is_replaced else [*json.loads(path.read_text())["features"], new]))
    Path("elsewhere").mkdir()
    shutil.copy(f"rois/added_xadded.{suffix}", "elsewhere")
    for folder, tumors in ("rois", ["added", "empty", "replaced"]), ("elsewhere", ["added"]):
        drawn = scored(folder).query("confidence.isna()")
        assert drawn.tumor.tolist() == tumors and drawn.genotype.tolist() == [f"x{each}" for each in tumors]
        assert set(drawn.polygon_area) == {100} and set(drawn.unit) == {"um"} and drawn.label.isna().all()


def test_only_the_pretrained_model_without_prompts_is_said_to_outline_debris(segment, loaded):
    save("a.tif", lit())
    Path("clicks.csv").write_text("image,x,y\na.tif,40,50\na.tif,115,70\n")
    Path("model.safetensors").write_text("one")
    assert "cannot tell organoids from debris" in segment("a.tif")
    assert "debris" not in segment("a.tif", "--prompts", "clicks.csv")
    assert "debris" not in segment("a.tif", "--model", "model.safetensors")


def test_times_slices_and_channels(segment):
    frames = [[stained([]), stained(objects, seed=1), stained([], seed=2)] for objects in (TWO, [], TWO[:1])]
    save("a.tif", np.stack([np.full_like(frames, 5), frames], axis=2), "TZCYX")
    assert "which channel shows the organoids with --channel" in segment("a.tif", status=1)
    printed = segment("a.tif", "--channel", 2, "--overlays", "drawn")
    assert "projected" in printed and "a.tif, t = 1" in printed
    scores = scored(image="a.tif").dropna(subset="area")
    assert scores[["t", "focus_z", "track"]].to_numpy().tolist() == [[0, 1, 1], [0, 1, 2], [2, 1, 1]]
    assert (65535 * scores.c2_mean > 1700).all()
    assert "3 organoids in 9 images" in segment("a.tif", "--channel", 2, "--each-plane")
    assert scored().dropna(subset="area").z.tolist() == [1, 1, 1]


@pytest.mark.parametrize("output", ["out.parquet", "out/"])
def test_large_files_are_not_streamed_as_masks(segment, monkeypatch, output):
    monkeypatch.setattr("invasion_core.io.outlines.plan._STREAMED_BYTES", 0)
    save("images/a.tif", stained())
    save("images/b.tif", stained(TWO[:1]))
    assert "3 organoids in 2 images" in segment("images", "-o", output, "--overlays", "drawn")
    assert len(scored(output, image="images")) == 3


def test_a_plain_stack_is_slices_unless_a_channel_is_named(segment):
    tifffile.imwrite("a.tif", np.stack([stained(TWO[:1]), stained(TWO[1:])]))
    printed = segment("a.tif")
    assert "2 organoids" in printed and "taken for slices" in printed
    segment("a.tif", "--channel", 2)
    assert scored().centroid_x.round().tolist() == [115]


def test_files_that_hold_several_images(segment):
    write_lif(Path("a.lif"), [(name, stained(TWO[:n])[None, None]) for name, n in (("one", 1), ("two", 2))])
    group(Path("p.zarr"), 3, plate={"wells": [{"path": "B/3"}, {"path": "B/4"}]})
    for well, count in ("B/3", 1), ("B/4", 2):
        group(Path("p.zarr", well), 3, well={"images": [{"path": "0"}]})
        channels = {"channels": [{"label": "DAPI"}, {"label": "actin"}]}
        pyramid(Path("p.zarr", well, "0"), 3, np.stack([stained([]), stained(TWO[:count])]), "cyx", omero=channels)
    for name in "a.lif", "p.zarr":
        assert "3 organoids in 2 images" in segment(name, "--overlays", f"drawn_{name[0]}")
        assert len(list(Path(f"drawn_{name[0]}").glob("*.png"))) == 2
        scores = scored(image=name, summary="images.csv")
        assert (65535 * scores.filter(regex="(c1|actin)_mean$").to_numpy() > 1700).all()
        assert pd.read_csv("images.csv").detached_count.tolist() == [0, 1]


def test_colour_pictures_of_one_name_in_two_folders(segment, loaded):
    for plate, count in ("p1", 1), ("p2", 2):
        Path("images", plate).mkdir(parents=True)
        Image.fromarray(lit(TWO[:count]).astype(np.uint8)).convert("RGB").save(f"images/{plate}/A1.jpg", quality=95)
    segment("images")
    scores = scored(image="images")
    assert scores.image_file.tolist() == scores.source.tolist() and len(scores) == 3


def test_other_files_are_accounted_for(segment):
    for number in range(4):
        save(f"images/{number}.tif", stained())
    save("images/0_mask.tif", np.uint8(stained() > 1000))
    save("images/dic.tif", lit())
    Path("images/cut.tif").write_bytes(Path("images/0.tif").read_bytes()[:500])
    printed = segment("images", status=1)
    assert "8 organoids in 4 images" in printed and "named as a mask" in printed
    assert "cut.tif" in printed and "dic.tif: it seems to be in transmitted light" in printed
    assert "in 1 image with a threshold" in segment("images/dic.tif", "--light", "fluorescence")
    assert "say which they all are with --light" in segment("images/dic.tif", "images/0.tif", status=1)


def test_a_folder_resumes_and_takes_one_model(segment, loaded):
    for number in range(9):
        save(f"images/{number}.tif", lit(seed=number))
    Path("model.safetensors").write_text("one")
    line = "images", "-o", "out/", "--model", "model.safetensors"
    assert "(2 parts)" in segment(*line)
    save("images/9.tif", lit([]))
    save("images/0.tif", lit(TWO[:1]))
    assert "17 organoids in 10 images" in segment(*line, "--overlays", "drawn")
    assert [len(network.calls) for _, network in loaded] == [10]
    assert len(scored("out", image="images")) == 18 and len(list(Path("drawn").glob("*.png"))) == 10

    Path("clicks.csv").write_text("image,x,y\n1.tif,40,50\n")
    assert "other parameters" in segment(*line, "--prompts", "clicks.csv", status=2)
    assert "other parameters" in segment(*line[:3], "--light", "fluorescence", status=2)
    Path("model.safetensors").write_text("two")
    assert "other parameters (model: sha256:" in segment(*line, status=2)
    assert "1 organoid in 1 image" in segment(*line, "--prompts", "clicks.csv", "--overwrite")
    Path("clicks.csv").write_text("image,x,y\n1.tif,115,70\n")
    assert "other parameters (prompts: " in segment(*line, "--prompts", "clicks.csv", status=2)


@starts_workers
@pytest.mark.xdist_group("dask")
def test_dask_gives_the_same_outlines():
    for number in range(9):
        save(f"images/{number}.tif", stained(seed=number))
    Path("clicks.csv").write_text("image,x,y\n" + "".join(f"{number}.tif,40,50\n" for number in range(9)))
    steps = []
    ic.segment_images("images", prompts="clicks.csv", progress=lambda *step: steps.append(step))
    assert steps == [(done, 9) for done in range(1, 10)]
    with local_cluster(1) as cluster, Client(cluster, set_as_default=False) as client:
        ic.segment_images("images", "out/", prompts="clicks.csv", scheduler=client)
    np.testing.assert_array_equal(ic.read_contours("out").x, ic.read_contours("contours.parquet").x)


WITHOUT_TORCH = """
import sys
from invasion_core.cli.app import run
sys.modules["torch"] = sys.modules["transformers"] = None
print(*(run(["segment", "images", name, "-o", name + ".parquet"]) for name in ("stained.tif", "lit.tif")))
"""


def test_only_a_network_needs_the_extra():
    save("stained.tif", stained())
    save("lit.tif", lit())
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "0 1"
    assert done.stderr.count("error: ") == 1 and 'pip install ".[segment]"' in done.stderr
    assert not Path("lit.tif.parquet").exists()


def test_a_screen_in_transmitted_light(cli, loaded, recorded):
    save("plate/p_A01.tif", lit())
    save("plate/p_A02.tif", lit([]))
    Image.fromarray(lit(TWO[:1]).astype(np.uint8)).convert("RGB").save("plate/p_A03.png")
    assert "--model" in cli("screen", "profile", "plate", "--nuclei-channel", "none").stderr
    assert cli("screen", "profile", "plate", "--model", "lab/sam", "--objects", "objects.csv").status == 0
    assert pd.read_parquet("profiles.parquet").status.tolist() == ["ok", "empty", "ok"]
    objects = pd.read_csv("objects.csv")
    np.testing.assert_allclose(objects[["x", "y"]], [(40, 50), (115, 70), (40, 50)], atol=0.2)
    np.testing.assert_allclose(objects.area, np.pi * np.array([20, 14, 20]) ** 2, rtol=0.03)
    assert len(loaded) == 1 and recorded("profiles.parquet")["parameters"]["model"] == "lab/sam"


@pytest.mark.segment
def test_the_pretrained_model_outlines_what_is_boxed(segment):
    simulated = simulate_images(1, n_tumors=1)
    save("dic.tif", simulated.images[0])
    boxes = [[*ring.min(axis=0), *ring.max(axis=0)] for ring in simulated.outlines[0]]
    pd.DataFrame(boxes, columns=["left", "top", "right", "bottom"]).to_csv("boxes.csv", index=False)
    assert "the model facebook/" in segment("dic.tif", "--prompts", "boxes.csv", "--threads", 1)
    found = ic.read_contours("contours.parquet")
    assert (overlaps(simulated.outlines[0], [found[0], found[1]]).diagonal() > 0.7).all()
