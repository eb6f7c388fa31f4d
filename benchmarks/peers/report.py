"""`report` and `cluster` from the other peers: `python -m benchmarks.peers.report COMMAND OUTLINES OUTPUT`."""

import sys
from base64 import b64encode
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from benchmarks.peers import fingerprints, shape, stats


def ragged(table):
    x, y = (table[name].combine_chunks() for name in "xy")
    return x.values.to_numpy(), y.values.to_numpy(), x.offsets.to_numpy()


def outlines_of(table):
    x, y, offsets = ragged(table)
    return np.split(np.column_stack([x, y]), offsets[1:-1])


def cluster(table, output):
    spectra = shape.numba_spectrum(*ragged(table))
    frame = table.drop_columns(["x", "y"]).to_pandas()
    frame.assign(spectral_power=spectra.sum(axis=1), cluster=fingerprints.cluster(spectra)).to_parquet(output)


def association(frame):
    """The points and the tail tests of k14."""
    from scipy import stats as tests

    points = pd.DataFrame({"x": frame["k14"].rank(pct=True), "y": np.log10(frame["spectral_power"])})
    groups, rows = points.groupby(frame["tumor"]), []
    within, place = points - groups.transform("mean"), groups["y"].rank(pct=True)
    for fraction in (0.05, 0.1, 0.15, 0.2, 0.27, 0.35, 0.5):
        low, high = place <= fraction, place > 1 - fraction
        lower, upper = (points["x"][side].groupby(frame["tumor"][side]).mean() for side in (low, high))
        tail, pooled = (
            tests.linregress(*within[low | high].to_numpy().T),
            tests.ttest_1samp((upper - lower).dropna(), 0),
        )
        rows.append((fraction, *-np.log10(np.maximum([tail.pvalue, pooled.pvalue], 1e-300))))
    return groups.mean(), within, pd.DataFrame(rows, columns=["fraction", "tail_neg_log10_p", "pooled_neg_log10_p"])


def report(table, output):
    from benchmarks.peers import figures

    scores, areas = shape.numba_score(*ragged(table))
    frame = table.drop_columns(["x", "y"]).to_pandas().assign(spectral_power=scores)
    rows = fingerprints.sample(len(table))
    outlines, spectra = outlines_of(table.take(rows)), shape.numba_spectrum(*ragged(table.take(rows)))
    means, typical, _ = fingerprints.describe(spectra, fingerprints.cluster(spectra))
    chosen = np.argsort(scores[rows])[[len(rows) // 20, len(rows) // 2, -len(rows) // 20]]
    extremes, moments = np.argpartition(scores, [6, -6])[np.r_[:6, -6:0]], stats.moments(frame)
    kept = moments[0] >= np.arange(1, 11)[:, None]
    models = stats.models(frame).assign(min_size=range(1, 11), n_groups=kept.sum(axis=1), n_obs=kept @ moments[0])
    tumors, organoids = np.geomspace(5, 200, 60), np.geomspace(5, 1000, 60)
    effects = stats.critical_r2(tumors, organoids[:, None])
    drawn = [
        figures.stacks(outlines, scores[rows], frame["tumor"].array[rows]),
        figures.examples([outlines[row] for row in chosen], spectra[chosen], ["low", "median", "high"]),
        figures.histograms({"Diameter": 2 * np.sqrt(areas / np.pi), "Vertices": np.diff(ragged(table)[2])}),
        figures.boxes(scores, frame["tumor"].array),
        figures.models(models),
        figures.association(*association(frame)),
        figures.power(tumors, organoids, effects, effects),
        figures.fingerprints(means, typical, outlines),
        figures.gallery(outlines_of(table.take(extremes)), [(f"row {row}", f"{scores[row]:.3g}") for row in extremes]),
    ]
    tables = stats.numpy_variance(*moments), stats.associate(frame, frame.set_index("organoid_id")[["k14"]])
    images = (f'<img src="data:image/png;base64,{b64encode(figures.png(each)).decode()}">' for each in drawn)
    Path(output).write_text("".join([*(each.to_html() for each in tables), *images]), encoding="utf-8")


if __name__ == "__main__":
    {"report": report, "cluster": cluster}[sys.argv[1]](pq.read_table(sys.argv[2]).combine_chunks(), sys.argv[3])
