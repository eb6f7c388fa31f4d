"""A table of metrics as an experiment: each sample's group, time point and values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.names import METRICS
from invasion_core.cellgraph.samples import group_codes, named_columns
from invasion_core.errors import InputError, ParameterError
from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.values.arrays import from_numpy, is_number, to_numpy
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

MOST_CELLS = 20_000

_NUMBERED = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)")


@dataclass(frozen=True)
class Study:
    """`values` is metric x sample. `group` and `time` index `group_labels` and the ascending `time_labels`."""

    table: pa.Table
    metrics: list[str]
    values: NDArray[np.float64]
    group: NDArray[np.intp]
    group_columns: pa.Table
    group_labels: list[str]
    time: NDArray[np.intp]
    time_name: str | None
    time_labels: list[str]
    time_positions: NDArray[np.float64]

    def _cell_sums(self, values: NDArray) -> NDArray[np.float64]:
        shape = len(self.time_labels), len(self.group_labels)
        cell = self.time * shape[1] + self.group
        return np.array([np.bincount(cell, np.nan_to_num(row), shape[0] * shape[1]).reshape(shape) for row in values])

    @cached_property
    def counts(self) -> NDArray[np.float64]:
        """Metric x time x group: how many samples have a value."""
        return self._cell_sums(~np.isnan(self.values) * 1.0)

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """Metric x time x group, NaN where no sample has a value."""
        return self._cell_sums(self.values) / np.where(self.counts > 0, self.counts, np.nan)

    @cached_property
    def deviations(self) -> NDArray[np.float64]:
        """Standard deviations of the replicates, NaN where there are fewer than two."""
        squares = self._cell_sums((self.values - self.means[:, self.time, self.group]) ** 2)
        return np.sqrt(squares / np.where(self.counts > 1, self.counts - 1, np.nan))

    @cached_property
    def signal(self) -> NDArray[np.float64]:
        """Per metric, a 95% lower bound on the share of the variance of `means` that is not replicate noise.

        Without replicates it is 1.
        """
        from scipy.special import fdtri

        cells = (1, 2)
        known = self.counts > 0
        with np.errstate(invalid="ignore", divide="ignore"):
            freedom = self.counts - known
            within = np.nansum(self.deviations**2 * freedom, cells) / freedom.sum(cells)
            noise = within * np.sum(1 / self.counts, cells, where=known) / known.sum(cells)
            centre = np.nansum(self.means, cells, keepdims=True) / known.sum(cells, keepdims=True)
            between = np.nansum((self.means - centre) ** 2, cells) / (known.sum(cells) - 1)
            chance = fdtri(known.sum(cells) - 1, freedom.sum(cells), 0.95)
            return np.clip(np.nan_to_num(1 - chance * noise / between, nan=1), 0, 1)


def read_study(
    table: pa.Table, by: str | Sequence[str], time: str | None, time_order: Sequence[str], distance: float | None
) -> tuple[Study, list[str]]:
    """The study, and notes on the rows that it leaves out."""
    found = {name: column for name in METRICS if (column := find_column(table.column_names, name))}
    if len(found) < 2:
        raise InputError(
            f"expected the output of `cellgraph metrics`, with columns such as {list_names(METRICS[:2])}; "
            f"the columns are {list_names(table.column_names)}"
        )
    keys = named_columns(table, by, "by")
    time_name = require_column(table.column_names, time, "time") if time else None
    if time_name in keys:
        raise ParameterError(f"{time_name!r} cannot be both --time and --by")
    if time_order and not time:
        raise ParameterError("--time-order needs --time")
    values = np.array([numbers(table, column) for column in found.values()])
    values[~np.isfinite(values)] = np.nan
    needed = [*keys, time_name] if time_name else keys
    chosen, labelled = _at_distance(table, distance), group_codes(table, needed)[0] >= 0
    notes = []
    if lacking := int((chosen & ~labelled).sum()):
        notes.append(f"left out {counted(lacking, 'row')} without a value of {', '.join(needed)}")
    rows = np.flatnonzero(chosen & labelled)
    if len(rows) < 2:
        raise InputError(f"there is nothing to compare in {counted(len(rows), 'usable sample')}")
    table = table.take(from_numpy(rows))

    group, firsts = group_codes(table, keys)
    columns = table.select(keys).take(from_numpy(firsts))
    labels = [" / ".join(map(_text, row.values())) for row in columns.to_pylist()] if keys else ["all"]
    steps, times, positions = _time_points(table, time_name, time_order)
    if len(times) * len(labels) > MOST_CELLS:
        raise InputError(
            f"{counted(len(times), 'time point')} of {counted(len(labels), 'group')} are too many; "
            f"their product may be at most {MOST_CELLS:,}"
        )
    return Study(table, list(found), values[:, rows], group, columns, labels, steps, time_name, times, positions), notes


def _text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _at_distance(table: pa.Table, distance: float | None) -> NDArray[np.bool_]:
    """Graphs of one sample at two distances are no replicates, so a sweep needs a choice."""
    name = find_column(table.column_names, "distance")
    if distance is None and not (name and len(np.unique(numbers(table, name))) > 1):
        return np.ones(len(table), bool)
    distances = numbers(table, require_column(table.column_names, "distance"))
    present = np.unique(distances).tolist()
    if distance not in present:
        raise ParameterError(f"choose one of the table's distances with --distance: {', '.join(map(_text, present))}")
    return distances == distance


def _time_points(table: pa.Table, name: str | None, order: Sequence[str]) -> tuple[NDArray, list[str], NDArray]:
    if name is None:
        return np.zeros(len(table), np.intp), [""], np.zeros(1)
    codes, firsts = group_codes(table, [name])
    column = table[name].take(from_numpy(firsts))
    labels = [_text(value) for value in column.to_pylist()]
    if order:
        listed = [str(label) for label in order]
        if unlisted := [label for label in labels if label not in listed]:
            raise ParameterError(f"--time-order lacks {list_names(unlisted)}")
        positions = np.array([float(listed.index(label)) for label in labels])
    elif is_number(column.type):
        positions = to_numpy(column).astype(np.float64)
    elif pa.types.is_temporal(column.type):
        positions = to_numpy(column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())) * 1.0
    elif all(re.fullmatch(r"\d{4}-\d\d-\d\d", label) for label in labels):
        positions = np.argsort(np.argsort(labels)) * 1.0
    else:
        parts = [found for label in labels if (found := _NUMBERED.fullmatch(label))]
        if len(parts) < len(labels) or len({(p[1].strip().casefold(), p[3].strip().casefold()) for p in parts}) > 1:
            raise InputError(
                f"the order of the time points {list_names(labels)} in {name!r} is unclear. "
                "Use numbers in one unit, or list them with --time-order"
            )
        # The dash in `day-3` is no minus sign.
        positions = np.array([abs(float(p[2])) if p[1][-1:].isalpha() else float(p[2]) for p in parts])
    positions, first, step = np.unique(positions, return_index=True, return_inverse=True)
    if not np.isfinite(positions).all():
        raise InputError(f"column {name!r} has an infinite time")
    return step[codes], [labels[index] for index in first], positions
