"""`report` from the other peers. As a script: `OUTLINES OUTPUT`."""

import sys
from base64 import b64encode
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.peers import figures, fingerprints, shape, stats

_ENDS = np.r_[:6, -6:0]


def ragged(batch):
    return batch["x"].values.to_numpy(), batch["y"].values.to_numpy(), batch["x"].offsets.to_numpy()


def outlines_of(batch):
    x, y, offsets = ragged(batch)
    return np.split(np.column_stack([x, y]), offsets[1:-1])


def score(file):
    """Every row's scores; a sample of outlines; and each batch's extremes."""
    frames, sample, extremes = [], [], []
    for batch in file.iter_batches(2**14):
        scores, areas = shape.numba_score(*ragged(batch))
        batch = batch.append_column("spectral_power", pa.array(scores))
        frame = batch.drop_columns(["x", "y"]).to_pandas()
        frames.append(frame.assign(area=areas, n_vertices=np.diff(ragged(batch)[2])))
        sample.append(batch.take(np.arange(0, len(batch), file.metadata.num_rows // 4000 + 1)))
        extremes.append(batch.take(np.argsort(scores)[_ENDS]))
    extremes = pa.concat_batches(extremes).sort_by("spectral_power")
    return pd.concat(frames, ignore_index=True), pa.concat_batches(sample), extremes.take(_ENDS % len(extremes))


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


def report(file, output):
    frame, sample, extremes = score(file)
    outlines, spectra = outlines_of(sample), shape.numba_spectrum(*ragged(sample))
    scores, moments = spectra.sum(axis=1), stats.moments(frame)
    means, typical, _ = fingerprints.describe(spectra, fingerprints.cluster(spectra))
    chosen = np.argsort(scores)[[len(scores) // 20, len(scores) // 2, -len(scores) // 20]]
    kept = moments[0] >= np.arange(1, 11)[:, None]
    models = stats.models(frame).assign(min_size=range(1, 11), n_groups=kept.sum(axis=1), n_obs=kept @ moments[0])
    tumors, organoids = np.geomspace(5, 200, 60), np.geomspace(5, 1000, 60)
    effects = stats.critical_r2(tumors, organoids[:, None])
    drawn = [
        figures.stacks(outlines, scores, sample["tumor"].to_pandas().array),
        figures.examples([outlines[row] for row in chosen], spectra[chosen], ["low", "median", "high"]),
        figures.histograms({"Diameter": 2 * np.sqrt(frame["area"] / np.pi), "Vertices": frame["n_vertices"]}),
        figures.boxes(frame["spectral_power"].to_numpy(), frame["tumor"].array),
        figures.models(models),
        figures.association(*association(frame)),
        figures.power(tumors, organoids, effects, effects),
        figures.fingerprints(means, typical, outlines),
        figures.gallery(outlines_of(extremes), [(str(name),) for name in extremes["organoid_id"]]),
    ]
    tables = stats.numpy_variance(*moments), stats.associate(frame, frame.set_index("organoid_id")[["k14"]])
    images = (f'<img src="data:image/png;base64,{b64encode(figures.png(each)).decode()}">' for each in drawn)
    Path(output).write_text("".join([*(each.to_html() for each in tables), *images]), encoding="utf-8")


if __name__ == "__main__":
    report(pq.ParquetFile(sys.argv[1]), sys.argv[2])
