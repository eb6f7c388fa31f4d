"""Bad input, outputs and options end `growth` and `deconvolve` with one message, and leave nothing behind."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from invasion_core.cli.app import run

COMMANDS = {
    "explore": "growth explore study.csv -o out",
    "fit": "growth fit study.csv --control Control --replicates 99 --draws 400 -o out",
    "randomize": "growth randomize study.csv --groups 2 -o out",
    "study": "growth simulate -o out.csv",
    "unmix": "deconvolve unmix bulk.csv --modules modules.gmt -k 2 --no-report -o out",
    "tree": "deconvolve tree true_fractions.csv true_profiles.csv samples.csv --modules modules.gmt --no-report -o out",
    "mixture": "deconvolve simulate --samples 4 --module-count 4 -o out",
}
INPUTS = [
    (command, word)
    for command, line in COMMANDS.items()
    for word in line.split()[:-1]
    if word.endswith((".csv", ".gmt"))
]
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(64))
DAMAGE = {
    "empty": lambda path, good: path.write_bytes(b""),
    "header": lambda path, good: path.write_bytes(good.splitlines(True)[0] if path.suffix == ".csv" else b"module1\n"),
    "cut": lambda path, good: path.write_bytes(good[: good.index(b"\n") + 4] if path.suffix == ".csv" else good[:4]),
    "noise": lambda path, good: path.write_bytes(np.random.default_rng(0).bytes(3000)),
    "png": lambda path, good: path.write_bytes(PNG),
    "text.parquet": lambda path, good: path.write_bytes(good),
    "text.xlsx": lambda path, good: path.write_bytes(good),
    "folder": lambda path, good: path.mkdir(),
    "missing": lambda path, good: None,
}
HUGE = str(10**12)
COUNT, AMOUNT = f"0 -1 nan {HUGE}", f"-1 nan inf {HUGE}"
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
    | {"--start": f"nan {HUGE} -1e300", "--seed": "-1", "--threads": "0", "--control": "nobody"},
    "randomize": {"--groups": COUNT, "--steps": COUNT, "--names": "a , a,a", "--block": "x", "--start": "nan"},
    "study": dict.fromkeys(["--animals", "--glands"], COUNT)
    | dict.fromkeys(["--level-sd", "--rate-sd", "--noise-sd", "--missing", "--drops", "--failed-grafts"], AMOUNT)
    | {"--cage-size": "0 -1", "--level": f"nan {HUGE}", "--times": f", nan {HUGE}", "--arms": "a a=nan =1 a=1,a=2"},
    "unmix": dict.fromkeys(["-k", "--restarts", "--folds", "--max-k"], COUNT) | {"--seed": "-1", "--threads": "0"},
    "tree": {"--pathways": f"0 -1 {HUGE}", "--min-fraction": AMOUNT, "--min-change": "-1 nan", "--top": "0 -1"},
    "mixture": dict.fromkeys(["-k", "--samples", "--module-count", "--module-size", "--dirichlet"], COUNT)
    | dict.fromkeys(["--contrast", "--noise", "--spikes", "--missing"], AMOUNT),
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    assert run(["growth", "simulate", "--animals", "4", "-o", str(folder / "study.csv")]) == 0
    assert run(["deconvolve", "simulate", "--samples", "6", "--module-count", "8", "-o", str(folder)]) == 0
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))


@pytest.fixture
def refusal(cli):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def message(line):
        before = contents()
        outcome = cli(*line.split())
        assert outcome.status in (1, 2), line
        assert outcome.stderr.strip() and not outcome.stdout and "Warning" not in outcome.stderr, line
        assert outcome.status == 2 or len(outcome.stderr.splitlines()) == 1, line
        assert contents() == before, line
        return outcome.stderr

    return message


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_works_until_its_output_is_blocked(cli, refusal, command):
    line = COMMANDS[command]
    Path("file").write_text("kept")
    assert "file" in refusal(line.replace("-o ", "-o file/"))
    assert cli(*line.split()).status == 0


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("command", "name"), INPUTS)
def test_damaged_input(refusal, command, name, damage):
    path = Path(damage if "." in damage else damage + Path(name).suffix)
    DAMAGE[damage](path, Path(name).read_bytes())
    assert path.name in refusal(COMMANDS[command].replace(name, path.name))


@pytest.mark.parametrize(
    ("command", "name", "result"),
    [
        ("explore", "study.csv", "readings.csv"),
        ("fit", "study.csv", "units.csv"),
        ("randomize", "study.csv", "assignment.csv"),
        ("unmix", "bulk.csv", "profiles.csv"),
        ("tree", "samples.csv", "patients.csv"),
    ],
)
def test_an_input_is_never_overwritten(refusal, command, name, result):
    shutil.copy(name, result)
    assert result in refusal(COMMANDS[command].replace(name, result).replace("-o out", "-o ."))


@pytest.mark.parametrize(("command", "option"), [(command, option) for command in ABSURD for option in ABSURD[command]])
def test_absurd_options(refusal, command, option):
    for value in ABSURD[command][option].split():
        refusal(f"{COMMANDS[command]} {option} {value}")
