import pyarrow as pa
import pytest

from invasion_core import InputError
from invasion_core.values.labels import match_labels, natural_key, read_labels

TEXT_TYPES = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]


@pytest.mark.parametrize("kind", TEXT_TYPES, ids=str)
def test_only_what_cannot_be_seen_is_ignored(kind):
    cells = ["1.1", "1.10", "1E5", "10E4", "007", "7", "NA", " 7 ", "Zo\u00eb", "Zoe\u0308", " ", None]
    labels = read_labels(pa.array(cells).cast(kind), "patient")
    assert labels.names == ["1.1", "1.10", "1E5", "10E4", "007", "7", "NA", "Zo\u00eb"]
    assert labels.codes.tolist() == [0, 1, 2, 3, 4, 5, 6, 5, 7, 7, -1, -1]


@pytest.mark.parametrize("pair", [("T1", "t1"), ("drug A", "drug  A"), ("DMSO", "DMSO."), ("STRASSE", "Stra\u00dfe")])
def test_near_twins_are_refused(pair):
    with pytest.raises(InputError, match=f"{pair[0]!r} and {pair[1]!r}"):
        read_labels(pa.array(["other", *pair]), "group")


def test_wells_have_one_spelling():
    labels = read_labels(pa.array(["a1", "A01", "r01c01", "B2", "blank"]), "well", wells=True)
    assert labels.names == ["A01", "B02", "blank"]
    assert labels.codes.tolist() == [0, 0, 0, 1, 2]


@pytest.mark.parametrize(
    ("wanted", "known", "expected"),
    [
        (["dmso", "007", "1.10", "absent"], ["7", "DMSO", "1.1"], [1, 0, -1, -1]),
        (["007", "7"], ["7"], [-1, 0]),
        (["07"], ["7", "007"], [-1]),
        (["a"], [], [-1]),
    ],
)
def test_a_name_finds_its_label_only_where_there_is_no_doubt(wanted, known, expected):
    assert match_labels(wanted, known).tolist() == expected


def test_a_number_is_found_by_its_text():
    assert read_labels(pa.array([0.5, 10.0]), "dose").find("10") == 1


def test_natural_order():
    assert sorted(["m10", "M3", "m2", "10", "9", "m2b"], key=natural_key) == ["9", "10", "m2", "m2b", "M3", "m10"]
