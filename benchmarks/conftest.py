"""Each benchmark module fills the part of docs/performance.md that is marked with its name."""

import pytest

from benchmarks.page import Row, rewrite_page, table
from benchmarks.race import Race

_ROWS = pytest.StashKey[dict[str, list[Row]]]()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="tiny inputs, to check that every benchmark runs")
    parser.addoption("--write-docs", action="store_true", help="rewrite the tables of docs/performance.md")


@pytest.fixture(scope="session")
def size(request):
    """`size(full, quick)` picks the size of an input."""
    return lambda full, quick: quick if request.config.getoption("--quick") else full


@pytest.fixture
def rows(request):
    section = request.path.stem.removeprefix("test_")
    return request.config.stash.setdefault(_ROWS, {}).setdefault(section, [])


@pytest.fixture
def race(benchmark, rows, size):
    return Race(benchmark, rows, quick=size(False, True))


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    sections = config.stash.get(_ROWS, {})
    if not config.getoption("--quick"):
        for section, rows in sections.items():
            terminalreporter.write_line(f"\n{section}\n{table(rows)}")
        if config.getoption("--write-docs") and exitstatus == 0:
            rewrite_page(sections)
