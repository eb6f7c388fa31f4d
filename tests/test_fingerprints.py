import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import adjusted_rand_score, silhouette_score

import invasion_core as ic
from invasion_core import fingerprints
from invasion_core.io.tables import read_table

TURN = np.linspace(0, 2 * np.pi, 400, endpoint=False)


def lobed(random, count=None):
    return np.exp(1j * TURN) * (1 + random.uniform(0.12, 0.3) * np.cos((count or random.integers(3, 7)) * TURN))


def spiked(random):
    places = random.uniform(0, 2 * np.pi, (random.integers(15, 31), 1))
    gaps = np.abs(np.angle(np.exp(1j * (TURN - places))))
    return np.exp(1j * TURN) * (1 + random.uniform(0.1, 0.3) * np.maximum(1 - gaps / 0.06, 0).max(axis=0))


FAMILIES = {
    "round": lambda random: np.exp(1j * TURN),
    "elongated": lambda random: random.uniform(1.5, 4) * np.cos(TURN) + 1j * np.sin(TURN),
    "lobed": lobed,
    "finely spiked": spiked,
    "three lobes": lambda random: lobed(random, 3),
    "six lobes": lambda random: lobed(random, 6),
}
THREE = ["elongated", "lobed", "finely spiked"]


def families(names, sizes=60, seed=0, jitter=0.001):
    """Of any size and direction, each with its own slow wobble and with jitter at every vertex."""
    random, truth, outlines = np.random.default_rng(seed), np.repeat(names, sizes), []
    for name in truth:
        wobble = sum(random.normal(0, 0.004) * np.cos(mode * TURN + random.uniform(0, 7)) for mode in range(2, 7))
        curve = FAMILIES[name](random) * (1 + wobble + random.normal(0, jitter, len(TURN)))
        curve = curve * random.uniform(20, 200) * np.exp(1j * random.uniform(0, 7))
        outlines.append(np.c_[curve.real, curve.imag])
    return ic.Contours.from_arrays(outlines, {"family": truth.tolist()}), truth


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("names", "sizes"), [(THREE, 60), (THREE, [200, 40, 15]), (["round", *THREE], 50), (THREE[1:], 60)]
)
def test_families_are_recovered_counted_and_named(names, sizes, seed):
    contours, truth = families(names, sizes, seed)
    found = fingerprints.cluster(contours, seed=seed)
    assert adjusted_rand_score(truth, found["cluster"].to_numpy()) > 0.9
    assert set(found["fingerprint"].to_pylist()) == set(names)
    assert np.mean(truth == found["fingerprint"].to_pylist()) > 0.95


@pytest.mark.parametrize("seed", [10, 11])
@pytest.mark.parametrize("jitter", [0.01, 0.02, 0.03])
def test_jitter_is_not_taken_for_spikes(jitter, seed):
    contours, truth = families(THREE, seed=seed, jitter=jitter)
    assert adjusted_rand_score(truth, fingerprints.cluster(contours)["cluster"].to_numpy()) > 0.8


def test_rows_without_a_spectrum_have_no_label():
    power = np.resize(ic.spectrum(families(THREE, 5)[0]), (9000, 129))
    power[[1, 8500, 8999], [7, 100, 0]] = np.nan, np.inf, -1
    one, many = (fingerprints.cluster(power, 3, threads=threads) for threads in (1, 2))
    assert one.equals(many) and np.flatnonzero(one["fingerprint"].is_null()).tolist() == [1, 8500, 8999]


@pytest.mark.parametrize("count", [40, 60, 80, 100])
def test_dense_ripples_are_not_taken_for_jitter(count):
    curve = np.exp(1j * TURN) * (1 + 0.05 * np.cos(count * TURN))
    assert fingerprints.fit(ic.Contours.from_arrays([np.c_[curve.real, curve.imag]])).names == ["finely spiked"]


def test_kinds_of_lobes_are_told_apart():
    contours, truth = families(["three lobes", "six lobes"])
    expected = np.where(truth == "three lobes", "lobed (coarser)", "lobed (finer)")
    assert fingerprints.cluster(contours)["fingerprint"].to_pylist() == expected.tolist()


@pytest.mark.parametrize("name", ["round", "elongated", "three lobes"])
def test_one_family_is_not_split(name):
    assert len(fingerprints.fit(families([name])[0]).names) == 1


def test_summaries_agree_with_direct_formulas():
    power = ic.spectrum(ic.simulate_cohort(300))
    found = fingerprints.fit(power, k=4)
    labels = found.labels(power)["cluster"].to_numpy()
    assert found.silhouette == pytest.approx(silhouette_score(fingerprints._coordinates(power), labels))
    shares = power / power.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.mean_spectra, [shares[labels == each].mean(axis=0) for each in range(1, 5)])
    assert [labels[rows[0]] for rows in found.typical] == [1, 2, 3, 4]


def test_row_order_does_not_matter_even_when_sampling():
    power = ic.spectrum(ic.simulate_cohort(fingerprints.FITTED_ROWS + 500))
    assert fingerprints.cluster(power[::-1], 3).to_pylist() == fingerprints.cluster(power, 3).to_pylist()[::-1]


def test_repeated_shapes_are_sampled_in_proportion():
    shapes = ic.spectrum(families(THREE, 1)[0])
    found = fingerprints.fit(np.repeat(shapes, [10_000, 6_000, 4_000], axis=0), k=3)
    shares = dict(zip(found.names, found.summary()["share"].to_pylist(), strict=True))
    assert shares == pytest.approx(dict(zip(THREE, [0.5, 0.3, 0.2], strict=True)), abs=0.03)


@given(st.integers(0, 99), st.integers(1, 12), st.sampled_from([0, 1e-12, 1, 1e9]))
def test_any_few_spectra_get_distinct_names(seed, count, height):
    power = height * np.random.default_rng(seed).random((3, 17))[np.arange(count) % 3] ** 8
    found = fingerprints.fit(power)
    assert len(set(found.names)) == len(found.names) and not found.labels(power)["cluster"].null_count


@pytest.mark.parametrize(
    ("spectra", "k", "message"),
    [
        (np.ones((5, 20)), 2, "1 different spectrum cannot make 2"),
        (np.full((5, 20), np.nan), None, "no outline has a spectrum"),
        (np.ones((5, 5)), None, "20 points or more"),
        (pa.table({"spectrum": [[1.0] * 20, [1.0] * 21]}), None, "different lengths"),
        (pa.table({"spectrum": ["high"]}), None, "lists of numbers"),
    ],
)
def test_unusable_spectra(spectra, k, message):
    with pytest.raises(ic.InputError, match=message):
        fingerprints.fit(spectra, k)


@pytest.mark.parametrize("route", ["outlines.parquet", "scores.parquet", "scores.csv"])
def test_command_labels_as_the_library_does(cli, tmp_path, route):
    good, _ = families(THREE, 20)
    contours = ic.Contours.concatenate([good, ic.Contours.from_arrays([[(0, 0), (1, 1)]], {"family": ["none"]})])
    pq.write_table(contours.to_table(), tmp_path / "outlines.parquet")
    if route != "outlines.parquet":
        ic.batch(tmp_path / "outlines.parquet", tmp_path / route, spectrum=True)
    outcome = cli("cluster", tmp_path / route, "-o", tmp_path / "labels.parquet")
    assert outcome.status == 0 and "Not labelled: 1 row" in outcome.stdout and "finely spiked" in outcome.stdout
    written = read_table(tmp_path / "labels.parquet")
    assert written.select(["cluster", "fingerprint"]).to_pylist() == fingerprints.cluster(contours).to_pylist()
    assert written["family"] == contours.attributes["family"] and written["cluster"][-1].as_py() is None
    assert ("spectrum" in written.column_names) == (route != "outlines.parquet")


def test_command_writes_labels_unasked(cli, fixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("cluster", fixtures / "rois").status == 0
    assert len(read_table("fingerprints.csv")["fingerprint"].drop_null()) == 40


def test_command_refusals(cli, fixtures, tmp_path):
    scores, output = tmp_path / "scores.parquet", tmp_path / "labels.csv"
    ic.batch(fixtures / "organoids.parquet", scores)
    outcome = cli("cluster", scores, "-o", output)
    assert outcome.status == 1 and "--spectrum" in outcome.stderr and not output.exists()
    assert cli("cluster", scores, "-o", scores).status == cli("cluster", scores, "-o", output, "-k", 0).status == 2


@pytest.mark.parametrize(("each", "verdict"), [(2, "may or may not be separate"), (25, "are distinct")])
def test_a_few_outlines_are_not_called_distinct(cli, tmp_path, monkeypatch, each, verdict):
    monkeypatch.setattr("invasion_core.report.page.render", lambda figure, kind: b"")
    outlines, _ = families(THREE[:2], each)
    pq.write_table(outlines.to_table(), tmp_path / "outlines.parquet")
    assert f"the clusters {verdict}" in cli("cluster", tmp_path / "outlines.parquet", "-o", tmp_path / "f.csv").stdout
    assert f"They {verdict}" in " ".join(ic.make_report(outlines).page.findings)
