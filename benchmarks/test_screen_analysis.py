import numpy as np
import pandas as pd
import pytest

import invasion_core as ic
from benchmarks.peers import screen_analysis as peers
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer
from invasion_core.screen.analysis.dose_response import fit_curves
from invasion_core.wells import well_name


def screen(wells, features):
    """384-well plates in threes, with 24 controls and 60 compounds at six doses. One compound in ten is active."""
    rng = np.random.default_rng(0)
    plate, position = np.divmod(np.arange(wells), 384)
    number, step = np.divmod(position - 24, 6)
    number, treated = number + plate // 3 * 60, position >= 24
    active, moa = treated & (number % 10 == 0), number // 10 % 3
    values = rng.normal(size=(wells, 20)) @ rng.normal(0, 0.4, (20, features)) + rng.normal(size=(wells, features))
    values += (2 * active * step)[:, None] * rng.normal(size=(3, features))[moa] + plate[:, None] % 5
    metadata = {
        "plate": [f"P{number:03d}" for number in plate],
        "well": [well_name(*divmod(number, 24)) for number in position],
        "compound": np.where(treated, np.char.mod("c%05d", number), "DMSO"),
        "concentration": treated * 0.03 * 3.0**step,
        "moa": np.where(active, np.char.mod("moa%d", moa), None),
    }
    names = [f"Cells_Texture_{number}" for number in range(features)]
    return pd.concat([pd.DataFrame(metadata), pd.DataFrame(values, columns=names)], axis=1)


def assert_planted_hits(ours, theirs):
    strong = ours.moa.notna() & (ours.concentration > 1)
    assert ours.active[strong].all()
    assert theirs.active[strong].all()
    # Against the truth, since the peer's plain test calls a fifth of inactive treatments once there are many plates.
    assert ours.moa[ours.active].isna().mean() < 0.15


@pytest.mark.parametrize(("wells", "target"), [(384, None), (10_000, 5), (100_000, None)])
def test_normalize(race, size, wells, target):
    table = screen(size(wells, 384), size(600, 30))
    part = table[:10_000]
    ours, theirs = race(
        f"`normalize`, {wells:,} wells of 600 features",
        lambda: ic.screen.normalize(table),
        Peer("pycytominer", lambda: peers.pycytominer_normalize(part), speedup=target, share=len(part) / len(table)),
        rounds=3,
    )
    # The centres are the same. Our scale is pooled over plates, so within a plate the two differ by a factor.
    for name in ours.features[:20]:
        mine, other = ours.table[name].to_numpy()[:384], theirs[name].to_numpy()[:384]
        np.testing.assert_allclose(mine / mine.std(), other / other.std(), atol=1e-9)


@pytest.mark.parametrize("wells", [384, 3000, 30_000])
def test_hits_and_neighbors(race, size, wells):
    table = screen(size(wells, 384), size(600, 30))
    ours, (_, theirs) = race(
        f"`analyze` without classifiers, {wells:,} wells",
        lambda: ic.screen.analyze(table, repeats=0),
        Peer("pandas and scikit-learn, for one test and no trajectories", lambda: peers.plain_analysis(table)),
        rounds=2,
    )
    hits = ours.hits.to_pandas()
    assert_planted_hits(hits, theirs)
    strong = hits.moa.notna() & (hits.concentration > 1)
    assert (ours.neighbors.table.to_pandas().predicted_moa == theirs.predicted_moa)[strong].all()


@pytest.mark.parametrize("compounds", [30, 1000, 10_000])
def test_dose_response(race, size, compounds):
    rng, count = np.random.default_rng(1), size(compounds, 10)
    x = np.tile(np.r_[-np.inf, np.linspace(-4, 4, 8)], (count, 1))
    y = 1 / (1 + np.exp(x - rng.uniform(-1, 1, (count, 1)))) + rng.normal(0, 0.02, x.shape)
    weights, few = np.tile([24.0] + [3.0] * 8, (count, 1)), min(count, 500)
    ours, theirs = race(
        f"Dose-response curves of {compounds:,} compounds",
        lambda: fit_curves(x, y, weights),
        Peer("SciPy's `curve_fit`", lambda: peers.scipy_ec50s(x[:few], y[:few], weights[:few]), share=few / count),
        rounds=3,
    )
    np.testing.assert_allclose(np.exp(ours.parameters[:few, 2]), theirs, rtol=1e-3)


@pytest.fixture
def profiles(size, tmp_path):
    screen(size(10_000, 384), size(600, 30)).to_parquet(tmp_path / "profiles.parquet")
    return tmp_path / "profiles.parquet"


def test_command_for_tables(race, profiles, tmp_path):
    race(
        "`screen analyze --repeats 0 --no-report`, 10,000 wells",
        lambda: run_command("screen", "analyze", profiles, "-o", tmp_path / "ours", "--repeats", 0, "--no-report"),
        Peer("a pandas and scikit-learn script", lambda: run_peer("screen_analysis.py", profiles, tmp_path)),
        rounds=2,
    )
    assert_planted_hits(pd.read_csv(tmp_path / "ours" / "hits.csv"), pd.read_csv(tmp_path / "hits.csv"))


def test_whole_command(race, size, profiles, tmp_path):
    (finished,) = race(
        "`screen analyze` with classifiers and report, 10,000 wells",
        lambda: run_command("screen", "analyze", profiles, "-o", tmp_path / "ours", "--repeats", size(3, 1)),
        rounds=1,
    )
    assert "Error in predicting moa" in finished.stdout
