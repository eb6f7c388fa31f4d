"""A program that follows the released manual keeps working, and what users stored with the release opens whole."""

import importlib
import inspect
import json
import os
import pkgutil
import re
import shutil
import subprocess
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from invasion_core.io.tables import read_table
from tests.manual import examples, run_examples
from tests.systems import not_on_windows

ROOT = Path(__file__).parents[1]
RELEASE = "0397e29"


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True, encoding="utf-8").stdout


def released_manual():
    """Each page's text by its path, or nothing without the history."""
    try:
        paths = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs").splitlines()
    except (OSError, subprocess.CalledProcessError):
        return {}
    # The architecture describes the source to contributors, and offers users nothing.
    pages = [path for path in paths if path.endswith(".md") and path != "docs/architecture.md"]
    return {page: git("show", f"{RELEASE}:{page}") for page in pages}


MANUAL = released_manual()
needs_history = pytest.mark.skipif(not MANUAL, reason=f"this checkout's git history lacks commit {RELEASE}")


@needs_history
@pytest.mark.parametrize("page", [page for page, text in MANUAL.items() if examples(text)])
def test_released_examples_run(page, cli, fixtures, tmp_path):
    today = ROOT / page
    if today.exists() and examples(today.read_text(encoding="utf-8")) == examples(MANUAL[page]):
        pytest.skip("today's page has the same examples, which test_docs.py runs")
    run_examples(page, MANUAL[page], cli, fixtures, tmp_path)


def attribute_of_ic(dotted):
    return reduce(getattr, dotted.split(".")[1:], ic)


@needs_history
def test_released_import_paths_resolve():
    text = "\n".join(MANUAL.values())
    imports = re.findall(r"^from (invasion_core\S*) import (.+)$", text, re.MULTILINE)
    paths = re.findall(r"\binvasion_core(?:\.\w+)+", text)
    attributes = re.findall(r"\bic(?:\.\w+)+", text)
    assert imports and paths and attributes
    for module, names in imports:
        for name in names.split(", "):
            getattr(importlib.import_module(module), name)
    for path in paths:
        pkgutil.resolve_name(path)
    for attribute in attributes:
        attribute_of_ic(attribute)


@needs_history
def test_released_api_keeps_its_names_and_arguments():
    checked = set()
    for section in MANUAL["docs/api.md"].split("\n## `")[1:]:
        package = section.partition("`")[0]
        for name, listed in re.findall(r"^\| `(\w+)(?:\((.*?)\))?` \|", section, re.MULTILINE):
            found = attribute_of_ic(f"{package}.{name}")
            if arguments := re.findall(r"\w+", listed):
                assert list(inspect.signature(found).parameters)[: len(arguments)] == arguments, f"{package}.{name}"
            checked.add((package, name))
    assert len(checked) == MANUAL["docs/api.md"].count("\n| `")


@pytest.fixture
def stored(real_data, tmp_path, monkeypatch):
    """A copy of the release's files, as the working folder."""
    folder = shutil.copytree(real_data.parent / "released" / RELEASE, tmp_path / RELEASE, copy_function=shutil.copyfile)
    for path in folder, *folder.rglob("*/"):
        path.chmod(0o755)
    monkeypatch.chdir(folder)
    return folder


def as_written(path):
    """By PyArrow alone."""
    return pq.ParquetFile(path).read()


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_same_values(found, expected):
    """In every column of `expected`. Later versions may add columns."""
    pd.testing.assert_frame_equal(
        found.to_pandas()[expected.column_names], expected.to_pandas(), check_exact=False, rtol=1e-9, atol=0
    )


@pytest.mark.realdata
def test_every_stored_table_reads_whole(stored):
    parquet, text = sorted(stored.rglob("*.parquet")), sorted(stored.rglob("*.csv"))
    assert (len(parquet), len(text)) == (6, 5)
    for path in parquet:
        # A folder named `plate=A` adds a column.
        written = as_written(path)
        assert read_table(path).select(written.column_names).to_pydict() == written.to_pydict(), path
    for path in text:
        assert read_table(path).to_pydict() == pyarrow.csv.read_csv(path).to_pydict(), path


@pytest.mark.realdata
@pytest.mark.parametrize(("path", "rows"), [("contours.parquet", 40), ("campaign/plate=A/contours.parquet", 100)])
def test_stored_outlines_keep_their_vertices_and_labels(stored, path, rows):
    contours, written = ic.read_contours(path), as_written(path)
    assert len(contours) == rows
    assert [outline[:, 0].tolist() for outline in contours] == written["x"].to_pylist()
    assert [outline[:, 1].tolist() for outline in contours] == written["y"].to_pylist()
    assert_same_values(contours.attributes, written.drop_columns(["x", "y"]))


@pytest.mark.realdata
def test_stored_outlines_give_the_stored_scores(stored, cli):
    assert cli("batch", "contours.parquet", "-o", "again.parquet").status == 0
    assert_same_values(as_written("again.parquet"), as_written("scores.parquet"))


@pytest.mark.realdata
@pytest.mark.parametrize("path", ["scores.parquet", "data_set"])
def test_stored_scores_are_analysed_whole(stored, cli, path):
    assert cli("variance", path, "-o", "variance.csv").status == 0
    logs = np.log10(pd.read_parquet(path)["spectral_power"])
    assert pd.read_csv("variance.csv")["var_total"][0] == pytest.approx(logs.var(), rel=1e-9)


def restore_times_of_change(data_set):
    """Copying lost the inputs' times, by which a rerun knows them. The parts recorded them."""
    for part in data_set.rglob("*.parquet"):
        for path, _, stamp, *_ in json.loads(pq.read_schema(part).metadata[b"invasion_core"])["parameters"]["inputs"]:
            changed = int(re.match(r"\d+-(\d+):", stamp)[1])
            os.utime(data_set / path, ns=(changed, changed))


@pytest.mark.realdata
@not_on_windows("scores the inputs of a data set from Linux again, as the next test checks")
def test_the_stored_data_set_resumes(stored, cli):
    restore_times_of_change(stored / "data_set")
    before = contents("data_set")
    assert cli("simulate", "-n", 30, "-o", "campaign/plate=C/contours.parquet").status == 0
    summary = ic.batch("campaign", "data_set/")
    assert (summary.n_earlier, summary.n_outlines) == (200, 30)
    assert before.items() <= contents("data_set").items()
    assert pd.read_parquet("data_set")["plate"].value_counts().to_dict() == {"A": 100, "B": 100, "C": 30}


@pytest.mark.realdata
def test_the_stored_data_set_has_each_row_once_after_its_inputs_are_copied(stored):
    before = pq.read_table("data_set")
    assert ic.batch("campaign", "data_set/").n_outlines == 200
    after = pq.read_table("data_set")
    assert_same_values(after, before.drop_columns("source"))
    assert list(map(Path, after["source"].to_pylist())) == list(map(Path, before["source"].to_pylist()))


@pytest.mark.realdata
def test_the_stored_classifier_predicts_by_its_weights(stored, cli):
    assert cli("screen", "simulate", "-o", "plate", "--wells", 1, "--controls", 1, "--size", 96).status == 0
    options = "--plate-map", "plate/plate_map.csv", "--classifier", "classifier.json", "--objects", "objects.csv"
    assert cli("screen", "profile", "plate/images", *options, "-o", "profiles.csv").status == 0
    objects, model = pd.read_csv("objects.csv"), json.loads(Path("classifier.json").read_text())
    odds = model["intercept"] + sum(weight * np.arcsinh(objects[name]) for name, weight in model["weights"].items())
    assert objects["subpopulation"].tolist() == np.where(odds > 0, "branched", "spherical").tolist()
    assert objects["subpopulation"].nunique() == 2


@pytest.mark.realdata
def test_trees_grow_in_the_stored_folder_of_unmix(stored, cli):
    before = contents("unmixed")
    inputs = "unmixed/fractions.csv", "unmixed/profiles.csv", "samples.csv"
    assert cli("deconvolve", "tree", *inputs, "-o", "unmixed").status == 0
    assert before.items() <= contents("unmixed").items()
    assert len(pd.read_csv("unmixed/patients.csv")) == 6
    # A tree of three leaves is half as long as their triangle, and one of two is their distance.
    c1, c2, c3 = np.log2(pd.read_csv("unmixed/profiles.csv", index_col=0).to_numpy().T + 1)
    sides = np.linalg.norm([c1 - c2, c2 - c3, c1 - c3], axis=1)
    lengths = pd.read_csv("unmixed/edges.csv").groupby("tree")["length"].sum()
    np.testing.assert_allclose(lengths, [sides.sum() / 2, sides[2]], rtol=1e-9)
