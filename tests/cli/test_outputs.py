"""Every command refuses a bad output before its work, and leaves nothing behind when it fails."""

import os
import shutil
from pathlib import Path

import pytest

from invasion_core.io import atomic
from tests.systems import WINDOWS

OUTPUT_OPTIONS = (
    "-o",
    "--summary",
    "--figures",
    "--tails",
    "--objects",
    "--save-masks",
    "--overlays",
    "--edges",
    "--plot",
)
# With this, or with its inputs spoilt, a command fails as soon as it starts to work.
NO_WORK = {
    "simulate": "--vertices",
    "segment simulate": "--tumors",
    "screen simulate": "--size",
    "cellgraph simulate": "--cells",
    "growth simulate": "--animals",
    "deconvolve simulate": "--samples",
}
# The files in these are named after wells, which only the inputs tell.
NAMED_BY_WELL = ("plate/images", "masks", "overlays")


def contents():
    return {path: path.is_file() and path.stat().st_mtime_ns for path in Path().rglob("*")}


class Case:
    """A command's example, in a folder with only its inputs."""

    def __init__(self, name, examples, cli):
        folder, made = examples
        self.name, self.cli, (self.arguments, self.written) = name, cli, made[name]
        words = self.arguments[len(name.split()) :]
        self.outputs = {option: words[words.index(option) + 1] for option in OUTPUT_OPTIONS if option in words}
        self.inputs = [Path(word) for word in words if (folder / word).exists() and word not in self.outputs.values()]
        for path in self.inputs:
            path.parent.mkdir(exist_ok=True)
            (shutil.copytree if (folder / path).is_dir() else shutil.copy)(folder / path, path)

    def spoil(self):
        for path in Path().rglob("*"):
            if path.is_file():
                path.write_text("spoilt")
        self.arguments = self.arguments + ([NO_WORK[self.name], "0"] if self.name in NO_WORK else [])
        assert not any(words in self.refusal() for words in ("cannot write", "overwritten", "two outputs"))

    def refusal(self, *more):
        before = contents()
        status, _, message = self.cli(*self.arguments, *more)
        assert status and message.startswith("error: ") and "\n" not in message, (more, message)
        assert contents() == before, more
        return message


@pytest.fixture
def case(each_command, its_examples, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Case(each_command, its_examples, cli)


def test_a_bad_output_is_noticed_before_the_work(case):
    case.spoil()
    Path("file").touch()
    for option, name in case.outputs.items():
        assert "cannot write: Not a directory" in case.refusal(option, f"file/{name}")
        assert "cannot write: File name too long" in case.refusal(option, "x" * 300 + name)
        for other in case.outputs.keys() - {option} if Path(name).suffix else ():
            inner = f"{name}/{case.outputs[other]}"
            assert any(words in case.refusal(other, inner) for words in ("two outputs", "mix with the scores"))


def test_every_file_written_is_checked_before_the_work(case):
    case.spoil()
    named = [path for path in case.written if not str(path).startswith(NAMED_BY_WELL)]
    assert named
    for path in named:
        path.parent.mkdir(exist_ok=True)
        if not WINDOWS:
            os.mkfifo(path)
            assert f"{path}: cannot write" in case.refusal()
            path.unlink()
        for source in filter(Path.is_file, case.inputs):
            os.link(source, path)
            assert f"{path} is an input" in case.refusal()
            path.unlink()


def test_an_interrupted_run_leaves_nothing(case, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(atomic, "_put_in_place", interrupt)
    deeper = [word for option, name in case.outputs.items() for word in (option, f"new/folder/{name}")]
    quick = ["--no-report"] * any(path.name == "report.html" and path.parent.name for path in case.written)
    assert "interrupted" in case.refusal(*deeper, *quick)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("batch cut.parquet -o new/scores/", "truncated"),
        ("pools scores -o scores/pools.parquet", "part of the input"),
        ("growth explore study.csv -o explored.csv", "name a folder"),
    ],
)
def test_folders(examples, cli, tmp_path, monkeypatch, line, words):
    monkeypatch.chdir(tmp_path)
    Path("cut.parquet").write_bytes((examples[0] / "contours.parquet").read_bytes()[:2000])
    Path("scores").mkdir()
    shutil.copy(examples[0] / "scores.parquet", "scores")
    shutil.copy(examples[0] / "study.csv", ".")
    before = contents()
    assert words in cli(*line.split()).stderr
    assert contents() == before
