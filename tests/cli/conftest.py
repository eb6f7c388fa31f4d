"""Every command's example from its `--help`, run once in one folder."""

import contextlib
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv as pacsv
import pytest
import typer
from invasion_core.cli.app import build_app, run

_ROOT = typer.main.get_command(build_app())
COMMANDS = {
    f"{name} {part}".strip(): command
    for name, group in _ROOT.commands.items()
    for part, command in getattr(group, "commands", {"": group}).items()
}
# These examples need PyTorch, so they run apart, under the marker `segment`.
WITH_NETWORK = ["segment train"]
WITHOUT_NETWORK = [name for name in COMMANDS if name not in WITH_NETWORK]
# Added to an example, to make it quick and to have it write all that it can.
MORE = {
    "simulate": "-n 120 --tumors 6",
    "segment simulate": "--images 4",
    "segment train": "--steps 1 --plot validation.png",
    "batch": "--summary summary.csv",
    "report": "--replicates 50 --figures figures",
    "associate": "-o tests.csv --tails tails.csv",
    "power": "scores.parquet -o power.csv",
    "screen simulate": "--wells 1 --controls 8 --size 96 --slices 1",
    "screen profile": "--objects objects.csv --save-masks masks --overlays overlays",
    "screen analyze": "--repeats 0",
    "cellgraph simulate": "--cultures 2 --cells 30",
    "cellgraph metrics": "--edges edges.csv",
    "growth fit": "--replicates 99 --draws 400",
    "deconvolve simulate": "--samples 12 --module-count 12 --module-size 8",
    "deconvolve unmix": "-k 3",
}


class Example(NamedTuple):
    arguments: list[str]
    written: list[Path]


def pytest_generate_tests(metafunc):
    if "each_command" in metafunc.fixturenames:
        marked = [pytest.param(name, marks=pytest.mark.segment) for name in WITH_NETWORK]
        metafunc.parametrize("each_command", WITHOUT_NETWORK + marked)


@pytest.fixture(scope="session")
def commands():
    return COMMANDS


@pytest.fixture(scope="session")
def examples(tmp_path_factory, fixtures):
    """The folder, and each command's `Example`."""
    folder = tmp_path_factory.mktemp("examples")
    return folder, run_help_examples(folder, fixtures, WITHOUT_NETWORK)


@pytest.fixture(scope="session")
def network_examples(tmp_path_factory, fixtures):
    folder = tmp_path_factory.mktemp("network_examples")
    return folder, run_help_examples(folder, fixtures, ["segment simulate", *WITH_NETWORK])


@pytest.fixture
def its_examples(request, each_command):
    """Those that include this command's."""
    return request.getfixturevalue("network_examples" if each_command in WITH_NETWORK else "examples")


def run_help_examples(folder, fixtures, names):
    """Simulations come first, and then the order is that of `--help`."""
    made = {}
    shutil.copytree(fixtures / "rois", folder / "rois")
    colonies = {"label": ["spherical", "branched"] * 4, "solidity": [0.9, 0.5] * 4, "endpoints": [0, 5, 1, 4] * 2}
    pacsv.write_csv(pa.table(colonies), folder / "labelled.csv")
    treated = {
        "donor": [1, 2, 3] * 2,
        "drug": ["DMSO"] * 3 + ["A"] * 3,
        "spectral_power": [9, 5, 7, 4, 3, 6],
    }
    pacsv.write_csv(pa.table(treated), folder / "treated.csv")
    with contextlib.chdir(folder):
        for name in sorted(names, key=lambda name: ("simulate" not in name, name != "batch")):
            line = COMMANDS[name].help.partition("Example: invasion-core ")[2]
            assert line.startswith(name)
            arguments, before = shlex.split(f"{line} {MORE.get(name, '')}"), set(Path().rglob("*"))
            assert run(arguments) == 0, arguments
            made[name] = Example(arguments, sorted(path for path in set(Path().rglob("*")) - before if path.is_file()))
    return made
