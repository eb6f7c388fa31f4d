"""Runs each `row` at its sizes, and writes it to docs/performance.md as soon as its results have passed."""

import compileall
import shutil
from pathlib import Path

import pytest

from benchmarks.page import HEADINGS, Measurement, Row, table, update_rows
from benchmarks.race import Race

MEASURED = pytest.StashKey[dict[Row, dict[int, Measurement]]]()
UNCOLLECTED = pytest.StashKey[set[Path]]()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="check each row's result on a small input, and time nothing")
    parser.addoption("--headline", action="store_true", help="time the headline rows, each at one modest size")
    parser.addoption("--write-docs", action="store_true", help="rewrite the measured rows of docs/performance.md")


def pytest_configure(config):
    config.addinivalue_line("markers", "row: see benchmarks.race.row")
    if config.getoption("--headline") and config.getoption("--write-docs"):
        raise pytest.UsageError("--headline measures too little for --write-docs")
    config.stash[MEASURED] = {}
    config.stash[UNCOLLECTED] = set(Path(__file__).parent.glob("test_*.py"))
    # As pip does on installing. Where Python may write no bytecode, each command would compile its source again.
    for folder in "invasion_core", "cli", "benchmarks/peers":
        compileall.compile_dir(config.rootpath / folder, quiet=1)


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("row"):
        (row,) = marker.args
        metafunc.config.stash[MEASURED][row] = {}
        metafunc.config.stash[UNCOLLECTED].discard(metafunc.definition.path)
        metafunc.parametrize("n", sizes_to_run(row, metafunc.config))


def sizes_to_run(row, config):
    if config.getoption("--headline"):
        return (row.headline,)
    return (row.quick,) if config.getoption("--quick") else row.sizes


def pytest_collection_modifyitems(config, items):
    if config.getoption("--headline"):
        items[:] = [item for item in items if item.get_closest_marker("row").args[0].headline]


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
        update_rows(measured, finished_rows(item.config), complete=not item.config.stash[UNCOLLECTED])


def finished_rows(config):
    rows = ((row._replace(sizes=sizes_to_run(row, config)), done) for row, done in config.stash[MEASURED].items())
    return [row.cells(done) for row, done in rows if len(done) == len(row.sizes)]


def pytest_terminal_summary(terminalreporter, config):
    if rows := finished_rows(config):
        terminalreporter.write_line(table(HEADINGS, rows))
