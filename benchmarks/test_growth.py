from functools import partial

import numpy as np
import pytest

import invasion_core as ic
from benchmarks.peers import growth as peers
from benchmarks.processes import run_command
from benchmarks.race import Peer
from invasion_core.io.writer import write_table

RATES = dict(zip("ABCDEF", (0.016, 0.003, -0.002, 0.014, 0.010, 0.015), strict=True))
TREATED, UNTREATED = (0, 3, 7, 10, 14, 17, 21, 24), (-21, -14, -7, 0)


def twin(animals=14, times=TREATED, **options):
    """Like the P11 xenografts of Ortmann et al.: 84 animals in 6 arms, with their rates and SDs."""
    spreads = {"level": 2.2, "level_sd": 0.14, "rate_sd": 0.008, "noise_sd": 0.14}
    return ic.growth.simulate(RATES, animals=animals, times=times, seed=1, **spreads | options)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_bootstrap_replicate(race, size, missing):
    """Missing readings keep animals from being pooled, which is our slowest case."""
    study, replicates = twin(missing=missing), size(2000, 99)
    arrays = peers.mixed_lm_arrays(study.to_pandas())
    _, theirs = race(
        f"`growth.rate_test`, 2,000 replicates of two fits each, 84 animals, {missing:.0%} missing, 1 thread",
        lambda: ic.growth.rate_test(study, replicates=replicates, threads=1),
        Peer("one statsmodels fit a replicate", lambda: peers.statsmodels_fit(arrays), 150, share=1 / replicates),
        rounds=3,
    )
    assert theirs - 1e-6 <= ic.growth.mixed_model(study, control="A", reml=False).log_likelihood < theirs + 0.01


@pytest.mark.parametrize("missing", [0, 0.2])
def test_effective_draws(race, missing):
    study = twin(missing=missing)
    arrays = peers.mixed_lm_arrays(study.to_pandas())
    posterior, _ = race(
        f"`growth.sample_posterior`, over 4,000 effective draws, 84 animals, {missing:.0%} missing, 1 thread",
        lambda: ic.growth.sample_posterior(study, control="A", threads=1),
        Peer("10 statsmodels fits", lambda: peers.statsmodels_fit(arrays), speedup=1, share=0.1),
        rounds=3,
    )
    summary = posterior.summary().to_pydict()
    assert min(summary["ess_bulk"] + summary["ess_tail"]) > 4000 and max(summary["r_hat"]) < 1.01


def test_one_model(race):
    study = twin()
    arrays = peers.mixed_lm_arrays(study.to_pandas())
    ours, theirs = race(
        "`growth.mixed_model` from a table, 84 animals",
        lambda: ic.growth.mixed_model(study, control="A", reml=False),
        Peer("statsmodels", lambda: peers.statsmodels_fit(arrays)),
        rounds=3,
    )
    assert ours.log_likelihood == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize(("arms", "animals", "glands"), [(2, 5, 1), (2, 8, 4), (6, 14, 1), (3, 4, 500), (3, 4, 5000)])
def test_fit(race, size, arms, animals, glands):
    rates = dict(list(RATES.items())[:arms])
    study = ic.growth.simulate(rates, animals=animals, glands=size(glands, min(glands, 4)), times=TREATED)
    (result,) = race(
        f"`growth.fit`, {arms} arms, {arms * animals * glands:,} units in {arms * animals} animals",
        lambda: ic.growth.fit(study, control="A", replicates=size(None, 99), draws=size(8000, 100)),
        rounds=2,
    )
    np.testing.assert_allclose(result.rates["growth_rate"], list(rates.values()), atol=0.01)


@pytest.mark.parametrize("units", [84, 6000, 60_000])
def test_explore(race, size, units):
    study = twin(size(units, 84) // 6, drops=3)
    (result,) = race(f"`growth.explore`, {units:,} units", lambda: ic.growth.explore(study), rounds=3)
    assert result.flags["flag"].to_pylist().count("single_point_drop") >= 3


@pytest.mark.parametrize(("animals", "groups"), [(12, 3), (84, 6), (840, 6)])
def test_randomize(race, size, animals, groups):
    study = twin(size(animals, min(animals, 84)) // 6, UNTREATED)
    frame = study.to_pandas()
    anneal, draw = partial(ic.growth.randomize, study, groups), partial(peers.best_random_split, frame, groups, 10_000)
    ours, theirs = anneal().imbalance, draw()
    race(
        f"`growth.randomize`, {animals} animals in {groups} groups, to an imbalance of {ours:#.3g}",
        anneal,
        Peer(f"the best of 10,000 random splits, to {theirs:#.3g}", draw),
        rounds=3,
    )
    assert ours <= theirs + 1e-9


@pytest.mark.parametrize(
    ("command", "options"), [("explore", ()), ("fit", ("--control", "A")), ("randomize", ("--groups", 6))]
)
def test_command(race, size, tmp_path, command, options):
    study, out = tmp_path / "study.csv", tmp_path / "out"
    write_table(twin(times=UNTREATED + TREATED[1:]), study)
    quick = ("--replicates", 99, "--pairs", "control") if command == "fit" else ()
    race(
        f"`growth {command}` with its report, 84 animals, whole process",
        lambda: run_command("growth", command, study, *options, *size((), quick), "-o", out),
        rounds=1,
    )
    assert (out / "report.html").exists()


def test_simulate_command(race, tmp_path):
    out = tmp_path / "study.csv"
    race("`growth simulate`, whole process", lambda: run_command("growth", "simulate", "-o", out), rounds=2)
    assert out.exists()
