"""Runs each `row` at its sizes, and writes it to docs/performance.md as soon as its results have passed."""

import compileall
import shutil

import pytest

from benchmarks.page import HEADINGS, Measurement, Row, table, update_rows
from benchmarks.race import Race

MEASURED = pytest.StashKey[dict[Row, dict[int, Measurement]]]()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="check each row's result on a small input, and time nothing")
    parser.addoption("--write-docs", action="store_true", help="rewrite the measured rows of docs/performance.md")


def pytest_configure(config):
    config.addinivalue_line("markers", "row: see benchmarks.race.row")
    config.stash[MEASURED] = {}
    # As pip does on installing. Where Python may write no bytecode, each command would compile its source again.
    for folder in "invasion_core", "cli", "benchmarks/peers":
        compileall.compile_dir(config.rootpath / folder, quiet=1)


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("row"):
        (row,) = marker.args
        metafunc.config.stash[MEASURED][row] = {}
        metafunc.parametrize("n", [row.quick] if metafunc.config.getoption("--quick") else row.sizes)


@pytest.fixture
def race(request, n):
    (row,) = request.node.get_closest_marker("row").args
    return Race(request, row, n)


@pytest.fixture
def folder(tmp_path):
    """A place for inputs and outputs, cleared at once because they take gigabytes."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    # A wrong result raises here, so its time is never kept.
    yield
    race = item.funcargs.get("race")
    if race is None or race.quick:
        return
    measured = item.config.stash[MEASURED]
    measured[race.row][race.n] = race.measurement
    if item.config.getoption("--write-docs"):
        update_rows(measured, finished_rows(measured))


def finished_rows(measured):
    return [row.cells(by_size) for row, by_size in measured.items() if len(by_size) == len(row.sizes)]


def pytest_terminal_summary(terminalreporter, config):
    if rows := finished_rows(config.stash[MEASURED]):
        terminalreporter.write_line(table(HEADINGS, rows))
