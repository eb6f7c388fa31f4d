"""Bad input, outputs and options for each command."""

import shutil

import pytest
from invasion_core.cli.app import run

from tests import refusals
from tests.refusals import AMOUNT, COUNT, HUGE

COMMANDS = {
    "explore": "growth explore study.csv -o out",
    "fit": "growth fit study.csv --control Control --replicates 99 --draws 400 -o out",
    "randomize": "growth randomize study.csv --groups 2 -o out",
    "study": "growth simulate -o out.csv",
}
ABSURD = {
    "explore": {
        "--drop-fold": "0 -1 nan",
        "--floor": "0 -1 nan inf",
        "--start": "nan inf",
        "--exclude": "x m1@nan m1@x",
    },
    "fit": dict.fromkeys(["--replicates", "--draws", "--confidence", "--spline-df", "--floor"], COUNT)
    | dict.fromkeys(["--prior-level-sd", "--prior-rate-sd", "--prior-noise-sd", "--prior-correlation"], COUNT)
    | dict.fromkeys(["--prior-level", "--prior-rate"], "0 0,0 nan,1 1,nan 1e300,1")
    | {"--end": "0 nan x 0.1", "--endpoint": "0 nan 1x x", "--combination": "Drug Drug,Drug,Drug"}
    | {"--start": f"nan {HUGE} -1e300", "--seed": "-1", "--threads": "0", "--control": "nobody"},
    "randomize": {"--groups": COUNT, "--steps": COUNT, "--names": "a , a,a", "--block": "x", "--start": "nan"},
    "study": dict.fromkeys(["--animals", "--glands"], COUNT)
    | dict.fromkeys(["--level-sd", "--rate-sd", "--noise-sd", "--missing", "--drops", "--failed-grafts"], AMOUNT)
    | {"--cage-size": "0 -1", "--level": f"nan {HUGE}", "--times": f", nan {HUGE}", "--arms": "a a=nan =1 a=1,a=2"},
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    assert run(["growth", "simulate", "--animals", "4", "-o", str(folder / "study.csv")]) == 0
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
        ("explore", "study.csv", "readings.csv"),
        ("fit", "study.csv", "units.csv"),
        ("randomize", "study.csv", "assignment.csv"),
    ],
)
def test_an_input_is_never_overwritten(cli, command, name, result):
    refusals.spares_an_input_named_like_a_result(cli, COMMANDS[command], name, result)


@pytest.mark.parametrize(("command", "option"), [(command, option) for command in ABSURD for option in ABSURD[command]])
def test_absurd_options(cli, command, option):
    for value in ABSURD[command][option].split():
        refusals.refusal(cli, f"{COMMANDS[command]} {option} {value}")
