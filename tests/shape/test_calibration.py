import numpy as np
import pyarrow as pa
import pytest

import invasion_core as ic
from tests.strategies import SQUARE

FROM_READERS = {
    "unit": ["um", "px", "px"],
    "calibration_x": [0.5, None, 2.0],
    "calibration_y": [1.0, None, None],
    "pixel_trace": [False, None, False],
    "other_rings": [[[1.0, 1.0, 2.0, 1.0, 2.0, 2.0]], None, []],
    "n_parts": [2, 1, None],
    "n_holes": [1, 0, None],
    "net_area": [84, 100, 7],
    "other_area": [4.0, 0.0, None],
}


def squares(attributes):
    return ic.Contours.from_arrays([SQUARE] * 3, attributes)


def test_each_row_has_its_own_calibration():
    scores = ic.score(squares(FROM_READERS), measures=True).to_pydict()
    assert list(scores)[:6] == ["unit", "n_parts", "n_holes", "net_area", "other_area", "spectral_power"]
    assert (scores["polygon_area"], scores["perimeter"]) == ([50, 100, 200], [30, 40, 60])
    assert (scores["net_area"], scores["other_area"]) == ([42, 100, 7], [2, 0, None])
    assert (scores["unit"], scores["min_feret"]) == (["um", "px", "px"], [5, 10, 10])
    assert ic.resample(squares(FROM_READERS)).max(axis=1).tolist() == [[5, 10], [10, 10], [20, 10]]


def test_a_pixel_size_overrides_the_calibration():
    scores = ic.score(squares(FROM_READERS), pixel_size=3).to_pydict()
    assert (scores["polygon_area"], scores["net_area"], scores["unit"]) == ([900] * 3, [756, 900, 7], ["um"] * 3)


@pytest.mark.parametrize("unit", [["nM", None, "uM"], [1, 2, 3]])
def test_a_users_columns_of_the_same_names_are_left_alone(unit):
    own = {"unit": unit, "net_area": [1, 2, 3]}
    assert ic.score(squares(own), pixel_size=3).select(list(own)) == pa.table(own)


@pytest.mark.parametrize("sizes", [[1, 0, 1], [1, -2, 1], [1, np.inf, 1], ["1", "wide", "1"]])
def test_a_calibration_must_be_a_positive_number(sizes):
    with pytest.raises(ic.InputError, match="calibration_y"):
        ic.score(squares({"calibration_y": sizes}))
