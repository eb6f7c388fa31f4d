"""Bad input, outputs and options for each command."""

import shutil

import pytest
from invasion_core.cli.app import run

from invasion_core.deconvolution import simulate
from invasion_core.deconvolution.matrices import named_matrix
from tests import refusals
from tests.refusals import AMOUNT, COUNT, HUGE

COMMANDS = {
    "unmix": "deconvolve unmix bulk.csv --modules modules.gmt -k 2 --no-report -o out",
    "tree": "deconvolve tree true_fractions.csv true_profiles.csv samples.csv --modules modules.gmt --no-report -o out",
    "mixture": "deconvolve simulate --samples 4 --module-count 4 -o out",
}
ABSURD = {
    "unmix": dict.fromkeys(["-k", "--restarts", "--folds", "--max-k"], COUNT) | {"--seed": "-1", "--threads": "0"},
    "tree": {"--pathways": f"0 -1 {HUGE}", "--min-fraction": AMOUNT, "--min-change": "-1 nan", "--top": "0 -1"},
    "mixture": dict.fromkeys(["-k", "--samples", "--module-count", "--module-size", "--dirichlet"], COUNT)
    | dict.fromkeys(["--contrast", "--noise", "--spikes", "--missing"], AMOUNT),
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    assert run(["deconvolve", "simulate", "--samples", "6", "--module-count", "8", "-o", str(folder)]) == 0
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_works_until_its_output_is_blocked(cli, command):
    refusals.works_until_its_output_is_blocked(cli, COMMANDS[command])


@pytest.mark.parametrize("damage", refusals.DAMAGE)
@pytest.mark.parametrize(("command", "name"), refusals.inputs(COMMANDS))
def test_damaged_input(cli, command, name, damage):
    refusals.names_a_damaged_input(cli, COMMANDS[command], name, damage)


@pytest.mark.parametrize(
    ("command", "name", "result"),
    [
        ("unmix", "bulk.csv", "profiles.csv"),
        ("tree", "samples.csv", "patients.csv"),
    ],
)
def test_an_input_is_never_overwritten(cli, command, name, result):
    refusals.spares_an_input_named_like_a_result(cli, COMMANDS[command], name, result)


@pytest.mark.parametrize(("command", "option"), [(command, option) for command in ABSURD for option in ABSURD[command]])
def test_absurd_options(cli, command, option):
    for value in ABSURD[command][option].split():
        refusals.refusal(cli, f"{COMMANDS[command]} {option} {value}")


@pytest.mark.parametrize("heading", ["column_1", "Unnamed: 0", "__index_level_0__"])
def test_saved_row_numbers_are_no_sample(heading):
    bulk = simulate(2, samples=6, modules=10, module_size=4).bulk
    notes = []
    matrix = named_matrix(bulk.add_column(0, heading, [range(len(bulk))]), "gene", notes)
    assert matrix.columns == bulk.column_names[1:]
    assert heading in notes[0]
