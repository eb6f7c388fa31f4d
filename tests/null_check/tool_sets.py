"""Screens, cell graphs, growth curves and mixtures."""

from functools import partial

import numpy as np
import pandas as pd

import invasion_core as ic
from invasion_core.io.tables import read_table
from invasion_core.screen.analysis import Columns
from invasion_core.screen.analysis.hits import TESTS
from tests.cellgraph import shuffling
from tests.growth import levels
from tests.null_check.checks import LEVEL, Check, outcomes, shuffled_within
from tests.screen import null_rates


def bbbc021(folder):
    table = pd.read_csv(folder / "screen/bbbc021_wells.csv.gz").query("compound == 'DMSO'")
    return table.drop(columns=["compound", "concentration", "moa"])


def rnai(folder):
    table = pd.read_csv(folder / "screen/sgi_controls.csv").drop(columns=["annotation", "replicate"])
    return table[["plate", "well", *table.columns[2:]]]


def lincs(folder):
    table = pd.read_csv(folder / "screen/lincs_plate.csv.gz").query("Metadata_broad_sample == 'DMSO'")
    places = pd.DataFrame({"plate": "plate", "well": table.Metadata_Well})
    return places.join(table.filter(regex="^(?!Metadata)"))


def _as_treatments(plate, per_plate, replicates, rng):
    """`per_plate` random wells of each plate become treatments, which `replicates` plates in a row share."""
    codes = pd.factorize(plate, sort=True)[0]
    turn = shuffled_within(plate.groupby(codes).cumcount(), codes, rng)
    names = [f"held {code // replicates} {own}" for code, own in zip(codes, turn, strict=True)]
    complete = codes < (codes.max() + 1) // replicates * replicates
    return np.where((turn < per_plate) & complete, names, "DMSO")


def null_screens(read, per_plate, replicates, one_feature, folder, count, rng):
    table = read(folder).copy()
    features = ic.screen.normalize(table.assign(compound="DMSO"), None).features
    for _ in range(count):
        trial = table[["plate", "well", *([rng.choice(features)] if one_feature else features)]]
        result = null_rates.analyze(trial.assign(compound=_as_treatments(table.plate, per_plate, replicates, rng)))
        found = {"Any hit": result.hits["active"].to_numpy().any()}
        if one_feature:
            yield found | {"Any effect on the readout": (result.readout.effects["q"].to_numpy() <= LEVEL).any()}
        else:
            yield found | {
                f"Any hit, by `{test}`": min(result.hits[f"{test}_q"].to_numpy()) <= LEVEL for test in TESTS[1:]
            }


def shared_place(folder, count, rng):
    rates = null_rates.shared_place(folder, places=count // 18 or 1)
    return outcomes("A treatment's own p-value", rates["mahalanobis_p"], rates["n"])


def viability(folder, count, rng):
    table = read_table(folder / "screen/breeze_viability.xlsx").to_pandas()
    runs = [run for _, run in table[table.DRUG_NAME.isin(["dmso", "cells"])].groupby("SCREEN_NAME")]
    for number in range(count):
        trial = null_rates.with_flat_curves(runs[number % len(runs)], rng).query("DRUG_NAME != 'cells'")
        result = null_rates.analyze(trial, "dmso", readout="WELL_SIGNAL", columns=Columns(compound="DRUG_NAME"))
        curves = result.readout.dose_response.to_pandas()
        yield {
            "Any hit": result.hits["active"].to_numpy().any(),
            "A dose series' own p-value": (curves.p < LEVEL).mean(),
            "Any dose series responds": (curves.q <= LEVEL).any(),
        }


def pancreas(folder, count, rng):
    cells = pd.read_csv(folder / "cellgraph/pancreas_cells.csv.gz")
    metrics = ic.cellgraph.metrics_table(cells, 20, cell_type="cellType", threads=1).to_pandas()
    return outcomes("Any pair of groups differs", shuffling.shuffled_rate(metrics, "stage", "case", count), count)


def spheroids(folder, count, rng):
    metrics = pd.read_csv(folder / "cellgraph/spheroid_metrics.csv").drop(columns="Date")
    rate = shuffling.shuffled_rate(metrics, "Condition", "graph_id", count, unit="row")
    return outcomes("Any pair of groups differs", rate, count)


_GROWTH_TESTS = {
    "overall": "Growth rates, all arms",
    "rates": "Growth rates, a pair",
    "inhibition": "Inhibition",
    "auc": "Area under the curve",
    "log-rank": "Log-rank",
    "bliss": "Bliss synergy",
}


def animals(folder, count, rng):
    studies = [levels.read(folder / "growth", name) for name in levels.STUDIES]
    for number in range(count):
        curves = studies[number % len(studies)]
        found = levels.p_values(levels.shuffled(curves, rng), number, np.quantile(curves.value, 0.7))
        yield {test: None if found[name] is None else found[name] <= LEVEL for name, test in _GROWTH_TESTS.items()}


def mixtures(folder, count, rng):
    bulk = 2 ** pd.read_parquet(folder / "deconvolution/gse19830_log2.parquet").iloc[:, 10:].to_numpy(float)
    for _ in range(count):
        genes = bulk[rng.choice(len(bulk), 300, replace=False)]
        unmixed = ic.deconvolution.unmix(rng.permuted(genes, axis=1), max_k=3, restarts=1, threads=1)
        yield {"More than one population": unmixed.k > 1}


def _screens(name, read, per_plate, replicates, counts):
    words = f"{per_plate} controls a plate, into " + (
        f"treatments of {replicates} wells" if replicates > 1 else "lone wells"
    )
    for features, count in zip(["one feature", "all features"], counts, strict=False):
        run = partial(null_screens, read, per_plate, replicates, features == "one feature")
        yield Check("screen analyze", f"{name}, {features}", words, count, run)


CHECKS = [
    *_screens("BBBC021", bbbc021, 2, 3, [400, 1000]),
    *_screens("BBBC021", bbbc021, 2, 1, [400, 200]),
    *_screens("LINCS", lincs, 8, 1, [300, 100]),
    *_screens("RNAi", rnai, 2, 1, [150, 150]),
    Check("screen analyze", "BBBC021, all features", "Controls at one place, into treatments of 3", 108, shared_place),
    Check("screen analyze", "Breeze", "Untreated wells, into series of 5 doses", 200, viability),
    Check("cellgraph analyze", "Pancreas, with cell types", "Stages among donors", 200, pancreas, shuffling.LEVEL),
    Check("cellgraph analyze", "Spheroids", "Conditions among spheroids", 200, spheroids, shuffling.LEVEL),
    Check("growth fit", "8 animal studies", "Animals, into 4 arms of which one ends early", 480, animals),
    Check("deconvolve unmix", "Rat tissues, 300 genes", "Each gene among samples", 60, mixtures),
]
