"""Which column holds the replicates."""

import itertools

import pyarrow as pa
import pytest

from invasion_core.errors import InputError
from invasion_core.tables.design import find_design

ARM, OUTER, MIDDLE, INNER = zip(*itertools.product("ab", range(1, 3), range(1, 4), range(1, 3)), strict=True)


def joined(*columns):
    return ["-".join(map(str, parts)) for parts in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    ("columns", "unit", "column", "relation", "sentence"),
    [
        ({"Mouse ID": joined(OUTER, ARM)}, None, "Mouse ID", "nested", "2 + 2 mice, 24 organoids"),
        ({"Patient #": OUTER, "well": MIDDLE}, None, "Patient #", "crossed", "2 patients in both arms, 12 wells"),
        ({"well": MIDDLE, "donor": OUTER}, None, "donor", "crossed", "2 donors in both arms, 12 wells, 24 organoids"),
        ({"well": MIDDLE, "donor": OUTER}, ["well", "donor"], "donor", "crossed", "2 donors in both arms, 12 wells"),
        ({"well": MIDDLE, "donor": OUTER}, "well", "well", "nested", "6 + 6 wells, 24 organoids"),
        ({"well": MIDDLE, "donor": [7] * 24}, None, "well", "nested", "3 + 3 wells, 24 organoids"),
        ({"plate": ARM, "donor": OUTER}, None, "plate", "confounded", "1 + 1 plates"),
        ({"source": ARM, "donor": OUTER}, None, "donor", "crossed", "2 donors in both arms, 24 organoids"),
        ({"mouse": MIDDLE, "cage": joined(OUTER, ARM)}, None, "cage", "nested", "2 + 2 cages"),
        ({"mouse": joined(OUTER, MIDDLE, ARM), "batch": OUTER}, None, "mouse", "nested", "6 + 6 mice, 24 organoids"),
        (
            {"mouse": joined(OUTER, MIDDLE, ARM), "tumor": OUTER},
            None,
            "tumor",
            "crossed",
            "2 tumors in both arms, 12 mice",
        ),
        ({"plate": joined(OUTER, MIDDLE), "experiment": OUTER}, None, "experiment", "crossed", "2 experiments in both"),
        ({"mouse": MIDDLE}, "mouse", "mouse", "crossed", "3 mice in both arms, 24 organoids"),
        ({"mouse": MIDDLE}, "arm,mouse", "mouse", "nested", "3 + 3 mice, 24 organoids"),
        ({"donor": MIDDLE, "label": INNER}, None, "donor", "crossed", "3 donors in both arms, 12 organoids"),
    ],
)
def test_the_replicates(columns, unit, column, relation, sentence):
    design = find_design(pa.table({"arm": ARM} | columns), "arm", unit=unit)
    assert (design.unit.column, design.unit.relation) == (column, relation)
    assert design.describe().startswith(sentence)


def test_mice_that_count_from_one_in_each_arm_could_be_the_same_or_not():
    with pytest.raises(InputError, match="`unit='arm,mouse'`"):
        find_design(pa.table({"arm": ARM, "mouse": [f"m{number}" for number in MIDDLE]}), "arm")


def test_a_mouse_has_one_genotype_whatever_its_number():
    assert (
        find_design(pa.table({"Genotype": ARM, "mouse": MIDDLE}), "Genotype").describe() == "3 + 3 mice, 24 organoids"
    )
