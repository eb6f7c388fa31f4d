"""Invasion fingerprints: clusters of organoids whose spectra have the same shape, whatever their height."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.cluster.vq import ClusterError, kmeans2, vq
from scipy.spatial.distance import cdist, pdist

from invasion_core.contours import Contours
from invasion_core.errors import InputError, whole_number
from invasion_core.runtime.threads import slices, thread_map
from invasion_core.shape.spectra import spectrum
from invasion_core.tables.columns import find_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import (
    Floats,
    from_numpy,
    from_strings,
    is_text,
    null_mask,
    single_chunk,
    to_numpy,
    validity_bitmap,
)
from invasion_core.values.wording import counted

__all__ = ["TRAITS", "Fingerprints", "cluster", "fit", "from_labels"]

Indices = NDArray[np.int64]

TRAITS = ("round", "elongated", "lobed", "finely spiked")
FITTED_ROWS = 4_000
MOST_CLUSTERS = 20
DISTINCT = 0.5
"""Below this silhouette, clusters are divisions of a continuum and not separate families."""

_FEWEST_TO_JUDGE = 50
_LESSER_TRAITS = ("", "elongation", "lobes", "fine spikes")
_GRADES = {2: ("coarser", "finer"), 3: ("coarse", "medium", "fine")}
_FIRST_FINE_MODE, _FIRST_NOISE_MODE = 10, 64
_ROUND_POWER = 0.005
_JITTER_RATIO = 2
_DETAIL_MODES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_DETAIL_WEIGHT = 0.2
_MOST_CHOSEN, _LEAST_GAP = 6, 0.2
_STARTS, _STEPS, _SILHOUETTE_ROWS = 6, 15, 1_000
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Fingerprints:
    """Fitted clusters, numbered from 1 in order of mean score. Arrays have a row per cluster."""

    names: list[str]
    centres: Floats
    mean_spectra: Floats
    """The mean share of the score at each mode."""
    traits: Floats
    """The mean share of each of `TRAITS`."""
    typical: list[Indices]
    """The fitted rows of each cluster, nearest to its centre first."""
    silhouette: float

    def labels(self, spectra: Any, *, threads: int | None = None) -> pa.Table:
        """`cluster` and `fingerprint` for any spectra. They are null for a row that has none."""

        def assign(block: Floats) -> Indices:
            usable = np.isfinite(_totals(block))
            nearest = np.full(len(block), -1, np.int64)
            if usable.any():
                nearest[usable] = vq(_coordinates(block[usable]), self.centres, check_finite=False)[0]
            return nearest

        nearest = _by_block(assign, as_spectra(spectra), threads)
        valid = validity_bitmap(nearest >= 0)
        names = from_strings(self.names).take(from_numpy(nearest, valid))
        return pa.table({"cluster": from_numpy(nearest + 1, valid), "fingerprint": names})

    def summary(self, counts: Any = None) -> pa.Table:
        """A row per cluster. `counts` are its members, if not just the fitted ones."""
        sizes = np.array([len(rows) for rows in self.typical] if counts is None else counts, np.int64)
        columns = {"cluster": np.arange(len(sizes)) + 1, "fingerprint": list(self.names), "n_obs": sizes}
        traits = {name.replace(" ", "_"): shares.round(3) for name, shares in zip(TRAITS, self.traits.T, strict=True)}
        return result_table({**columns, "share": sizes / sizes.sum(), **traits})


def cluster(spectra: Any, k: int | None = None, seed: int = 0, *, threads: int | None = None) -> pa.Table:
    """Label each organoid with a `cluster` and its descriptive `fingerprint`. Short for `fit(...).labels(...)`.

    >>> turn = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> curves = [2 * np.cos(turn) + 1j * np.sin(turn), np.exp(1j * turn) * (1 + 0.2 * np.cos(5 * turn))] * 2
    >>> cluster(Contours.from_arrays([np.c_[z.real, z.imag] for z in curves]))["fingerprint"].to_pylist()
    ['elongated', 'lobed', 'elongated', 'lobed']
    """
    power = as_spectra(spectra)
    return fit(power, k, seed, threads=threads).labels(power, threads=threads)


def fit(spectra: Any, k: int | None = None, seed: int = 0, *, threads: int | None = None) -> Fingerprints:
    """Cluster by k-means, on at most `FITTED_ROWS` random rows. The order of the rows does not matter.

    Parameters
    ----------
    spectra : the array from `spectrum`, a table with a `spectrum` column, or outlines
    k : the number of clusters. By default it is chosen, from 1 to 6
    """
    power = as_spectra(spectra)
    k = None if k is None else whole_number("the number of clusters", k, 1, MOST_CLUSTERS)
    rows = _fitted_rows(_by_block(_totals, power, threads), seed)
    fitted = power[rows]
    points = _coordinates(fitted)
    distinct = len(set(map(bytes, points.round(6))))
    if k is not None and k > distinct:
        raise InputError(f"{counted(distinct, 'different spectrum', 'different spectra')} cannot make {k} clusters")
    distances = cdist(points[:_SILHOUETTE_ROWS], points[:_SILHOUETTE_ROWS])
    best, labels = -np.inf, np.zeros(len(rows), np.int64)
    most = min(_MOST_CHOSEN, distinct, len(rows) // 2)
    counts = range(2, most + 1) if k is None else [k]
    for count in counts:
        _, centres, found = min(_k_means(points, count, seed), key=lambda start: start[0], default=(0, None, None))
        if found is None and k is not None:
            raise InputError(f"the spectra are too alike to make {k} clusters")
        if found is None or (k is None and not _worth_parting(centres)):
            continue
        width = np.nan_to_num(_silhouette(distances, found))
        if width > best:
            best, labels = width, found
    return _describe(fitted, rows, labels, distances)


def from_labels(
    spectra: Any, labels: NDArray[np.integer], names: list[str], seed: int = 0, *, threads: int | None = None
) -> Fingerprints:
    """Describe clusters that were found earlier. A label is a position in `names`, or negative for none."""
    power = as_spectra(spectra)
    rows = _fitted_rows(np.where(labels >= 0, _by_block(_totals, power, threads), np.nan), seed)
    fitted = power[rows]
    first = _coordinates(fitted[:_SILHOUETTE_ROWS])
    found = _describe(fitted, rows, labels[rows], cdist(first, first))
    return replace(found, names=[names[labels[own[0]]] for own in found.typical])


def separation(silhouette: float, n_outlines: int) -> str:
    """What can be said of several clusters. A few outlines from a continuum often leave gaps by chance."""
    if n_outlines < _FEWEST_TO_JUDGE:
        return f"may or may not be separate kinds, which takes at least {_FEWEST_TO_JUDGE} outlines to tell"
    return "are distinct" if silhouette >= DISTINCT else "shade into each other"


def as_spectra(data: Any) -> Floats:
    """(N, modes), with NaN for the rows that have no spectrum."""
    if isinstance(data, np.ndarray | list):
        power = np.asarray(data, np.float64)
    elif not isinstance(data, Contours) and (name := find_column(as_table(data).column_names, "spectrum")):
        power = _unpack(single_chunk(as_table(data)[name]))
    else:
        power = spectrum(data)
    if power.ndim != 2 or power.shape[1] <= _FIRST_FINE_MODE:
        raise InputError(
            f"fingerprints need a spectrum per row, from outlines of {2 * _FIRST_FINE_MODE} points or more"
        )
    return power


def _unpack(column: pa.Array) -> Floats:
    try:
        if is_text(column.type):
            column = pa.array([json.loads(cell or "null") for cell in column.to_pylist()])
        lists = column.cast(pa.large_list(pa.float64()))
    except (ValueError, TypeError, RecursionError, pa.ArrowException) as error:
        raise InputError("column 'spectrum' does not hold lists of numbers") from error
    present = ~null_mask(lists)
    widths = np.unique(to_numpy(pc.list_value_length(lists.drop_null())))
    if len(widths) > 1:
        raise InputError("column 'spectrum' holds lists of different lengths; score them all with one `n_points`")
    if len(widths) and present.all():
        return to_numpy(lists.flatten()).reshape(len(lists), widths[0])
    power = np.full((len(lists), widths[0] if len(widths) else _FIRST_FINE_MODE + 1), np.nan)
    power[present] = to_numpy(lists.flatten()).reshape(present.sum(), power.shape[1])
    return power


def _by_block(function: Callable[[Floats], Any], power: Floats, threads: int | None) -> Any:
    blocks = [power[rows] for rows in slices(len(power) or 1, _BLOCK_ROWS)]
    return np.concatenate(thread_map(function, blocks, threads))


def _fitted_rows(totals: Floats, seed: int) -> Indices:
    rows = np.flatnonzero(np.isfinite(totals))
    if not len(rows):
        raise InputError("no outline has a spectrum to cluster")
    return rows[np.argsort(_lottery(totals[rows], seed))[:FITTED_ROWS]]


def _lottery(scores: Floats, seed: int) -> NDArray[np.uint64]:
    """A random number for each row, made from its score, so that the order of the rows does not matter."""
    with np.errstate(over="ignore"):
        bits = scores.astype(np.float32).view(np.uint32).astype(np.uint64)
    # Equal scores are numbered, or they would all be drawn together or not at all.
    order = np.argsort(scores, kind="stable")
    repeats = np.arange(len(bits)) - np.searchsorted(bits[order], bits[order])
    bits[order] |= repeats.astype(np.uint64) << np.uint64(32)
    for key in np.random.SeedSequence(whole_number("seed", seed, 0)).generate_state(3, np.uint64):
        bits = (bits + key) * (key | np.uint64(1))
        bits ^= bits >> np.uint64(32)
    return bits


def _totals(power: Floats) -> Floats:
    """Each row's score, which is not finite unless the row is a spectrum."""
    with np.errstate(all="ignore"):
        return np.where((power >= 0).all(axis=1), power.sum(axis=1), np.nan)


def _coordinates(power: Floats) -> Floats:
    """The traits, and with less weight the cumulative spectrum, which tells three lobes from six."""
    n_modes = power.shape[1]
    half = n_modes // 2 if n_modes // 2 >= _FIRST_NOISE_MODE else n_modes
    coarse = power[:, 2:_FIRST_FINE_MODE].sum(axis=1)
    lower, upper = power[:, _FIRST_FINE_MODE:half].sum(axis=1), power[:, half:].sum(axis=1)
    # m lobes put equal power at modes m - 1 and m + 1, so what mode 3 has over mode 5 is elongation.
    # An ellipse has overtones at modes 5 and 7, which belong to its elongation too.
    third, fifth, seventh = power[:, [3, 5, 7]].T
    elongated = np.clip(2 * (third - fifth), 0, third + fifth + np.minimum(fifth, seventh))
    lobed = np.maximum(coarse - elongated, 0)
    # Jitter fills both halves of the modes, and spikes or ripples only one.
    fine = np.maximum(lower - _JITTER_RATIO * upper, upper - _JITTER_RATIO * lower).clip(min=0)
    traits = np.column_stack([np.full(len(power), _ROUND_POWER), elongated, lobed, fine])
    cumulative = power[:, : _DETAIL_MODES[-1] + 1].cumsum(axis=1).take(_DETAIL_MODES, axis=1, mode="clip")
    total = power[:, 0] + power[:, 1] + coarse + lower + upper + _ROUND_POWER
    return np.hstack([traits / traits.sum(axis=1, keepdims=True), _DETAIL_WEIGHT * cumulative / total[:, np.newaxis]])


def _worth_parting(centres: Any) -> bool:
    """Not if two centres are close, or if both are round and so differ only in their noise."""
    n_round = np.count_nonzero(centres[:, : len(TRAITS)].argmax(axis=1) == 0)
    return bool(n_round < 2 and pdist(centres).min() >= _LEAST_GAP)


def _k_means(points: Floats, k: int, seed: int) -> Iterator[tuple[float, Any, Any]]:
    """Each start's sum of squares, centres and labels. SciPy's loads a second sooner than scikit-learn's."""
    random = np.random.default_rng([seed, k])
    for _ in range(_STARTS):
        with suppress(ClusterError):
            centres, labels = kmeans2(points, k, _STEPS, minit="++", missing="raise", check_finite=False, rng=random)
            yield float(np.square(points - centres[labels]).sum()), centres, labels


def _silhouette(distances: Floats, labels: Indices) -> float:
    """Rousseeuw's mean silhouette of the first rows, whose distances are given. NaN for one cluster."""
    present, own = np.unique(labels[: len(distances)], return_inverse=True)
    if len(present) < 2:
        return np.nan
    sums = distances @ np.eye(len(present))[own]
    sizes, rows = np.bincount(own), np.arange(len(own))
    inside = sums[rows, own] / np.maximum(sizes[own] - 1, 1)
    sums[rows, own] = np.inf
    outside = (sums / sizes).min(axis=1)
    widths = (outside - inside) / np.maximum(inside, outside).clip(min=1e-300)
    # A row that is alone in its cluster counts as 0.
    return float(np.mean(np.where(sizes[own] > 1, widths, 0)))


def _describe(power: Floats, rows: Indices, labels: Any, distances: Floats) -> Fingerprints:
    points, totals = _coordinates(power), power.sum(axis=1)
    members = sorted((np.flatnonzero(labels == each) for each in np.unique(labels)), key=lambda own: totals[own].mean())
    centres = np.array([points[own].mean(axis=0) for own in members])
    shares = power / np.maximum(totals, 1e-300)[:, np.newaxis]
    typical = [
        rows[own[np.argsort(np.square(points[own] - centre).sum(axis=1), kind="stable")]]
        for own, centre in zip(members, centres, strict=True)
    ]
    mean_spectra = np.array([shares[own].mean(axis=0) for own in members])
    silhouette = _silhouette(distances, labels)
    return Fingerprints(_names(centres), centres, mean_spectra, centres[:, : len(TRAITS)], typical, silhouette)


def _name(centre: Any) -> str:
    """The main trait, and the next where it is nearly as strong."""
    first, second = np.argsort(-centre[: len(TRAITS)])[:2]
    mixed = centre[second] > 0.6 * centre[first] and 0 not in (first, second)
    return f"{TRAITS[first]} with {_LESSER_TRAITS[second]}" if mixed else TRAITS[first]


def _names(centres: Floats) -> list[str]:
    """Namesakes are told apart from coarse to fine."""
    names = list(map(_name, centres))
    coarse_first = np.argsort(-centres[:, len(TRAITS) :].sum(axis=1))
    for name in {name for name in names if names.count(name) > 1}:
        alike = [index for index in coarse_first if names[index] == name]
        for index, grade in zip(alike, _GRADES.get(len(alike), range(1, len(alike) + 1)), strict=True):
            names[index] = f"{name} ({grade})"
    return names
