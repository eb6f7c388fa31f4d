"""Per-group sums, gathered in one pass. Model selection and variance components need nothing else."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.arrays import as_table, from_numpy
from invasion_core.errors import InputError, ParameterError
from invasion_core.jit import exact_kernel, frozen
from invasion_core.stats import observations
from invasion_core.stats.observations import SCALES, Floats
from invasion_core.threads import Progress, ordered_chain, thread_count
from invasion_core.values import label_codes

_PIECE_ROWS = 2**20


class Moments(NamedTuple):
    """Per group: the size, the mean less `origin`, and the sum of squared deviations from the mean."""

    sizes: Floats
    means: Floats
    squares: Floats
    origin: float

    def at_least(self, min_size: int) -> "Moments":
        kept = self.sizes >= min_size
        return Moments(self.sizes[kept], self.means[kept], self.squares[kept], self.origin)

    def obstacle(self) -> str | None:
        """Why variation within and between these groups cannot be compared."""
        if len(self.sizes) < 2:
            return "there is only one group" if len(self.sizes) else "no group is this large"
        if self.sizes.max() < 2:
            return "every group has a single value"
        if not np.abs(self.means).max() + np.sqrt(self.squares.max()) < 1e140:
            return "the values are too far apart to square"
        if not self.squares.any():
            return "the values are constant within every group"
        return None


@dataclass(frozen=True)
class GroupSums:
    """A table reduced to a few numbers per group. Groups are in order of size, then of mean."""

    labels: pa.Array
    scale: str
    by_scale: dict[str, Moments]
    """Both scales, on the same rows; only `linear` if some value has no logarithm."""
    left_out: dict[str, int]

    def comparable(self) -> Moments:
        """The moments on the chosen scale, if groups can be compared by them."""
        moments = self.by_scale[self.scale]
        if obstacle := moments.obstacle():
            raise InputError(f"groups cannot be compared: {obstacle}")
        return moments


def sum_groups(values: Any, groups: Any, *, scale: str = "log10") -> GroupSums:
    """Reduce values and their group labels: lists, or NumPy, Arrow, pandas or polars columns."""
    if len(values) != len(groups):
        raise InputError(f"there are {len(values):,} values and {len(groups):,} group labels")
    table = as_table({"value": _as_column(values), "group": _as_column(groups)})
    return sum_tables([table], group="group", value="value", scale=scale)


def as_group_sums(values: Any, groups: Any, scale: str | None) -> GroupSums:
    if not isinstance(values, GroupSums):
        if groups is None:
            raise ParameterError("give a group label for each value, or the result of sum_groups or sum_tables")
        return sum_groups(values, groups, scale=scale or "log10")
    if groups is not None or scale not in (None, values.scale):
        raise ParameterError("group sums already have their groups and their scale")
    return values


def sum_tables(
    tables: Iterable[Any],
    *,
    group: str = "tumor",
    value: str = "spectral_power",
    scale: str = "log10",
    threads: int | None = None,
    progress: Progress | None = None,
) -> GroupSums:
    """Reduce the pieces of a table, holding two or three at a time. A second thread fetches the next piece."""
    observations.check_scale(scale)
    totals = _Totals(scale)
    wholes = map(as_table, tables)
    pieces = (table.slice(start, _PIECE_ROWS) for table in wholes for start in range(0, len(table) or 1, _PIECE_ROWS))
    ahead = thread_count(threads) > 1 and not isinstance(tables, list)
    done = 0
    with closing(ordered_chain([lambda: pieces], 1, len, _PIECE_ROWS) if ahead else pieces) as stream:
        for piece in stream:
            totals.add(observations.observe(piece, group, value, scale))
            done += len(piece)
            if progress:
                progress(done, None)
    return totals.finish()


def _as_column(data: Any) -> Any:
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return data
    if hasattr(data, "to_arrow"):
        return data.to_arrow()
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind in "iuf" and data.dtype.isnative:
        return from_numpy(data)
    try:
        return pa.array(data, from_pandas=True)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"values and groups must each be one column of one type: {error}") from error


class _Totals:
    def __init__(self, scale: str) -> None:
        self.scale = scale
        self.labels: pa.Array | None = None
        self.reference = np.nan
        self.sums = {name: np.zeros((0, 4)) for name in SCALES}
        self.left_out = Counter[str]()

    def add(self, piece: observations.Observations) -> None:
        self.left_out += piece.left_out
        if not len(piece.values):
            return
        if self.labels is None:
            self.labels, self.reference = piece.labels[:0], observations.typical_value(piece.values)
        n_known = len(self.labels)
        places, self.labels = label_codes(pa.chunked_array([self.labels, piece.labels.cast(self.labels.type)]))
        if piece.values.min() <= 0:
            self.sums.pop("log10", None)
        for name, sums in self.sums.items():
            if len(self.labels) > n_known:
                self.sums[name] = sums = np.concatenate([sums, np.zeros((len(self.labels) - n_known, 4))])
            deviations = observations.from_reference(piece.values, self.reference, name)
            _accumulate(deviations, frozen(piece.codes, np.int32), frozen(places[n_known:], np.int32), sums)

    def finish(self) -> GroupSums:
        if self.labels is None:
            raise observations.refuse_no_rows(self.left_out)
        with np.errstate(all="ignore"):
            found = {name: self._moments(name) for name in self.sums}
        # An order that the values decide, so that a seed gives one result however the rows were sorted.
        sizes, means, squares, _ = found[self.scale]
        order = np.lexsort((squares, means, sizes))[np.count_nonzero(sizes == 0) :]
        ordered = {
            name: Moments(each.sizes[order], each.means[order], each.squares[order], each.origin)
            for name, each in found.items()
        }
        return GroupSums(self.labels.take(from_numpy(order)), self.scale, ordered, dict(self.left_out))

    def _moments(self, scale: str) -> Moments:
        sizes, firsts, totals, squares = self.sums[scale].T
        means, squares = firsts + totals / sizes, squares - totals * totals / sizes
        squares[squares <= sizes * observations.rounding_noise(means, self.reference, scale) ** 2] = 0
        return Moments(sizes, means, squares, observations.origin_of(self.reference, scale))


@exact_kernel
def _accumulate(values: Floats, codes: NDArray[np.int32], places: NDArray[np.int32], sums: Floats) -> None:
    """Per group: the count, its first value, and the sum and sum of squares of the distances from that value."""
    for row in range(len(values)):
        group = np.uint32(places[np.uint32(codes[row])])
        if sums[group, 0] == 0:
            sums[group, 1] = values[row]
        distance = values[row] - sums[group, 1]
        sums[group, 0] += 1
        sums[group, 2] += distance
        sums[group, 3] += distance * distance
