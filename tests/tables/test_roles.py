import pytest

from invasion_core import InputError
from invasion_core.tables.roles import columns_with_roles, find_role, named_columns


@pytest.mark.parametrize("heading", ["Dose", "dose (uM)", "Metadata_Dose", "CONC_nM"])
def test_a_role_is_found_past_case_prefix_and_unit(heading):
    assert find_role(["well", heading], "concentration") == heading


def test_two_columns_for_one_role_are_refused():
    with pytest.raises(InputError, match="could each be"):
        find_role(["dose (uM)", "dose (nM)"], "concentration")


def test_a_missing_column_names_the_argument():
    with pytest.raises(InputError, match="`animal`"):
        find_role(["mouse"], "animal", "rat")


def test_commas_separate_names_unless_a_column_has_them():
    assert named_columns(["a", "b", "a,b c"], ["B, a", "a,b c"]) == ["b", "a", "a,b c"]


def test_all_columns_of_some_roles():
    assert columns_with_roles(["area", "Mouse ID", "Patient", "day"], "origin", "animal") == ["Mouse ID", "Patient"]
