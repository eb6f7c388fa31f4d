"""Signs that what was taken for one sample is several, laid over each other."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.headings import OF_CELLS, SAMPLE_COLUMNS
from invasion_core.cellgraph.study import means_by
from invasion_core.errors import InputError
from invasion_core.tables.groups import Rows, distinct_rows, sorted_groups
from invasion_core.tables.results import take
from invasion_core.values.arrays import Floats, to_numpy

_PROBED_CELLS = 50_000
_FEWEST_CELLS = 20
# A packed spheroid has about 300 at the paper's distance.
_MOST_NEIGHBOURS = 1000
_MOST_COINCIDENT = 0.2
_MOST_SORTED_TYPES = 50
_SAMPLE_WORDS = {*SAMPLE_COLUMNS, "region", "core", "tile", "scene", "series", "stack", "section"} - OF_CELLS
_CELL_WORDS = {"cell", "type", "class", "cluster", "phenotype", "lineage", "area", "size", "intensity", "distance"}
_REMEDY = "Name the columns that tell samples apart with `by`, or take the table as it is with `one_sample=True`"


def refuse_overlap(points: Floats, samples: Rows, unused: pa.Table, rows: Rows, keys: Sequence[str]) -> None:
    """Stop if an `unused` column or repeated positions show an overlap. `rows` are the points' rows in `unused`."""
    probed = _probed(points, samples)
    if len(probed) < _FEWEST_CELLS:
        return
    points, samples, unused = points[probed], samples[probed], take(unused, rows[probed])
    labels = {name: distinct_rows(unused, [name])[0] for name in unused.column_names if _holds_labels(unused[name])}
    labels = {name: codes for name, codes in labels.items() if 0 < codes.max() < len(points) / 4}
    if labels:
        gaps, nearest = _nearest(points, samples)
        # The column with most values comes first, as others may only be groups of its samples.
        for name in sorted(labels, key=lambda name: -labels[name].max()):
            if _overlaps(name, labels[name], points, samples, gaps, nearest):
                settled = f"If they are one sample, say so with `by={','.join(keys)!r}`" if keys else ""
                raise InputError(
                    f"cells with different values of {name!r} lie over each other, so they seem to be separate "
                    f"samples. Split them with `by={','.join([*keys, name])!r}`. "
                    + (settled or "If they are one sample, say so with `one_sample=True`")
                )
    repeated = 1 - len(sorted_groups(samples, *points.T)[1]) / len(points)
    if repeated > _MOST_COINCIDENT:
        raise InputError(f"{repeated:.0%} of the nuclei lie exactly on another, so samples seem to overlap. {_REMEDY}")


def refuse_crowding(samples: Sequence[Floats], distance: float) -> None:
    """Stop if a sample's nuclei have more neighbours than a tissue has room for."""
    for points in samples:
        # Only the probes' own slabs are searched, which needs no tree.
        if len(points) > _MOST_NEIGHBOURS:
            probes = points[:: len(points) // 16]
            slabs = (points[np.abs(points[:, 0] - probe[0]) < distance] - probe for probe in probes)
            degree = np.mean([np.count_nonzero((slab**2).sum(axis=1) < distance**2) - 1 for slab in slabs])
            if degree > _MOST_NEIGHBOURS:
                raise InputError(
                    f"in a sample of {len(points):,} nuclei, each has about {degree:,.0f} others within {distance:g}. "
                    f"Either samples lie over each other, or `distance` is too large for these coordinates. {_REMEDY}"
                )


def _probed(points: Floats, samples: Rows) -> Rows:
    """Whole samples, the largest first. Of a huge one, the middle, which is as dense as the whole."""
    sizes = np.bincount(samples)
    largest = np.argsort(-sizes, kind="stable")
    n_taken = max(int(sizes[largest].cumsum().searchsorted(_PROBED_CELLS)), 1)
    rows = np.flatnonzero(np.isin(samples, largest[:n_taken]))
    if len(rows) > 2 * _PROBED_CELLS:
        squares = ((points[rows] - np.median(points[rows[::16]], axis=0)) ** 2).sum(axis=1)
        rows = np.sort(rows[np.argpartition(squares, _PROBED_CELLS)[:_PROBED_CELLS]])
    return rows


def _holds_labels(column: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(column.type):
        return len(np.unique(to_numpy(column[:1000]))) < min(len(column), 1000) / 4
    return not pa.types.is_nested(column.type)


def _apart(points: Floats, codes: Rows) -> Floats:
    """The points, with a fourth coordinate that puts different codes out of each other's reach."""
    return np.column_stack([points, codes * (4 * np.ptp(points, axis=0).max() + 1)])


def _nearest(points: Floats, codes: Rows) -> tuple[Floats, Rows]:
    """Each point's distance to the nearest other of its code, and which that is."""
    from scipy.spatial import KDTree

    placed = _apart(points, codes)
    gaps, found = KDTree(placed).query(placed, 2)
    return gaps[:, 1], np.where(found[:, 1] == np.arange(len(points)), found[:, 0], found[:, 1])


def _overlaps(name: str, labels: Rows, points: Floats, samples: Rows, gaps: Floats, nearest: Rows) -> bool:
    """Cell types mingle too. But they are named otherwise, are few, and keep their distance as all nuclei do."""
    unlike = labels != labels[nearest]
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    words |= {word.removesuffix("s") for word in words} | {word.removesuffix("id") for word in words}
    named_so = bool(words & _SAMPLE_WORDS) and not words & _CELL_WORDS
    shares = np.bincount(labels) / len(labels)
    in_runs = np.mean(labels[1:] != labels[:-1]) < (1 - shares @ shares) / 2
    has_many = len(shares) > _MOST_SORTED_TYPES
    # CODEX's `x_tile` is a cell's place within its tile.
    is_position = has_many and bool(words & {"x", "y"})
    if (named_so or (in_runs and has_many)) and not is_position and unlike.mean() > 0.3:
        # A bounding box's top edge also comes in runs, but each of its values keeps to a strip.
        centres = means_by(points.T[:2], labels)[:, labels].T
        spread_out = (points[:, :2] - centres).var(axis=0) >= points[:, :2].var(axis=0) / 10
        if spread_out.all():
            return True
    closest = gaps <= np.quantile(gaps, 0.05)
    return bool(unlike[closest].mean() > 0.8) and _ignore_each_other(points, samples, labels)


def _ignore_each_other(points: Floats, samples: Rows, labels: Rows) -> bool:
    """Whether nuclei keep their distance from those with their own label, but not from the others."""
    from scipy.spatial import KDTree
    from scipy.stats import fisher_exact

    parts = sorted_groups(samples, labels)[0]
    reach = np.quantile(_nearest(points, parts)[0], 0.25)
    if not 0 < reach < np.ptp(points, axis=0).max() / 4:
        return False

    def pairs(codes: Rows) -> NDArray[np.int64]:
        """Those within half the reach, and those in its outer half."""
        tree = KDTree(_apart(points, codes))
        within = (tree.count_neighbors(tree, [reach / 2, reach]) - len(points)) // 2
        return np.diff(within, prepend=0)

    alike = pairs(parts)
    odds, p_value = fisher_exact([pairs(samples) - alike, alike], alternative="greater")
    return bool(odds > 4 and p_value < 1e-4)
