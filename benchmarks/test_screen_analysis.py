import numpy as np
import pandas as pd

import invasion_core as ic
from benchmarks.peers import screen_analysis as peers
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, ladder
from invasion_core.screen.analysis.dose_response import fit_curves
from invasion_core.values.wells import well_name

PEER = "pandas, scikit-learn (one test of three)"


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


@ladder("ic.screen.normalize", "wells of 600 features", 384, 10_000)
def test_normalize(race, size, n):
    table = screen(n, size(600, 30))
    part = table[:3840] if n > 10_000 else table
    ours, theirs, (_, plain) = race(
        lambda: ic.screen.normalize(table),
        Peer(
            "pycytominer",
            lambda: peers.pycytominer_normalize(part),
            speedup=5 if n == 10_000 else None,
            share=len(part) / n,
        ),
        Peer("pandas", lambda: peers.plain_normalize(table)),
    )
    # The centres are the same, and the scales are not, so within a plate the scores differ by a factor.
    for index, name in enumerate(ours.features[:20]):
        mine = ours.table[name].to_numpy()[:384]
        for other in (theirs[name].to_numpy()[:384], plain[:384, index]):
            np.testing.assert_allclose(mine / mine.std(), other / other.std(), atol=1e-9)


@ladder("ic.screen.analyze", "wells, with `repeats=0`", 384, 3000)
def test_hits_and_neighbors(race, size, n):
    table = screen(n, size(600, 30))
    ours, (_, theirs) = race(
        lambda: ic.screen.analyze(table, repeats=0), Peer(PEER, lambda: peers.plain_analysis(table))
    )
    hits = ours.hits.to_pandas()
    assert_planted_hits(hits, theirs)
    strong = hits.moa.notna() & (hits.concentration > 1)
    assert (ours.neighbors.table.to_pandas().predicted_moa == theirs.predicted_moa)[strong].all()


@ladder("ic.screen.analyze", "dose-response curves alone", 30, 1000)
def test_dose_response(race, n):
    rng = np.random.default_rng(1)
    x = np.tile(np.r_[-np.inf, np.linspace(-4, 4, 8)], (n, 1))
    y = 1 / (1 + np.exp(x - rng.uniform(-1, 1, (n, 1)))) + rng.normal(0, 0.02, x.shape)
    weights, few = np.tile([24.0] + [3.0] * 8, (n, 1)), min(n, 500)
    ours, theirs = race(
        lambda: fit_curves(x, y, weights),
        Peer("SciPy", lambda: peers.scipy_ec50s(x[:few], y[:few], weights[:few]), share=few / n),
    )
    np.testing.assert_allclose(np.exp(ours.parameters[:few, 2]), theirs, rtol=1e-3)


def race_command(race, table, folder, *options, name=PEER, floor=False):
    table.to_parquet(profiles := folder / "profiles.parquet")
    ours, _ = race(
        lambda: run_command("screen", "analyze", profiles, "-o", folder / "ours", *options),
        Peer(name, lambda: run_peer("screen_analysis.py", profiles, folder), floor=floor),
    )
    assert_planted_hits(pd.read_csv(folder / "ours" / "hits.csv"), pd.read_csv(folder / "hits.csv"))
    return ours


@ladder("screen analyze", "wells, with `--repeats 0 --no-report`", 384, 3000)
def test_command_for_tables(race, size, n, tmp_path):
    race_command(race, screen(n, size(600, 30)), tmp_path, "--repeats", 0, "--no-report")


@ladder("screen analyze", "wells", 384, 1000)
def test_whole_command(race, size, n, tmp_path):
    ours = race_command(
        race, screen(n, size(600, 30)), tmp_path, name="hits alone, no classifiers or report", floor=True
    )
    assert "Error in predicting moa" in ours.stdout
