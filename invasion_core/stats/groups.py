"""Per-group sums, gathered in one pass. Model selection and variance components need nothing else."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError
from invasion_core.runtime.jit import aligned_zeros, exact_kernel, frozen
from invasion_core.runtime.threads import Progress
from invasion_core.stats import observations
from invasion_core.stats.grouping import checking_units
from invasion_core.stats.observations import SCALES
from invasion_core.stats.ordering import Indices
from invasion_core.stats.pieces import reduce_pieces
from invasion_core.tables.frames import as_table
from invasion_core.tables.left_out import no_usable_rows
from invasion_core.tables.objects import judged
from invasion_core.tables.roles import Names
from invasion_core.values.arrays import Floats, from_numpy, is_text
from invasion_core.values.labels import label_codes, refuse_near_twins

_SUMS = 8


class Moments(NamedTuple):
    """Per group: the size, the mean less `origin`, and the sum of squared deviations. In order of size."""

    sizes: Floats
    means: Floats
    squares: Floats
    origin: float

    def obstacles(self, starts: Indices) -> list[str | None]:
        """Why variation within and between the groups from each start on cannot be compared."""
        largest = np.maximum.accumulate(np.array([self.squares, np.abs(self.means)])[:, ::-1], axis=1)
        counts = len(self.sizes) - starts
        return list(map(self._obstacle, counts.tolist(), *largest[:, counts - 1].tolist()))

    def _obstacle(self, n_groups: int, squares: float, mean: float) -> str | None:
        if n_groups < 2:
            return "there is only one group" if n_groups else "no group is this large"
        if self.sizes[-1] < 2:
            return "every group has a single value"
        if squares == 0:
            return "the values are constant within every group"
        return None if 1e-280 < squares < 1e280 and mean < 1e140 else "the values are too large or too small to square"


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
        if obstacle := moments.obstacles(np.zeros(1, np.int64))[0]:
            raise InputError(f"groups cannot be compared: {obstacle}")
        return moments


def sum_groups(values: Any, groups: Any, *, scale: str = "log10") -> GroupSums:
    """Reduce values and their group labels: lists, or NumPy, Arrow, pandas or polars columns."""
    if len(values) != len(groups):
        raise InputError(f"there are {len(values):,} values and {len(groups):,} group labels")
    table = as_table({"value": observations.one_column(values), "group": observations.one_column(groups)})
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
    unit: Names = None,
    at: object = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> GroupSums:
    """Reduce the pieces of a table, holding a few at a time. The next is fetched meanwhile.

    Groups such as treatments, which have tumors or other replicates inside or across them, are refused. `unit` names
    the column of replicates, which may be the `group` itself. Rows of several times are refused too, unless `at`
    chooses one.
    """
    totals = _Totals(scale, group)
    wholes = checking_units((judged(as_table(table)) for table in tables), group, value, unit, at)
    # Hashing the labels takes most of the time, and needs no order.
    observe = partial(observations.observe, group=group, value=value, scale=scale, at=at)
    with closing(reduce_pieces(observe, wholes, threads, progress, read_ahead=not isinstance(tables, list))) as pieces:
        totals.add(pieces)
    return totals.finish()


class _Totals:
    """Running sums, with a row for each label that any piece has had."""

    def __init__(self, scale: str, group: str) -> None:
        self.scale, self.group = scale, group
        self.labels: pa.Array | None = None
        self.reference = np.nan
        self.scales = list(SCALES)
        self.sums = np.zeros((0, _SUMS))
        self.left_out = Counter[str]()

    def add(self, pieces: Iterable[observations.Observations]) -> None:
        for values, codes, labels, _, left_out in pieces:
            self.left_out += left_out
            if not len(labels):
                continue
            places = frozen(self._places(labels), np.int32)
            if not len(values):
                continue
            if np.isnan(self.reference):
                self.reference = float(np.median(values))
            if values.min() <= 0:
                self.scales = ["linear"]
            scaled = [observations.from_reference(values, self.reference, name) for name in self.scales]
            _accumulate(scaled[0], scaled[-1], frozen(codes, np.int32), places, self.sums)

    def _places(self, labels: pa.Array) -> NDArray[np.integer]:
        """The row of `sums` for each label. New labels get new rows."""
        if self.labels is None:
            places, self.labels = np.arange(len(labels), dtype=np.int32), labels
        else:
            if is_text(labels.type) and not is_text(self.labels.type):
                # As numbers, `1.1` and `1.10` would be one.
                self.labels = self.labels.cast(labels.type)
            places, self.labels = label_codes(pa.chunked_array([self.labels, labels.cast(self.labels.type)]))
        if len(self.labels) > len(self.sums):
            known = self.sums
            self.sums = aligned_zeros(max(len(self.labels), 2 * len(known)) * _SUMS).reshape(-1, _SUMS)
            self.sums[: len(known)] = known
        return places[-len(labels) :]

    def finish(self) -> GroupSums:
        if self.labels is None or np.isnan(self.reference):
            raise no_usable_rows(self.left_out)
        # No one piece need have had both spellings.
        refuse_near_twins(self.labels, self.group)
        with np.errstate(all="ignore"):
            found = {name: self._moments(name) for name in self.scales}
        # An order that the values decide, so that a seed gives one result however the rows were sorted.
        sizes, means, squares, _ = found[self.scale]
        order = np.lexsort((squares, means, sizes))[np.count_nonzero(sizes == 0) :]
        ordered = {
            name: Moments(each.sizes[order], each.means[order], each.squares[order], each.origin)
            for name, each in found.items()
        }
        return GroupSums(self.labels.take(from_numpy(order)), self.scale, ordered, dict(self.left_out))

    def _moments(self, scale: str) -> Moments:
        sizes = self.sums[:, 0]
        firsts, totals, squares = self.sums.T[1:4] if scale == "log10" else self.sums.T[4:7]
        means = firsts + totals / sizes
        squares = np.maximum(squares - totals * totals / sizes, 0)
        squares[np.sqrt(squares / sizes) <= observations.rounding_noise(means, self.reference, scale)] = 0
        return Moments(sizes, means, squares, observations.origin_of(self.reference, scale))


@exact_kernel
def _accumulate(
    logs: Floats, linear: Floats, codes: NDArray[np.int32], places: NDArray[np.int32], sums: Floats
) -> None:
    """Per group, the count and then for each scale: its first value, and the sum and sum of squares from there."""
    for row in range(len(codes)):
        group = np.uint32(places[np.uint32(codes[row])])
        if sums[group, 0] == 0:
            sums[group, 1], sums[group, 4] = logs[row], linear[row]
        on_log, on_linear = logs[row] - sums[group, 1], linear[row] - sums[group, 4]
        sums[group, 0] += 1
        sums[group, 2] += on_log
        sums[group, 3] += on_log * on_log
        sums[group, 5] += on_linear
        sums[group, 6] += on_linear * on_linear
