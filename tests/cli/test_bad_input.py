"""The commands for outlines and scores, on bad files, outputs and options: one message, and nothing written."""

import io
import shutil
from pathlib import Path

import numpy as np
import pyarrow.csv as pacsv
import pyarrow.parquet as pq
import pytest
from PIL import Image

import invasion_core as ic
from invasion_core.io.tables import sheets

# Each command's good input, the options that it needs, and its output.
COMMANDS = {
    "batch": ("outlines", [], "out.csv"),
    "convert": ("outlines", [], "out.parquet"),
    "report": ("outlines", [], "out.html"),
    "cluster": ("outlines", [], "out.csv"),
    "models": ("scores", [], "out.csv"),
    "variance": ("scores", [], "out.csv"),
    "associate": ("scores", ["--feature", "area"], "out.csv"),
    "power": ("scores", ["--tumors", 20, "--organoids", 50], "out.csv"),
    "pools": ("scores", [], "out.csv"),
    "simulate": (None, [], "out.parquet"),
}
READERS = [name for name, (source, *_) in COMMANDS.items() if source]

HUGE = 10**12
WHOLE, REAL = [0, -1, "nan"], [0, -1, "nan", "inf"]
SHAPE = {"--points": [*WHOLE, HUGE], "--pixel-size": [*REAL, "1x2x3"], "--smooth": [-1, "nan", "inf"]}
RANDOM = {"--seed": [-1, "nan"], "--threads": WHOLE}
REPLICATES = {"--replicates": [-1, "nan", HUGE]}
ABSURD = {
    "batch": SHAPE | {"--threads": WHOLE, "--rim-width": REAL, "--saturation": ["nan"], "--pattern": ["{"]},
    "convert": {"--threads": WHOLE, "--rim-width": REAL, "--pattern": ["{"]},
    "report": SHAPE | RANDOM | REPLICATES | {"--min-size": WHOLE, "--clusters": [*WHOLE, HUGE]},
    "cluster": SHAPE | RANDOM | {"--clusters": [*WHOLE, HUGE]},
    "models": RANDOM | REPLICATES | {"--min-size": [*WHOLE, 10**30]},
    "variance": RANDOM | REPLICATES | {"--confidence": [*REAL, HUGE]},
    "associate": {"--threads": WHOLE, "--min-size": WHOLE, "--fraction": [*REAL, HUGE]},
    "power": {name: [*REAL, HUGE] for name in ("--r2", "--power", "--alpha", "--fraction")}
    | {"--tumors": [*WHOLE, 10**400], "--organoids": [*WHOLE, 10**400], "--tests": [*WHOLE, 10**400]},
    "pools": {"--fraction": [*REAL, HUGE]},
    "simulate": RANDOM | {"--outlines": [*WHOLE, HUGE + 1], "--tumors": [*WHOLE, HUGE], "--vertices": [*WHOLE, HUGE]},
}

PNG = io.BytesIO()
Image.new("L", (8, 8)).save(PNG, "png")
NOISE = np.random.default_rng(0).bytes(4000)
CSV = b"organoid_id,tumor,x,y,area,spectral_power\n"
BAD_FILES = {
    **{f"empty.{ending}": b"" for ending in ("csv", "parquet", "xlsx", "roi", "zip", "geojson", "tif", "csv.gz")},
    **{f"noise.{ending}": NOISE for ending in ("csv", "parquet", "xlsx", "roi", "zip", "geojson", "tif", "csv.gz")},
    "header.csv": CSV,
    "picture.csv": PNG.getvalue(),
    "text.parquet": CSV + b"1,a,0,0,1,1\n",
    "text.tif": CSV + b"1,a,0,0,1,1\n",
    "cut.geojson": b'{"type": "FeatureCollection", "features": [{"type": "Feat',
    "cut.png": PNG.getvalue()[:40],
}


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    pq.write_table(ic.simulate_cohort(60, n_tumors=4).to_table(), folder / "outlines.parquet")
    ic.batch(folder / "outlines.parquet", folder / "scores.parquet")
    pacsv.write_csv(pq.read_table(folder / "scores.parquet"), folder / "scores.csv")
    return folder


@pytest.fixture
def refuses(cli, good, tmp_path, monkeypatch):
    """Run a command in a folder with its good input, with one thing changed, and expect a clean failure."""
    monkeypatch.chdir(shutil.copytree(good, tmp_path / "work"))

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def call(command, *options, source=None, output=None):
        kind, needed, usual = COMMANDS[command]
        inputs, before = [source or f"{kind}.parquet"] if kind else [], contents()
        status, _, message = cli(command, *inputs, *needed, *options, "-o", output or usual)
        case = (command, source, output, options, message)
        assert status in (1, 2), case
        assert message.startswith("Usage:") or (message.startswith("error: ") and "\n" not in message), case
        assert contents() == before, case
        return message

    return call


@pytest.mark.parametrize("command", READERS)
def test_bad_files(refuses, command):
    whole = Path(f"{COMMANDS[command][0]}.parquet")
    files = BAD_FILES | {"cut.parquet": whole.read_bytes()[:-100]}
    for name, data in files.items():
        Path(name).write_bytes(data)
    Path("folder").mkdir()
    Path("folder.csv").mkdir()
    for name in [*files, "folder", "folder.csv", "missing.csv", "missing.parquet"]:
        assert name in refuses(command, source=name)


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_outputs(refuses, command):
    kind, _, usual = COMMANDS[command]
    refuses(command, output="out.doc")
    if kind:
        refuses(command, output=f"{kind}.parquet")
    # These two write a data set into a folder.
    if command not in ("batch", "convert"):
        Path(usual).mkdir()
        refuses(command)


@pytest.mark.parametrize(("command", "option"), [(name, option) for name in ABSURD for option in ABSURD[name]])
def test_absurd_options(refuses, command, option):
    for value in ABSURD[command][option]:
        refuses(command, option, value)


@pytest.mark.parametrize("command", ["batch", "models"])
def test_oversized_text(refuses, monkeypatch, command):
    monkeypatch.setattr(sheets, "_SAMPLE_BYTES", 2000)
    monkeypatch.setattr(sheets, "MOST_TEXT_BYTES", 5000)
    assert "the limit" in refuses(command, source="scores.csv")
