"""A user's files in an output folder are never removed or replaced, and ours never stand in the way."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import invasion_core as ic
from invasion_core.io import atomic
from invasion_core.io.discovery import RECORD_FILE
from invasion_core.io.results import ResultsFolder, check_outputs
from tests.systems import not_on_windows, starts_workers

SIMULATE = "deconvolve", "simulate", "-k", 3, "--samples", 12, "-o", "out"
UNMIX = "deconvolve", "unmix", "out/bulk.csv", "-k", 3, "--no-report", "-o", "out"
TREE = "deconvolve", "tree", "out/fractions.csv", "out/profiles.csv", "out/samples.csv", "--no-report", "-o", "out"


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def write(folder, text, command="test"):
    ResultsFolder(folder, ["a.txt", "b.txt"], command=command).write({"a.txt": text, "b.txt": text}, {})


@pytest.mark.parametrize(
    ("name", "text"),
    [("parameters.json", '{"version": 2}'), ("bulk.csv", '"gene","S1"\n"TP53",1\n'), ("samples.csv", "")],
)
def test_a_clash_stops_the_command(cli, out, name, text):
    (out / name).write_bytes(text.encode())
    status, _, message = cli(*SIMULATE)
    assert status == 2 and name in message and contents(out) == {name: text.encode()}


@pytest.mark.parametrize("recorded", [True, False])
def test_commands_share_a_folder_with_each_other_and_the_user(cli, out, recorded):
    mine = dict.fromkeys(["report.html", "cross_validation.csv", "module_profiles.csv"], b'"my","own"\n')
    for name, content in mine.items():
        (out / name).write_bytes(content)
    assert [cli(*line).status for line in (SIMULATE, UNMIX, TREE)] == [0] * 3
    if not recorded:
        # Version 0.1.0 wrote neither of these.
        (out / RECORD_FILE).unlink()
        (out / "intervals.csv").unlink()
    assert [cli(*line).stderr for line in (TREE, SIMULATE, UNMIX)] == [""] * 3
    assert mine.items() <= contents(out).items() and not (out / "edges.csv").exists()


def test_a_result_that_was_edited_is_the_users(out, tmp_path):
    write(out, "ours")
    write(shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy), "again", "other")
    (out / "b.txt").write_text("mine")
    with pytest.raises(ic.ParameterError, match=r"b\.txt has been changed"):
        write(out, "again")
    ResultsFolder(out, ["a.txt"], command="test", omitted=["b.txt"]).write({}, {})
    assert (out / "b.txt").read_text() == "mine" and not (out / "a.txt").exists()


def test_a_file_that_appears_during_the_work_is_kept(out):
    folder = ResultsFolder(out, ["a.txt"], command="test")
    (out / "a.txt").write_text("mine")
    with pytest.raises(ic.ParameterError):
        folder.write({"a.txt": "ours"}, {})
    assert contents(out) == {"a.txt": b"mine"}


@pytest.mark.parametrize("renames", range(5))
def test_a_run_that_stops_between_renames_takes_a_rerun(out, monkeypatch, renames):
    write(out, "old")
    allowed, rename = iter(range(renames)), atomic._put_in_place

    def rename_a_few(*paths):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        rename(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(atomic, "_put_in_place", rename_a_few)
        write(out, "new")
    write(out, "newer")
    assert (out / "a.txt").read_text() == (out / "b.txt").read_text() == "newer"


@not_on_windows("cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("renames", range(5))
@pytest.mark.parametrize("earlier", [0, 1])
def test_a_kill_between_the_files_and_their_record_takes_a_rerun(out, monkeypatch, renames, earlier):
    for _ in range(earlier):
        write(out, "old")
    allowed, rename = iter(range(renames)), atomic._put_in_place

    def rename_a_few(*paths):
        if next(allowed, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        rename(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(atomic, "_put_in_place", rename_a_few)
        process = multiprocessing.get_context("fork").Process(target=write, args=(out, "new"))
        process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    write(out, "newer")
    assert contents(out).keys() == {"a.txt", "b.txt", "parameters.json", RECORD_FILE}
    assert (out / "a.txt").read_text() == (out / "b.txt").read_text() == "newer"


def test_pictures_share_a_folder_and_spare_the_users(cli, out):
    assert cli("screen", "simulate", "-o", ".", "--size", 64, "--slices", 1, "--wells", 1, "--controls", 1).status == 0
    write(out, "another command's")
    profile = "screen", "profile", "images/plate1_A0[12].tif", "-o", "p.parquet", "--overlays", out
    assert [cli(*profile, "--save-masks", out).stderr for _ in range(2)] == ["", ""]
    (out / "plate1_A02.png").write_text("mine")
    status, _, message = cli(*profile)
    assert status == 2 and "plate1_A02.png" in message and (out / "plate1_A02.png").read_text() == "mine"


@starts_workers
def test_a_killed_run_leaves_no_worker_and_its_temporary_file_is_swept(out):
    code = (
        "from invasion_core.io.atomic import atomic_output; from invasion_core.runtime.processes import process_pool\n"
        "with process_pool(2) as pool, atomic_output('out/a.csv'): print(pool.submit(int).result()); input()"
    )
    with psutil.Popen([sys.executable, "-uc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"0\n"
        workers = process.children()
        check_outputs(Path("out/a.csv"))
        assert len(workers) >= 2 and len(os.listdir(out)) == 1
        process.kill()
        process.wait()
        # The workers hold the pipe too, so it ends only when they do.
        process.communicate(timeout=30)
    check_outputs(Path("out/b.csv"))
    assert not os.listdir(out)
