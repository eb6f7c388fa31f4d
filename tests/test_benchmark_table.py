"""The benchmarks' rules, and their table, from made-up times."""

import pytest

from benchmarks.page import Measurement, Row, update_rows
from benchmarks.race import Peer, sample_size


def test_no_time_is_scaled_up_more_than_a_hundredfold():
    with pytest.raises(ValueError, match="1/100"):
        Peer("slow", print, share=0.009)
    assert [sample_size(n, 1000) for n in (10, 50_000, 1_000_001)] == [10, 1000, 10_001]


def test_a_finished_row_replaces_its_own_line_and_keeps_the_others(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- bench:rows -->\n<!-- /bench -->\nAfter\n")
    first, second, dropped = (Row(name, "wells", (10, 2_000_000), 10) for name in ("first", "second", "dropped"))
    small = Measurement(0.5, 3_000_000, True, rivals={"script": 0.25}, floors={"reading": 0.1})
    large = Measurement(2, 9_000_000, False, rivals={}, floors={"reading": 1})
    update_rows([first, second, dropped], [row.cells({10: small, 2_000_000: large}) for row in (second, dropped)], page)
    alone = small._replace(rivals={}, floors={})
    for measurement in large, alone:
        update_rows([first, second], [first.cells({10: measurement, 2_000_000: measurement})], page, complete=True)
    assert page.read_text().splitlines()[4:] == [
        "| `first` | 10 / 2M wells | 500 ms / 500 ms | 3 / 3 |  |  |",
        "| `second` | 10 / 2M wells | 500 ms / 2 s | 3 / +9 | script: 0.50 / - | reading: 5.0 / 2.0 |",
        "<!-- /bench -->",
        "After",
    ]


def test_the_rows_of_one_file_leave_those_of_other_files(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- bench:rows -->\n<!-- /bench -->\n")
    a, b, new, c = (Row(name, "wells", (10,), 10) for name in ("a", "b", "new", "c"))
    slow, fast = ({10: Measurement(seconds, 0, True, {}, {})} for seconds in (2, 1))
    update_rows([a, b, c], [row.cells(slow) for row in (a, b, c)], page)
    update_rows([b, new], [b.cells(fast), new.cells(fast)], page)
    cells = [line.removeprefix("| ").split(" | ") for line in page.read_text().splitlines()[3:-1]]
    assert [f"{row[0]} {row[2]}" for row in cells] == ["`a` 2 s", "`b` 1 s", "`new` 1 s", "`c` 2 s"]
