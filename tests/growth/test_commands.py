"""The four commands, from files to files."""

import json
import subprocess
import sys
from datetime import date, timedelta
from itertools import product

import arviz
import numpy as np
import openpyxl
import pandas as pd
import pytest
import roifile

from invasion_core import growth

QUICK = ("--replicates", 99, "--draws", 400)


@pytest.fixture
def study(cli, tmp_path):
    path = tmp_path / "study.csv"
    assert cli("growth", "simulate", "-o", path, "--glands", 2, "--cage-size", 2, "--missing", 0.05).status == 0
    return path


def test_fit_writes_tables_a_report_and_draws_for_arviz(cli, study, tmp_path):
    hostile = "<b>$\\frac$ \u00b5/x"
    frame = pd.read_csv(study).replace("Drug", hostile)
    frame.to_csv(study, index=False)
    out = tmp_path / "out"
    done = cli("growth", "fit", study, "--control", "control", "-o", out, "--prior-level", "7,2", *QUICK)
    assert done.status == 0 and "The replicates are 4 + 4 levels of 'cage'" in done.stdout
    expected = growth.fit(frame, control="Control", priors=growth.Priors(level=(7, 2)), replicates=99, draws=400)
    tests = pd.read_csv(out / "tests.csv")
    assert list(tests)[:4] == ["comparison", "chi2", "df", "p_value"]
    assert tests["comparison"].tolist() == ["overall", f"{hostile} vs Control"]
    np.testing.assert_allclose(tests["chi2"], expected.tests["chi2"])
    assert {path.stem for path in out.glob("*.csv")} == set(expected.tables())
    assert json.loads((out / "parameters.json").read_text())["parameters"]["priors"]["level"] == [7, 2]
    page = (out / "report.html").read_text()
    assert page.count("<img") == 5 and "<b>" not in page

    data = arviz.from_netcdf(out / "draws.nc")
    assert set(data.groups()) == {"posterior", "posterior_predictive", "observed_data", "constant_data"}
    theirs, ours = arviz.summary(data, round_to="none"), pd.read_csv(out / "diagnostics.csv", index_col=0)
    for column in ("mean", "sd", "r_hat"):
        np.testing.assert_allclose(theirs.loc[ours.index, column], ours[column], rtol=1e-6)
    assert data.posterior_predictive["log10_y"].shape == (4, 100, len(expected.curves.time))


def test_a_fit_never_loads_pandas():
    code = (
        "import sys, invasion_core as ic; ic.growth.fit(ic.growth.simulate(), control='Drug', replicates=99, draws=100)"
    )
    subprocess.run([sys.executable, "-c", f"{code}; assert 'pandas' not in sys.modules"], check=True)


def test_explore_and_randomize_write_their_folders(cli, study, tmp_path):
    assert cli("growth", "explore", study, "-o", tmp_path / "e").status == 0
    assert (tmp_path / "e" / "report.html").read_text().count("<img") == 4
    assert list(pd.read_csv(tmp_path / "e" / "flags.csv"))[:3] == ["id", "treatment", "flag"]
    assert cli("growth", "randomize", study, "--groups", 2, "--block", "cage", "-o", tmp_path / "r").status == 0
    sheet = pd.read_csv(tmp_path / "r" / "assignment.csv")
    assert len(sheet) == 16 and (sheet.groupby("cage")["group"].nunique() == 2).all()
    trace = pd.read_csv(tmp_path / "r" / "trace.csv")
    assert list(trace) == ["step", "growth_rate", "level", "growth_rate_sd", "level_sd", "total"]
    assert trace["total"].iloc[-1] == pytest.approx(trace["total"].min())


def test_the_sheet_alone_keeps_ids_as_typed(cli, tmp_path, recorded):
    frame = growth.simulate(wide=True).to_pandas()
    frame.assign(id=[f"{number:03}" for number in range(16)]).to_csv(tmp_path / "in.csv", index=False)
    out = tmp_path / "sheet.parquet"
    assert cli("growth", "randomize", tmp_path / "in.csv", "--names", "x,y", "--seed", 5, "-o", out).status == 0
    sheet = pd.read_parquet(out)
    assert sheet["id"][7] == "007" and set(sheet["group"]) == {"x", "y"}
    assert recorded(out)["parameters"]["seed"] == 5


@pytest.mark.parametrize("heading", [lambda day: day, lambda day: date(2024, 3, 1) + timedelta(day)])
def test_a_wide_workbook_gives_the_long_tables_result(cli, tmp_path, heading):
    options = {"times": (0, 3, 7, 10), "missing": 0.1}
    growth.simulate(**options).to_pandas().to_csv(tmp_path / "long.csv", index=False)
    book = openpyxl.Workbook()
    book.active.append(["Calliper volumes"])
    book.active.append(["Mouse", "Group", *map(heading, options["times"])])
    for row in growth.simulate(wide=True, **options).to_pylist():
        book.active.append(list(row.values()))
    book.save(tmp_path / "wide.xlsx")
    long, wide = (
        cli("growth", "fit", tmp_path / name, "--control", "Drug", *QUICK) for name in ("long.csv", "wide.xlsx")
    )
    assert wide.status == 0 and wide.stdout.split("\n\n")[1:3] == long.stdout.split("\n\n")[1:3]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_batch_scores_feed_a_fit(cli, tmp_path, suffix):
    rng, angle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 12, endpoint=False)
    for tumor, (arm, rate), organoid, day in product("ABC", [("DMSO", 0.1), ("drug", 0.05)], range(4), range(4)):
        radius = 10 ** (1 + rate * day + rng.normal(0, 0.005))
        points = 100 + radius * np.column_stack([np.cos(angle), np.sin(angle) * rng.normal(1.5, 0.02)])
        roi = roifile.ImagejRoi.frompoints(points[: 2 if (tumor, arm, organoid, day) == ("A", "DMSO", 1, 2) else 12])
        roi.tofile(tmp_path / f"{tumor}_{arm}_Day{day}_{organoid}.roi")
    scores, pattern = tmp_path / f"scores.{suffix}", "{tumor}_{condition}_Day{day}_{organoid}"
    assert cli("batch", tmp_path / "*.roi", "--pattern", pattern, "-o", scores).status == 0
    done = cli("growth", "fit", scores, "--control", "DMSO", "--value", "area", *QUICK)
    assert done.status == 0 and "units in responses in cages" in done.stdout
    assert ["DMSO", "12", "12", "47", "0", "0", "1", "0"] in [line.split() for line in done.stdout.splitlines()]
    rate = next(
        line.split()[1] for line in done.stdout.split("Growth rates of")[1].splitlines() if line.startswith("DMSO")
    )
    assert float(rate) == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("fit", "--control", "Vehicle"), 1, "study.csv: no arm is called 'Vehicle'"),
        (("fit", "--control", "Drug", "--prior-level", "7"), 2, "a mean and an SD"),
        (("fit", "--control", "Drug", "--confidence", "95"), 2, "--confidence must be"),
        (("fit", "--control", "Drug", "--replicates", "5"), 2, "replicates must be"),
        (("randomize", "--groups", "3", "--names", "a,b"), 2, "a name for each group"),
        (("randomize", "--groups", "2", "--block", "sex"), 1, "no column 'sex'"),
        (("explore", "--floor", "0"), 2, "--floor must be"),
    ],
)
def test_failures_write_nothing(cli, study, tmp_path, arguments, status, message):
    done = cli("growth", arguments[0], study, *arguments[1:], "-o", tmp_path / "out")
    assert (done.status, done.stdout) == (status, "") and message in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named_and_the_input_is_safe(cli, study, tmp_path, monkeypatch):
    before = study.read_bytes()
    assert cli("growth", "randomize", study, "--groups", 2, "-o", study).status == 2
    assert study.read_bytes() == before
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    assert "'growth' extra" in cli("growth", "fit", study, "--control", "Drug", "-o", tmp_path / "out").stderr


def test_the_remedy_in_a_message_works_as_printed(cli, tmp_path):
    frame = growth.simulate(animals=2).to_pandas()
    ids = frame["id"].map({"m1": "1.1", "m2": "1.10", "m3": "1.1", "m4": "1.10"})
    frame.assign(id=ids).to_csv(tmp_path / "again.csv", index=False)
    assert "add --id treatment,id." in cli("growth", "explore", tmp_path / "again.csv").stderr
    done = cli("growth", "explore", tmp_path / "again.csv", "--id", "treatment,id")
    assert done.stdout.splitlines()[1].split()[:4] == ["Control", "2", "2", "18"]
    frame.assign(cage=frame["time"] > 0).to_csv(tmp_path / "moved.csv", index=False)
    assert "add --ignore-cages" in cli("growth", "explore", tmp_path / "moved.csv").stderr
    assert cli("growth", "explore", tmp_path / "moved.csv", "--ignore-cages").status == 0
