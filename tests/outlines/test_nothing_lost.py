import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import tifffile

import invasion_core as ic
from invasion_core.errors import InputError, ParameterError


def save_mask(path, width):
    mask = np.zeros((80, 80), np.uint8)
    mask[10:40, 10 : 10 + width] = 255
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, mask)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def masks(tmp_path):
    save_mask(tmp_path / "masks/a.tif", 20)
    save_mask(tmp_path / "masks/b.tif", 30)
    return tmp_path / "masks"


@pytest.mark.parametrize("suffix", [".zip", ".geojson"])
def test_a_file_for_each_image_replaces_only_our_own(masks, tmp_path, suffix):
    output, drawn = tmp_path / f"rois/{{stem}}{suffix}", tmp_path / f"rois/b{suffix}"
    ic.convert(masks, output)
    first = drawn.read_bytes()
    save_mask(masks / "b.tif", 40)
    ic.convert(masks, output)
    assert drawn.read_bytes() != first
    assert len(ic.read_contours(drawn.parent)) == 2

    drawn.write_bytes(b"corrected by hand")
    save_mask(masks / "a.tif", 50)
    before = contents(tmp_path)
    with pytest.raises(ParameterError, match="has been changed"):
        ic.convert(masks, output)
    assert contents(tmp_path) == before

    (drawn.parent / ".invasion-core.json").unlink()
    with pytest.raises(ParameterError, match="not known to have been written"):
        ic.convert(masks, output)
    assert drawn.read_bytes() == b"corrected by hand"


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet"])
def test_refused_overlays_leave_the_earlier_scores_and_summary(masks, tmp_path, name):
    outputs = {"output": tmp_path / name, "summary": tmp_path / "images.csv", "overlays": tmp_path / "pictures"}
    ic.batch(masks, **outputs)
    save_mask(masks / "c.tif", 40)
    (tmp_path / "pictures/c_overlay.png").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ParameterError, match="c_overlay"):
        ic.batch(masks, **outputs)
    assert contents(tmp_path) == before

    (tmp_path / "pictures/c_overlay.png").unlink()
    ic.batch(masks, **outputs)
    assert len(pd.read_csv(tmp_path / "images.csv")) == 3


@pytest.mark.parametrize("run", [ic.batch, ic.convert])
def test_the_moved_input_of_an_edited_part_is_not_there_twice(masks, tmp_path, run):
    output = tmp_path / "results"
    run(masks, output)
    (part,) = output.glob("part-*")
    pd.read_parquet(part).assign(qc="good").to_parquet(part)
    moved = masks.rename(tmp_path / "archive")
    before = contents(output)
    with pytest.raises(InputError, match=r"earlier name, .*masks.* twice"):
        run(moved, output)
    assert contents(output) == before

    save_mask(tmp_path / "new/a.tif", 45)
    run(tmp_path / "new", output)
    assert sum(len(pd.read_parquet(part)) for part in output.glob("part-*")) == 3


def test_a_column_added_with_pyarrow_outlives_a_change_of_input(masks, tmp_path):
    output = tmp_path / "results"
    ic.batch(masks, output)
    (part,) = output.glob("part-*")
    pq.write_table(pq.read_table(part).append_column("qc", [["good", "bad"]]), part)
    before = contents(output)
    assert ic.batch(masks, output).n_earlier == 2
    save_mask(masks / "a.tif", 50)
    with pytest.raises(InputError, match="saved again"):
        ic.batch(masks, output)
    assert contents(output) == before
