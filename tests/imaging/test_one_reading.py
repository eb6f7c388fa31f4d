"""`batch`, `screen profile` and `cellgraph metrics` take a mask or a channel's name in the same way."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from invasion_core.io.outlines.masks import read_mask
from invasion_core.io.outlines.pairing import shared_name

LABELS = np.zeros((64, 64), np.uint8)
LABELS[5:15, 5:15], LABELS[5:15, 15:35], LABELS[40:55, 30:50] = 1, 2, 3
COLOURS = np.array([(255, 255, 255), (200, 0, 0), (0, 90, 200), (200, 0, 0)], np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("mask", "options", "areas"),
    [
        (COLOURS[LABELS], ("--kind", "labels"), [100, 200, 300]),
        (np.where(LABELS > 0, 0, 255).astype(np.uint8), (), [300, 300]),
    ],
    ids=["reused colours on white", "black on white"],
)
def test_a_mask_holds_the_same_objects(cli, tmp_path, mask, options, areas):
    (tmp_path / "masks").mkdir()
    Image.fromarray(mask).save("masks/A01.png")
    Image.fromarray(LABELS).save("A01.png")
    assert read_mask("masks/A01.png").attributes["n_pixels"].to_pylist() == areas
    cli("screen", "profile", "A01.png", "--masks", "masks", "--nuclei-channel", "none", "--objects", "objects.csv")
    assert pd.read_csv("objects.csv")["area"].tolist() == areas
    cli("cellgraph", "metrics", "masks/A01.png", "--voxel-size", 1, *options, "-o", "metrics.csv")
    assert pd.read_csv("metrics.csv")["n_nodes"].tolist() == [len(areas)]


def test_a_nuclear_stain_names_its_channel(cli):
    channels = np.stack([LABELS == 1, LABELS > 0]).astype(np.uint8) * 200
    tifffile.imwrite("two.tif", channels, imagej=True, metadata={"axes": "CYX", "Labels": ["Actin", "DAPI 405"]})
    outcome = cli("cellgraph", "metrics", "two.tif", "--voxel-size", 1, "-o", "metrics.csv")
    assert "'DAPI 405'" in outcome.stdout + outcome.stderr
    assert pd.read_csv("metrics.csv")["n_nodes"].tolist() == [2]


def test_an_image_is_paired_however_its_accent_is_stored(tmp_path):
    assert shared_name(tmp_path / "Re\u0301a_mask.tif") == shared_name(tmp_path / "R\u00e9a_image.tif")
