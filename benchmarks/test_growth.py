import numpy as np
import pandas as pd
import pytest

import invasion_core as ic
from benchmarks.peers import growth as peers
from benchmarks.peers.growth import RATES, TREATED, UNTREATED
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, ladder
from invasion_core.io.writer import write_table


def twin(animals=84, times=TREATED, **options):
    """Like the P11 xenografts of Ortmann et al.: 84 animals in 6 arms, with their rates and SDs."""
    spreads = {"level": 2.2, "level_sd": 0.14, "rate_sd": 0.008, "noise_sd": 0.14}
    return ic.growth.simulate(RATES, animals=animals // 6, times=times, seed=1, **spreads | options)


def statsmodels(name, study, fits=1, share=1, **target):
    """One fit, which stands for so many."""
    arrays = peers.mixed_lm_arrays(study.to_pandas())
    return Peer(name, lambda: peers.statsmodels_fit(arrays).llf, share=share / fits, **target)


@ladder("ic.growth.simulate", "animals", 84, 60_000)
def test_simulate(race, n):
    ours, theirs = race(lambda: twin(n), Peer("NumPy and pandas", lambda: peers.simulate(n)))
    assert ours.shape == theirs.shape


@ladder("ic.growth.prepare", "animals", 84, 24_000)
def test_prepare(race, n):
    study = twin(n)
    frame = study.to_pandas()
    ours, theirs = race(lambda: ic.growth.prepare(study), Peer("pandas", lambda: peers.prepare(frame)))
    np.testing.assert_array_equal(np.sort(ours.value), np.sort(theirs["y"]))


@ladder("ic.growth.explore", "animals", 84, 6000)
def test_explore(race, n):
    study = twin(n, drops=3)
    frame = study.to_pandas()
    ours, (flagged, means) = race(lambda: ic.growth.explore(study), Peer("pandas", lambda: peers.explore(frame)))
    assert 3 <= ours.flags["flag"].to_pylist().count("single_point_drop") <= flagged["drop"].sum()
    np.testing.assert_allclose(ours.arm_curves["se_log10"], means["log", "sem"])


@ladder("ic.growth.mixed_model", "animals", 84, 6000)
def test_mixed_model(race, n):
    study, some = twin(n), min(n, 240)
    _, theirs = race(
        lambda: ic.growth.mixed_model(study, control="A", reml=False),
        statsmodels("statsmodels", twin(some), share=some / n),
    )
    assert theirs - 1e-6 <= ic.growth.mixed_model(twin(some), control="A", reml=False).log_likelihood < theirs + 0.05


def race_bootstrap(race, replicates, missing, target, **naming):
    study = twin(missing=missing)
    _, theirs = race(
        lambda: ic.growth.rate_test(study, replicates=replicates, threads=1),
        statsmodels("a statsmodels fit each", study, replicates, speedup=target),
        **naming,
    )
    assert theirs - 1e-6 <= ic.growth.mixed_model(study, control="A", reml=False).log_likelihood < theirs + 0.01


@ladder("ic.growth.rate_test", "replicates, 1 thread", 200, 2000)
def test_rate_test(race, n):
    race_bootstrap(race, n, 0, 150 if n == 2000 else None)


def test_rate_test_with_missing_readings(race, size):
    """Missing readings keep animals from being pooled, which is our slowest case."""
    race_bootstrap(race, size(2000, 99), 0.2, 150, case="`ic.growth.rate_test`, 2,000 replicates, 20% missing")


@ladder("ic.growth.sample_posterior", "animals", 84, 2400)
def test_sample_posterior(race, size, n):
    study, draws, some = twin(n), size(8000, 400), 400
    frame = study.to_pandas()
    ours, theirs = race(
        lambda: ic.growth.sample_posterior(study, control="A", draws=draws),
        Peer("NumPy Gibbs sampler", lambda: peers.gibbs_rates(frame, some), share=some / draws),
    )
    np.testing.assert_allclose(ours.flat("rate").mean(axis=0), theirs.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_effective_draws(race, missing):
    study = twin(missing=missing)
    posterior, _ = race(
        lambda: ic.growth.sample_posterior(study, control="A", threads=1),
        statsmodels("10 statsmodels fits", study, 10, speedup=1),
        case=f"`ic.growth.sample_posterior`, over 4,000 effective draws, 84 animals, {missing:.0%} missing, 1 thread",
    )
    summary = posterior.summary().to_pydict()
    assert min(summary["ess_bulk"] + summary["ess_tail"]) > 4000 and max(summary["r_hat"]) < 1.01


@ladder("ic.growth.fit", "animals", 84, 1200)
def test_fit(race, size, n):
    study, some = twin(n), min(n, 240)
    ours, _ = race(
        lambda: ic.growth.fit(study, control="A", replicates=size(None, 99), draws=size(8000, 100)),
        statsmodels("statsmodels, overall test", twin(some), 2 * 2000, some / n),
    )
    np.testing.assert_allclose(ours.rates["growth_rate"], list(RATES.values()), atol=0.01)


@ladder("ic.growth.randomize", "animals", 12, 84)
def test_randomize(race, n):
    study, groups = twin(n, UNTREATED), min(n // 4, 6)
    frame = study.to_pandas()
    ours, (theirs, _) = race(
        lambda: ic.growth.randomize(study, groups),
        Peer("10,000 random splits", lambda: peers.best_random_split(frame, groups)),
    )
    assert ours.imbalance <= (theirs + 1e-9 if n == 12 else theirs / 10)


def race_command(race, folder, study, line, name, output="", floor=False):
    """Returns our output and the script's."""
    command, *options = line.split()
    write_table(study, path := folder / "study.csv")
    (folder / "theirs").mkdir()
    ours, theirs = folder / "ours" / output, folder / "theirs" / output
    race(
        lambda: run_command("growth", command, path, *options, "-o", ours),
        Peer(name, lambda: run_peer("growth.py", command, path, theirs), floor=floor),
    )
    return ours, theirs


@ladder("growth explore", "animals", 84, 2400, quick=12)
def test_explore_command(race, tmp_path, n):
    folders = race_command(race, tmp_path, twin(n), "explore", "pandas and matplotlib")
    assert len({len(pd.read_csv(folder / "unit_curves.csv")) for folder in folders}) == 1


@ladder("growth fit", "animals", 24, 84)
def test_fit_command(race, size, tmp_path, n):
    line = "fit --control A" + size("", " --replicates 99 --draws 400 --pairs control")
    folders = race_command(race, tmp_path, twin(n), line, "statsmodels, 2 fits and 1 figure only", floor=True)
    ours, theirs = (pd.read_csv(folder / "tests.csv")["chi2"][0] for folder in folders)
    assert ours == pytest.approx(theirs, rel=0.05)


@ladder("growth randomize", "animals", 24, 240)
def test_randomize_command(race, tmp_path, n):
    sheets = race_command(race, tmp_path, twin(n, UNTREATED), "randomize --groups 6", "10,000 random splits", "a.csv")
    assert [pd.read_csv(sheet)["group"].value_counts().tolist() for sheet in sheets] == [[n // 6] * 6] * 2


@ladder("growth simulate", "animals", 84, 12_000)
def test_simulate_command(race, tmp_path, n):
    ours, theirs, times = tmp_path / "ours.csv", tmp_path / "theirs.csv", ",".join(map(str, TREATED))
    race(
        lambda: run_command("growth", "simulate", "--animals", n // 2, "--times", times, "-o", ours),
        Peer("NumPy and pandas", lambda: run_peer("growth.py", "simulate", n, theirs)),
    )
    assert pd.read_csv(ours).shape == pd.read_csv(theirs).shape
