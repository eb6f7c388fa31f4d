"""Checks that bad input, outputs and options end a command with one message, and leave nothing behind."""

import shutil
from pathlib import Path

import numpy as np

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


def inputs(commands):
    """Each command's name with each of its input files."""
    return [
        (name, word) for name, line in commands.items() for word in line.split()[:-1] if word.endswith((".csv", ".gmt"))
    ]


def refusal(cli, line):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = contents()
    outcome = cli(*line.split())
    assert outcome.status in (1, 2), line
    assert outcome.stderr.strip() and not outcome.stdout and "Warning" not in outcome.stderr, line
    assert outcome.status == 2 or len(outcome.stderr.splitlines()) == 1, line
    assert contents() == before, line
    return outcome.stderr


def works_until_its_output_is_blocked(cli, line):
    Path("file").write_text("kept")
    assert "file" in refusal(cli, line.replace("-o ", "-o file/"))
    assert cli(*line.split()).status == 0


def names_a_damaged_input(cli, line, name, damage):
    path = Path(damage if "." in damage else damage + Path(name).suffix)
    DAMAGE[damage](path, Path(name).read_bytes())
    assert path.name in refusal(cli, line.replace(name, path.name))


def spares_an_input_named_like_a_result(cli, line, name, result):
    shutil.copy(name, result)
    assert result in refusal(cli, line.replace(name, result).replace("-o out", "-o ."))
