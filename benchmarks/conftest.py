"""Runs each `ladder` at its sizes, and gathers the results for docs/performance.md."""

import compileall

import pytest

from benchmarks.inventory import public_names
from benchmarks.page import HEADINGS, Results, table, write_table, written_rows
from benchmarks.race import Race

RESULTS, LADDERS = pytest.StashKey[Results](), pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="tiny inputs, to check that every benchmark runs")
    parser.addoption("--write-docs", action="store_true", help="rewrite the tables of docs/performance.md")


def pytest_configure(config):
    config.addinivalue_line("markers", "ladder: see benchmarks.race.ladder")
    config.stash[RESULTS], config.stash[LADDERS] = Results(), []
    # As pip does on installing. Where Python may write no bytecode, each command would compile its source again.
    for folder in "invasion_core", "cli":
        compileall.compile_dir(config.rootpath / folder, quiet=1)


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("ladder"):
        (ladder,) = marker.args
        metafunc.config.stash[LADDERS].append(ladder)
        metafunc.parametrize("n", [ladder.quick] if metafunc.config.getoption("--quick") else ladder.sizes)


@pytest.fixture(scope="session")
def size(request):
    """`size(full, quick)` picks the size of an input that is no ladder's."""
    return lambda full, quick: quick if request.config.getoption("--quick") else full


@pytest.fixture
def race(request):
    return Race(request, request.config.stash[RESULTS])


@pytest.fixture
def ladders(request):
    """Of all the modules that were collected."""
    return request.config.stash[LADDERS]


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    results = config.stash[RESULTS]
    if config.getoption("--quick"):
        return
    terminalreporter.write_line(table(HEADINGS["all"], results.ladder_rows()) + "\n")
    terminalreporter.write_line(table(HEADINGS["targets"], results.target_rows()))
    if config.getoption("--write-docs"):
        # Rows that this run did not measure stay, for as long as their benchmark does.
        rows, names = {row[:2]: row for row in (*written_rows("all"), *results.ladder_rows())}, public_names()
        keys = [each.key() for each in sorted(config.stash[LADDERS], key=lambda each: names.index(each.name))]
        write_table("all", HEADINGS["all"], [rows[key] for key in keys if key in rows])
        earlier = written_rows("targets") if config.getoption("keyword") or exitstatus else []
        targets = {row[0]: row for row in (*earlier, *results.target_rows())}
        write_table("targets", HEADINGS["targets"], targets.values())
