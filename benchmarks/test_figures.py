"""Each figure is timed through to the bytes of a PNG."""

import io

import numpy as np
import pytest
from PIL import Image

import invasion_core as ic
from benchmarks.peers import figures as peers
from benchmarks.race import Peer, ladder
from benchmarks.test_stats import scores_of, shuffled_codes, study
from invasion_core.report.style import render


def race_figure(race, ours, theirs):
    pictures = race(lambda: render(ours(), "png"), Peer("matplotlib", lambda: peers.png(theirs())))
    our_size, their_size = (Image.open(io.BytesIO(picture)).size for picture in pictures)
    assert our_size == pytest.approx(their_size, rel=0.25)


@ladder("ic.report.histogram_figure", "values", 1000, 1_000_000)
def test_histograms(race, n):
    columns = {"Diameter": np.random.default_rng(0).lognormal(5, 0.3, n)}
    race_figure(race, lambda: ic.report.histogram_figure(columns), lambda: peers.histograms(columns))


@ladder("ic.report.box_figure", "organoids", 1000, 200_000)
def test_boxes(race, n):
    table = study(n, 52)
    values, groups = table["spectral_power"].to_numpy(), table["tumor"].to_pandas().array
    race_figure(race, lambda: ic.report.box_figure(values, table["tumor"]), lambda: peers.boxes(values, groups))


@ladder("ic.report.stack_figure", "outlines", 1000, 20_000)
def test_stacks(race, n):
    outlines = ic.simulate_cohort(n, n_tumors=52)
    scores = ic.score(outlines)
    values, groups = scores["spectral_power"].to_numpy(), scores["tumor"].to_pandas().array
    race_figure(
        race,
        lambda: ic.report.stack_figure(outlines, values, scores["tumor"]),
        lambda: peers.stacks(outlines, values, groups),
    )


@ladder("ic.report.example_figure", "vertices", 100, 10_000)
def test_examples(race, n):
    outlines = ic.simulate_cohort(3, vertices=n)
    given = outlines, ic.spectrum(outlines), ["low", "median", "high"]
    race_figure(race, lambda: ic.report.example_figure(*given), lambda: peers.examples(*given))


@ladder("ic.report.gallery_figure", "outlines", 6, 12)
def test_gallery(race, n):
    given = ic.simulate_cohort(n), [(f"organoid {row}", f"{row / 7:.3g}") for row in range(n)]
    race_figure(race, lambda: ic.report.gallery_figure(*given), lambda: peers.gallery(*given))


@ladder("ic.report.fingerprint_figure", "clusters", 1, 2)
def test_fingerprints(race, n):
    outlines = ic.simulate_cohort(500)
    found = ic.fingerprints.fit(outlines, n)
    race_figure(
        race,
        lambda: ic.report.fingerprint_figure(found, outlines),
        lambda: peers.fingerprints(found.mean_spectra, found.typical, outlines),
    )


@ladder("ic.report.model_figure", "minimum sizes", 5, 10)
def test_models(race, n):
    table = study(10_000, 52)
    models = ic.stats.compare_models(table["spectral_power"], table["tumor"], 100, range(1, n + 1))
    frame = models.to_pandas()
    race_figure(race, lambda: ic.report.model_figure(models), lambda: peers.models(frame))


@ladder("ic.report.association_figure", "organoids", 1000, 100_000)
def test_association(race, n):
    found = ic.stats.Association(scores_of(shuffled_codes(n, 52)), "organoid_id")
    points, (test,), tails = found.points("organoid_id"), found.tests().to_pylist(), found.tail_tests()
    frames = [table.to_pandas() for table in (*points, tails)]
    race_figure(race, lambda: ic.report.association_figure(points, test, tails), lambda: peers.association(*frames))


@ladder("ic.report.power_figure", "designs", 3600, 36_000)
def test_power(race, n):
    tumors, organoids = np.geomspace(5, 200, round(n**0.5)), np.geomspace(5, 1000, round(n**0.5))
    given = (
        tumors,
        organoids,
        *(ic.stats.critical_r2(tumors, organoids[:, None], test) for test in ("between", "pooled")),
    )
    race_figure(race, lambda: ic.report.power_figure(*given), lambda: peers.power(*given))


@ladder("ic.report.plate_figure", "plates of 384 wells", 1, 10)
def test_plates(race, n):
    wells = [f"{row}{column:02}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)] * n
    values, plates = np.random.default_rng(0).random(384 * n), [f"Plate {each // 384}" for each in range(384 * n)]
    race_figure(
        race,
        lambda: ic.report.plate_figure(wells, values, "Score", plates=plates),
        lambda: peers.plates(wells, values, plates),
    )
