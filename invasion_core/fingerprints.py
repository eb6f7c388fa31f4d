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
from invasion_core.runtime.jit import frozen, inline, kernel
from invasion_core.runtime.threads import thread_map
from invasion_core.shape.spectra import spectrum
from invasion_core.tables.columns import find_column
from invasion_core.tables.frames import as_table
from invasion_core.values.arrays import (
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

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

TRAITS = ("round", "elongated", "lobed", "finely spiked")
FITTED_ROWS = 4_000
MOST_CLUSTERS = 20
DISTINCT = 0.5
"""Below this silhouette, clusters are divisions of a continuum and not separate families."""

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
            return np.where(usable, vq(_coordinates(block), self.centres, check_finite=False)[0], np.int64(-1))

        nearest = _by_block(assign, as_spectra(spectra), threads)
        valid = validity_bitmap(nearest >= 0)
        names = from_strings(self.names).take(from_numpy(nearest, valid))
        return pa.table({"cluster": from_numpy(nearest + 1, valid), "fingerprint": names})

    def summary(self, counts: Any = None) -> pa.Table:
        """A row per cluster. `counts` are its members, if not just the fitted ones."""
        sizes = np.array([len(rows) for rows in self.typical] if counts is None else counts, np.int64)
        columns = {"cluster": from_numpy(np.arange(len(sizes)) + 1), "fingerprint": from_strings(self.names)}
        columns |= {"n_obs": from_numpy(sizes), "share": from_numpy(sizes / sizes.sum())}
        shares = zip(TRAITS, self.traits.T, strict=True)
        return pa.table(columns | {name.replace(" ", "_"): from_numpy(each.round(3)) for name, each in shares})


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
    fitted = frozen(power[rows])
    points = _coordinates(fitted)
    distinct = len(set(map(bytes, points.round(6))))
    if k is not None and k > distinct:
        raise InputError(f"{counted(distinct, 'different spectrum', 'different spectra')} cannot make {k} clusters")
    distances = cdist(points[:_SILHOUETTE_ROWS], points[:_SILHOUETTE_ROWS])
    best, labels = -np.inf, np.zeros(len(rows), np.int64)
    for count in range(2, min(_MOST_CHOSEN, distinct, len(rows) // 2) + 1) if k is None else [k]:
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
    fitted = frozen(power[rows])
    first = _coordinates(fitted[:_SILHOUETTE_ROWS])
    found = _describe(fitted, rows, labels[rows], cdist(first, first))
    return replace(found, names=[names[labels[own[0]]] for own in found.typical])


def priorities(scores: Floats, seed: int) -> NDArray[np.uint64]:
    """A random rank for each row that depends on its score alone, so that every reader draws the same sample."""
    with np.errstate(over="ignore"):
        bits = scores.astype(np.float32).view(np.uint32).astype(np.uint64)
    for key in np.random.SeedSequence(whole_number("seed", seed, 0)).generate_state(3, np.uint64):
        bits = (bits + key) * (key | np.uint64(1))
        bits ^= bits >> np.uint64(32)
    return bits


def lowest(keys: NDArray[Any], count: int) -> Indices:
    """The positions of the lowest keys, in order, and the earlier first among equals."""
    near = np.flatnonzero(keys <= np.partition(keys, count)[count]) if len(keys) > count else np.arange(len(keys))
    return near[np.argsort(keys[near], kind="stable")[:count]]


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
        raise InputError("column 'spectrum' holds lists of different lengths; score with one --points")
    if len(widths) and present.all():
        return to_numpy(lists.flatten()).reshape(len(lists), widths[0])
    power = np.full((len(lists), widths[0] if len(widths) else _FIRST_FINE_MODE + 1), np.nan)
    power[present] = to_numpy(lists.flatten()).reshape(present.sum(), power.shape[1])
    return power


def _by_block(function: Callable[[Floats], Any], power: Floats, threads: int | None) -> Any:
    starts = range(0, len(power) or 1, _BLOCK_ROWS)
    return np.concatenate(thread_map(lambda start: function(frozen(power[start:][:_BLOCK_ROWS])), starts, threads))


def _fitted_rows(totals: Floats, seed: int) -> Indices:
    rows = np.flatnonzero(np.isfinite(totals))
    if not len(rows):
        raise InputError("no outline has a spectrum to cluster")
    return rows[lowest(priorities(totals[rows], seed), FITTED_ROWS)]


@kernel
def _totals(power: Floats) -> Floats:
    """Each row's score, which is not finite unless the row is a spectrum."""
    totals = np.empty(len(power))
    for row in range(len(power)):
        total = 0.0
        for mode in range(power.shape[1]):
            total += power[row, mode] if power[row, mode] >= 0 else np.nan
        totals[row] = total
    return totals


@kernel
def _coordinates(power: Floats) -> Floats:
    """The traits, and with less weight the cumulative spectrum, which tells three lobes from six."""
    n_modes = power.shape[1]
    half = n_modes // 2 if n_modes // 2 >= _FIRST_NOISE_MODE else n_modes
    points = np.empty((len(power), len(TRAITS) + len(_DETAIL_MODES)))
    for row in range(len(power)):
        own, point = power[row], points[row]
        coarse = _sum(own, 2, _FIRST_FINE_MODE)
        lower, upper = _sum(own, _FIRST_FINE_MODE, half), _sum(own, half, n_modes)
        # m lobes put equal power at modes m - 1 and m + 1, so what mode 3 has over mode 5 is elongation.
        # An ellipse has overtones at modes 5 and 7, which belong to its elongation too.
        elongated = min(max(2 * (own[3] - own[5]), 0.0), own[3] + own[5] + min(own[5], own[7]))
        lobed = max(coarse - elongated, 0.0)
        # Jitter fills both halves of the modes, and spikes or ripples only one.
        fine = max(lower - _JITTER_RATIO * upper, upper - _JITTER_RATIO * lower, 0.0)
        for trait, part in enumerate((_ROUND_POWER, elongated, lobed, fine)):
            point[trait] = part / (_ROUND_POWER + elongated + lobed + fine)
        cumulative, start, scale = 0.0, 0, _DETAIL_WEIGHT / (own[0] + own[1] + coarse + lower + upper + _ROUND_POWER)
        for detail, mode in enumerate(_DETAIL_MODES):
            cumulative, start = cumulative + _sum(own, start, min(mode + 1, n_modes)), mode + 1
            point[len(TRAITS) + detail] = scale * cumulative
    return points


@inline
def _sum(values: Floats, start: int, stop: int) -> float:
    total = 0.0
    for index in range(start, stop):
        total += values[np.uint64(index)]
    return total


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
    sums, sizes, rows = distances @ np.eye(len(present))[own], np.bincount(own), np.arange(len(own))
    inside = sums[rows, own] / np.maximum(sizes[own] - 1, 1)
    sums[rows, own] = np.inf
    outside = (sums / sizes).min(axis=1)
    return float(np.mean((sizes[own] > 1) * (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)))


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
