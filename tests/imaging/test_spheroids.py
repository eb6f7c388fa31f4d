import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from scipy import ndimage

import invasion_core as ic
from invasion_core.imaging import spheroid_summary
from invasion_core.io.outlines.masks import read_mask

SCORES = pa.table(
    {
        "source": ["b", "a", "b", "b", "b", "c"],
        "day": [2, 0, 2, 2, 2, 2],
        "name": list("uvwxyz"),
        "unit": ["um", "px", "um", "um", "um", "um"],
        "polygon_area": [4.0, 50, 100, 6, None, None],
        "net_area": [None, None, 84.0, 5, 900, None],
        "other_area": [None, None, 3.0, 0, 0, None],
        "n_parts": [None, None, 3, 1, 1, None],
        "centroid_x": [13.0, 0, 10, 10, None, None],
        "centroid_y": [14.0, 0, 10, 25, None, None],
        "spectral_power": [0.1, 0.2, 0.3, 0.4, None, None],
        "status": ["ok", "ok", "ok", "ok", "collinear", "empty"],
    }
)


def test_a_row_per_image():
    assert spheroid_summary(SCORES).to_pydict() == {
        "source": ["b", "a", "c"],
        "day": [2, 0, 2],
        "unit": ["um", "px", "um"],
        "core_area": [84, 50, None],
        "core_spectral_power": [0.3, 0.2, None],
        "core_x": [10, 0, None],
        "core_y": [10, 0, None],
        "spheroid_area": [84, 50, None],
        "detached_count": [4, 0, None],
        "detached_area": [12, 0, None],
        "detached_distance_mean": [10, None, None],
        "detached_distance_max": [15, None, None],
        "n_unscored": [1, 0, 1],
    }


def test_grouping():
    planes = SCORES.append_column("z", pa.array([0, None, 1, 1, 1, None]))
    assert spheroid_summary(planes)["core_area"].to_pylist() == [4, 50, 84, None]
    assert spheroid_summary(planes.to_pandas(), by="Day")["core_area"].to_pylist() == [84, 50]
    assert spheroid_summary(SCORES.drop_columns(["source", "unit"]))["detached_count"].to_pylist() == [4, 0]
    assert spheroid_summary(SCORES.drop_columns(["source", "unit", "day"]))["detached_count"].to_pylist() == [5]
    assert spheroid_summary(SCORES[:0]).num_rows == 0


@pytest.mark.parametrize("column", ["image_name", "Image", "well"])
def test_one_file_may_hold_several_images(column):
    several = SCORES.append_column(column, pa.array(["B01", "B01", "B02", "B02", "B02", "B01"]))
    assert spheroid_summary(several)["core_area"].to_pylist() == [4, 50, 84, None]
    one_was_added = SCORES.append_column(column, pa.array([None, "B01", "B02", "B02", "B02", "B01"]))
    assert spheroid_summary(one_was_added)["core_area"].to_pylist() == [84, 50, None]


def test_labels_follow_the_shared_rule_and_file_names_do_not():
    wells = SCORES.append_column("Metadata_Well", pa.array(["b2", "A1", "B02", "B2 ", "B02", None]))
    summary = spheroid_summary(wells, by="well")
    assert summary["Metadata_Well"].to_pylist() == ["B02", "A01", None]
    assert summary["core_area"].to_pylist() == [84, 50, None]
    twins = pa.array(["T1", "t1", "T1", "T1", "T1", "T2"])
    assert spheroid_summary(SCORES.set_column(0, "source", twins)).num_rows == 3
    with pytest.raises(ic.InputError, match="both 'T1' and 't1'"):
        spheroid_summary(SCORES.append_column("tumor", twins), by="tumor")


def test_refusals():
    with pytest.raises(ic.InputError, match="no column 'well'"):
        spheroid_summary(SCORES, by=["well"])
    with pytest.raises(ic.InputError, match="no column 'centroid_x'"):
        spheroid_summary(SCORES.drop_columns("centroid_x"))
    with pytest.raises(ic.InputError, match="differ in their unit"):
        spheroid_summary(SCORES, by=[])


@pytest.mark.realdata
def test_an_invading_spheroid(real_data):
    path = real_data / "formats/spheroid/mungai_2_day2_mask.tif"
    pieces, count = ndimage.label(np.array(Image.open(path)), np.ones((3, 3)))
    sizes = np.bincount(pieces.ravel())[1:]
    centres = np.array(ndimage.center_of_mass(pieces > 0, pieces, range(1, count + 1)))
    distances = np.hypot(*(np.delete(centres, sizes.argmax(), axis=0) - centres[sizes.argmax()]).T)
    (row,) = spheroid_summary(ic.score(read_mask(path))).to_pylist()
    assert (row["core_area"], row["detached_count"]) == (sizes.max(), 89)
    assert row["detached_area"] == sizes.sum() - sizes.max()
    assert row["detached_distance_mean"] == pytest.approx(distances.mean(), rel=0.01)
    assert row["detached_distance_max"] == pytest.approx(distances.max(), rel=0.02)
