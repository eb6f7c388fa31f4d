from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, strategies as st

import invasion_core as ic
from invasion_core.screen.analysis import Columns
from tests.screen.analysis.plates import synthetic_screen


def odd_screen(seed):
    """Small, unbalanced, tied, duplicated and full of holes."""
    rng = np.random.default_rng(seed)
    count = rng.integers(4, 50)
    compound = rng.choice(["DMSO"] * 3 + list("abcd"), count)
    effect = (compound != "DMSO") * rng.choice([0, 30])
    table = {
        "plate": rng.integers(0, rng.integers(1, 4), count),
        "well": [f"{'ABCDE'[n // 12]}{n % 12 + 1}" for n in range(count)],
        "compound": compound,
        "concentration": rng.choice([np.nan, 0, 1, 2, 4, 8, 16][: rng.integers(1, 8)], count),
        "moa": [{"a": "x", "b": "x", "c": "y", "d": "y"}.get(name) for name in compound],
        "status": rng.choice(["ok"] * 9 + ["empty"], count),
    }
    for number in range(rng.integers(1, 5)):
        kinds = [rng.normal(size=count), rng.integers(0, 2, count), np.zeros(count), np.arange(count) % 3]
        values = (kinds[rng.integers(4)] + effect) * rng.choice([1e-30, 1.0, 1.0, 1e30])
        table[f"f{number}"] = np.where(rng.random(count) < rng.choice([0, 0.1]), rng.choice([np.nan, np.inf]), values)
    options = {"control": None} if seed % 5 == 0 else {"readout": "f0", "positive_control": "a"}
    return pd.DataFrame(table), options


@example(70)
@given(st.integers(0, 10_000))
def test_odd_tables_give_finite_results_or_a_message(seed):
    table, options = odd_screen(seed)
    with suppress(ic.InputError):
        for part in ic.screen.analyze(table, max_features=2, threads=1, **options).tables().values():
            assert part is None or not np.isinf(part.to_pandas().select_dtypes("float")).any().any()


def test_cell_lines_are_pooled_only_on_request():
    table = synthetic_screen()
    pooled = ic.screen.analyze(table, repeats=0).hits
    table["Metadata_cell_line"] = table.plate.map({"P1": "MCF7", "P2": "4T1", "P3": "4T1"})
    assert list(ic.screen.analyze(table, repeats=0).parts) == ["MCF7", "4T1"]
    assert ic.screen.analyze(table, repeats=0, columns=Columns(exclude=["Metadata_cell_line"])).hits == pooled


@pytest.mark.parametrize(("column", "spelling"), [("compound", "dmso"), ("compound", "DMSO."), ("plate", "p1")])
def test_labels_that_are_nearly_alike_are_refused(screen, column, spelling):
    typed = screen.copy()
    typed.loc[1, column] = spelling
    with pytest.raises(ic.InputError, match=f"column '{column}' has both '{screen[column][0]}' and '{spelling}'"):
        ic.screen.normalize(typed)


def test_a_control_is_found_whatever_its_letter_case(screen):
    result = ic.screen.analyze(screen, "dmso", repeats=0)
    assert (result.control, result.is_control.sum()) == ("DMSO", 48)


def test_a_well_may_be_given_as_row_and_column(screen):
    rows = screen.well.str[0]
    placed = screen.drop(columns="well").assign(Column=screen.well.str[1:].astype(int))
    for row in (rows, rows.map(ord) - ord("A") + 1):
        assert ic.screen.normalize(placed.assign(Row=row)).table == ic.screen.normalize(screen).table


def test_a_status_that_is_not_ours_is_no_label(screen):
    table = screen.assign(status=np.where(screen.index % 2, "Pass", "pass"))
    assert ic.screen.normalize(table).table == ic.screen.normalize(screen).table


def test_a_well_is_the_median_of_its_finite_values(screen):
    sites = pd.concat([screen.assign(f0=screen.f0 + shift, site=f"s{shift}") for shift in (-1, 0, 50, np.inf, np.nan)])
    assert ic.screen.normalize(sites).table == ic.screen.normalize(screen).table


def test_a_mistyped_dose_is_reported_at_its_row_of_the_plate_map(screen):
    plate_map = screen[screen.plate == "P1"][["well", "compound", "concentration"]].astype(str)
    plate_map.loc[20, "concentration"] = "about 3"
    with pytest.raises(ic.InputError, match="the plate map: column 'concentration', data row 21: 'about 3'"):
        ic.screen.normalize(screen[["plate", "well", "f0"]][::-1], plate_map=plate_map)


def test_pandas_and_arrow_tables_give_the_same_scores():
    table = synthetic_screen().astype({"f1": "float32", "f2": "Float64"})[::-1]
    table.loc[3, "f0"], table.loc[4, "f3"] = float("nan"), float("inf")
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    assert ic.screen.normalize(table).table == ic.screen.normalize(arrow).table
    assert ic.screen.normalize(table).n_missing == 2
