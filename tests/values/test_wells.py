import pytest

from invasion_core.values.wells import canonical_well, plate_shape, well_name, well_position


@pytest.mark.parametrize("text", ["B3", "b03", "B03", "B003", " B3 ", "B - 3", "B_03", "r02c03", "R2C3"])
def test_spellings_of_one_well(text):
    assert canonical_well(text) == "B03"
    assert well_position(text) == (1, 2)


@pytest.mark.parametrize("text", ["", "A", "12", "A0", "A49", "A100", "AG1", "BA1", "A1b", "well A1", "r00c01", "A-"])
def test_other_text_is_no_well(text):
    assert canonical_well(text) is None
    assert well_position(text) is None


def test_every_well_of_the_largest_plate_has_its_own_name():
    positions = [(row, column) for row in range(32) for column in range(48)]
    assert [well_position(well_name(*position)) for position in positions] == positions
    assert well_name(31, 47) == "AF48"


@pytest.mark.parametrize(("well", "shape"), [("B3", (2, 3)), ("H12", (8, 12)), ("A13", (16, 24)), ("Q1", (32, 48))])
def test_plate_shape(well, shape):
    assert plate_shape(*well_position(well)) == shape
