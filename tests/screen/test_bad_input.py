"""Every `screen` and `cellgraph` command refuses bad files and options with one message, and leaves nothing."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from invasion_core.cli.app import run
from PIL import Image

from tests.cellgraph.stacks import noisy_stack
from tests.screen.analysis.plates import synthetic_screen

# Each is a run that works, with the name of its output last.
COMMANDS = {
    "profile": "screen profile p_A01.tif --plate-map map.csv --nuclei-channel none -o out.csv",
    "analyze": "screen analyze profiles.csv --repeats 0 --no-report -o out",
    "train": "screen train objects.csv --feature solidity -o out.json",
    "plate": "screen simulate --wells 1 --controls 3 --size 64 --slices 1 -o out",
    "metrics": "cellgraph metrics nuclei.csv -o out.csv",
    "stack": "cellgraph metrics stack.tif --voxel-size 1 -o out.csv",
    "rank": "cellgraph analyze metrics.csv --by line -o out",
    "cultures": "cellgraph simulate -o out.csv",
}
# The command, the good file that is spoilt, and the option that takes it if the command does not name it yet.
INPUTS = [
    ("profile", "p_A01.tif", None),
    ("profile", "map.csv", None),
    ("profile", "classifier.json", "--classifier"),
    ("analyze", "profiles.csv", None),
    ("analyze", "profiles.parquet", None),
    ("analyze", "map.csv", "--plate-map"),
    ("train", "objects.csv", None),
    ("metrics", "nuclei.csv", None),
    ("stack", "stack.tif", None),
    ("rank", "metrics.csv", None),
    ("rank", "metrics.csv.nodes.parquet", "--nodes-file"),
]
HUGE = str(10**12)
NO_COUNT, NO_SIZE = ("0", "-1", HUGE), ("0", "-1", "nan", "inf")
OPTIONS = {
    "profile": {
        **dict.fromkeys(("--ball-radius", "--threads", "--nuclei-channel", "--colony-channel"), NO_COUNT),
        "--min-colony-area": ("-1",),
        "--nucleus-sigma": ("-1", "nan", HUGE),
        "--pixel-size": (*NO_SIZE, "1e300"),
        "--pattern": ("{", "{plate}"),
        **dict.fromkeys(("--masks", "--nuclei-masks"), ("absent", "map.csv")),
        **dict.fromkeys(("--objects", "--save-masks", "--overlays"), ("map.csv", "map.csv/below.csv", "out.csv")),
    },
    "analyze": {
        "--alpha": NO_SIZE,
        **dict.fromkeys(("--components", "--max-features", "--threads"), NO_COUNT),
        "--repeats": NO_COUNT[1:],
        "--seed": ("-1", "nan"),
        **dict.fromkeys(("--control", "--readout", "--positive-control", "--label", "--feature", "--well"), ("zz",)),
    },
    "train": {"--seed": ("-1", "nan"), "--label": ("zz", "solidity"), "--feature": ("zz", "label")},
    "plate": dict.fromkeys(("--wells", "--size", "--slices", "--threads"), NO_COUNT) | {"--controls": NO_COUNT[1:]},
    "metrics": {
        **dict.fromkeys(("--distance", "--voxel-size"), NO_SIZE),
        "--max-memory": ("0", "-1", "nan"),
        "--threads": NO_COUNT,
        "--edges": ("nuclei.csv", "out.csv", "map.csv/below.csv"),
        **dict.fromkeys(("--by", "--x", "--pattern"), ("zz",)),
    },
    "stack": {"--nuclei-channel": NO_COUNT, "--min-voxels": NO_COUNT[:2], "--voxel-size": (*NO_SIZE, "1e308")},
    "rank": {"--alpha": NO_SIZE, "--distance": NO_SIZE, "--top": NO_COUNT[:2], "--time": ("zz", "line")},
    "cultures": dict.fromkeys(("--lines", "--cultures", "--cells", "--dimensions"), NO_COUNT)
    | {"--times": ("nan", "1,1", "")},
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    tifffile.imwrite(folder / "stack.tif", noisy_stack(), imagej=True, metadata={"axes": "ZYX"})
    shutil.copy(folder / "stack.tif", folder / "p_A01.tif")
    Image.new("L", (9, 9)).save(folder / "picture.png")
    (folder / "map.csv").write_text("well,compound\nA01,DMSO\n")
    profiles = synthetic_screen(features=4)
    profiles.to_csv(folder / "profiles.csv", index=False)
    profiles.to_parquet(folder / "profiles.parquet")
    objects = pd.DataFrame({"solidity": np.linspace(0.2, 1, 40), "label": np.repeat(["branched", "spherical"], 20)})
    objects.to_csv(folder / "objects.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run(["screen", "train", "objects.csv", "--feature", "solidity"]) == 0
        assert run(["cellgraph", "simulate", "--times", "1,2", "--cells", "30", "-o", "nuclei.csv"]) == 0
        assert run(["cellgraph", "metrics", "nuclei.csv", "-o", "metrics.csv"]) == 0
    return folder


@pytest.fixture
def here(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def refused(cli, here):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in here.rglob("*")}

    def check(*arguments):
        before = contents()
        outcome = cli(*arguments)
        assert outcome.status in (1, 2), outcome
        assert len(re.findall(r"(?im)^\W*error\b", outcome.stderr)) == 1, outcome.stderr
        assert contents() == before

    return check


@pytest.mark.parametrize("command", COMMANDS)
def test_the_unspoilt_command_works(cli, here, command):
    outcome = cli(*COMMANDS[command].split())
    assert outcome.status == 0, outcome.stderr


@pytest.mark.parametrize("fault", ["empty", "header", "truncated", "random", "png", "other", "folder", "missing"])
@pytest.mark.parametrize(("command", "name", "option"), INPUTS)
def test_bad_file(refused, here, command, name, option, fault):
    path = here / name
    good, is_text = path.read_bytes(), path.suffix == ".csv"
    header = good.index(b"\n") + 1 if is_text else 8
    spoilt = {
        "empty": b"",
        "header": good[:header],
        "truncated": good[: header + 2 if is_text else len(good) // 2],
        "random": np.random.default_rng(0).bytes(3000),
        # An image is read by its content, so a whole PNG named .tif is good input.
        "png": (here / "picture.png").read_bytes()[: 40 if path.suffix == ".tif" else None],
        "other": (here / ("profiles.parquet" if is_text else "objects.csv")).read_bytes(),
    }
    path.unlink()
    if fault == "folder":
        path.mkdir()
    elif fault in spoilt:
        path.write_bytes(spoilt[fault])
    line = COMMANDS[command] if option else COMMANDS[command].replace(f"{path.stem}.csv", name)
    refused(*line.split(), *((option, name) if option else ()))


@pytest.mark.parametrize("fault", ["below a file", "the other kind", "the input"])
@pytest.mark.parametrize("command", COMMANDS)
def test_bad_output(refused, here, command, fault):
    *line, output = COMMANDS[command].split()
    if fault == "below a file":
        output = f"map.csv/{output}"
    elif fault == "the input" and not line[2].startswith("-"):
        output = line[2]
    elif "." in output:
        (here / output).mkdir()
    else:
        (here / output).write_text("mine")
    refused(*line, output)


@pytest.mark.parametrize(
    ("command", "option", "value"),
    [
        (command, option, value)
        for command in OPTIONS
        for option, values in OPTIONS[command].items()
        for value in values
    ],
)
def test_absurd_option(refused, command, option, value):
    refused(*COMMANDS[command].split(), f"{option}={value}")
