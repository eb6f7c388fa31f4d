"""Every failure gives one message and leaves things as they were."""

import os
import signal
import subprocess
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from tests.strategies import SQUARE
from tests.systems import COMMAND, WINDOWS, not_on_windows


@pytest.fixture
def path(tmp_path):
    """An input, beside the output of an earlier run."""
    pq.write_table(ic.simulate_cohort(2000).to_table(), tmp_path / "c.parquet", row_group_size=500)
    (tmp_path / "c.scores.parquet").write_text("earlier")
    return tmp_path / "c.parquet"


def assert_untouched(path, message, *words):
    (line,) = [line for line in message.splitlines() if line and not line.startswith("Compiling")]
    assert all(word in line for word in words), line
    assert sorted(file.name for file in path.parent.iterdir()) == ["c.parquet", "c.scores.parquet"]
    assert path.with_suffix(".scores.parquet").read_text() == "earlier"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[: len(data) // 2] + bytes(len(data) // 4) + data[len(data) // 2 + len(data) // 4 :],
    ],
)
def test_damaged_file(cli, path, damage):
    path.write_bytes(damage(path.read_bytes()))
    status, _, message = cli("batch", path)
    assert status == 1
    assert_untouched(path, message, "c.parquet", "truncated, damaged")


def test_missing_column(cli, path):
    pq.write_table(pq.read_table(path).drop_columns("y"), path)
    status, _, message = cli("batch", path)
    assert status == 1
    assert_untouched(path, message, "c.parquet", "no column 'y'", "'tumor'")


def test_strict(cli, path):
    pq.write_table(ic.Contours.from_arrays([SQUARE, SQUARE[:2]]).to_table(), path)
    status, _, message = cli("batch", path, "--strict")
    assert status == 1
    assert_untouched(path, message, "c.parquet", "outline 2", "too_few_vertices")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--points", 2], "number of points"),
        (["--pixel-size", "0,5"], "one size or two"),
        (["--pixel-size", "-1"], "positive"),
        (["-o", "out.doc"], ".csv"),
    ],
)
def test_wrong_usage(cli, path, arguments, words):
    status, _, message = cli("batch", path, *arguments)
    assert status == 2
    assert_untouched(path, message, words)


def test_an_input_is_never_overwritten(cli, path, tmp_path_factory):
    link, before = tmp_path_factory.mktemp("links") / "link.parquet", path.read_bytes()
    # On Windows, only an administrator may make a symbolic link.
    (link.hardlink_to if WINDOWS else link.symlink_to)(path)
    for source, output in [(path, path), (path, link), (path.parent, path)]:
        assert cli("batch", source, "-o", output).status == 2
    assert path.read_bytes() == before


def test_missing_input(cli, tmp_path):
    assert cli("batch", tmp_path / "no.parquet") == (
        1,
        "",
        f"error: {tmp_path / 'no.parquet'}: no such file or folder",
    )


@not_on_windows("has no limit on a file's size")
@pytest.mark.parametrize("name", ["c.scores.parquet", "out.csv"])
def test_a_write_that_runs_out_of_room(path, name):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    line = [COMMAND, "batch", path, "-o", path.with_name(name)]
    done = subprocess.run(line, preexec_fn=limit, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert_untouched(path, done.stderr, name, "cannot write", "too large")


def test_a_closed_pipe_loses_no_result(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    line = [COMMAND, "power", "--tumors", "9", "--organoids", "9", "-o", tmp_path / "power.csv"]
    done = subprocess.run(line, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert done.returncode == 1 and (tmp_path / "power.csv").exists()
    # Windows has no error of its own for a closed pipe.
    assert done.stderr.strip() == (b"error: Invalid argument" if WINDOWS else b"")


@not_on_windows("cannot send these signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_interruption(path, name):
    number = signal.Signals[name]
    pq.write_table(pa.concat_tables([ic.Contours.from_arrays([SQUARE] * 1000).to_table()] * 1000), path)
    process = subprocess.Popen(
        [COMMAND, "batch", path, "--points", "4096", "--threads", "1"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while not any(file.stat().st_size for file in path.parent.glob(".*.tmp")) and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(number)
    assert_untouched(path, process.communicate(timeout=120)[1], "interrupted")
    assert process.returncode == 130
