"""A table of metrics as an experiment: each sample's group, time point and values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.names import METRICS, is_mixing
from invasion_core.cellgraph.units import Replicates, find_replicates
from invasion_core.errors import InputError, ParameterError
from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.tables.design import EACH_ROW
from invasion_core.tables.groups import Rows, distinct_rows, group_rows
from invasion_core.tables.left_out import no_usable_rows, usable_rows
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import Names, named_column, named_columns
from invasion_core.values.arrays import is_number, is_text, to_numpy
from invasion_core.values.labels import label_text, match_labels
from invasion_core.values.numeric import numbers
from invasion_core.values.times import parse_times
from invasion_core.values.wording import counted

MOST_CELLS = 20_000


@dataclass(frozen=True)
class Study:
    """The replicates that an analysis uses: each `unit` in each of its groups and times, with its samples averaged.

    `values` has a row per metric and a column per replicate, and `table` has each one's first sample. `group` and
    `time` give its place in `group_labels` and in `time_labels`, which run from first to last.
    """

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
    unit: NDArray[np.intp]
    replicates: Replicates

    def periods(self) -> dict[str, NDArray[np.bool_]]:
        """Pooled over all times, a rising and a falling line look alike, so each half also stands alone."""
        n_times = len(self.time_labels)
        early = np.arange(n_times) < n_times // 2
        return {"all": np.ones(n_times, bool)} | ({"early": early, "late": ~early} if n_times > 1 else {})

    def _cell_sums(self, values: NDArray) -> NDArray[np.float64]:
        shape = len(self.time_labels), len(self.group_labels)
        cell = self.time * shape[1] + self.group
        return np.array([np.bincount(cell, np.nan_to_num(row), shape[0] * shape[1]).reshape(shape) for row in values])

    @cached_property
    def counts(self) -> NDArray[np.float64]:
        """Metric x time x group: how many replicates have a value."""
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


def means_by(values: NDArray[np.float64], codes: Rows) -> NDArray[np.float64]:
    """Each row's mean over the columns that have each code, or NaN where none of them has a value."""
    sums = np.array([np.bincount(codes, row) for row in np.nan_to_num(values)])
    counts = np.array([np.bincount(codes, row) for row in ~np.isnan(values)])
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def read_study(
    table: pa.Table,
    by: str | Sequence[str],
    time: str | None,
    time_order: Sequence[str] = (),
    distance: float | None = None,
    date_order: str | None = None,
    unit: Names = None,
) -> tuple[Study, dict[str, int]]:
    """The study, and how many rows it leaves out for each reason."""
    found = {name: column for name in METRICS if (column := find_column(table.column_names, name))}
    found |= {name: name for name in table.column_names if is_mixing(name)}
    if len(found) < 2:
        raise InputError(
            f"expected the output of `cellgraph metrics`, with columns such as {list_names(METRICS[:2])}; "
            f"the columns are {list_names(table.column_names)}"
        )
    keys = named_columns(table.column_names, by, "by")
    time_name = named_column(table.column_names, time, "time") if time else None
    if time_name in keys:
        raise ParameterError(f"{time_name!r} cannot be both `time` and `by`")
    if time_order and not time:
        raise ParameterError("`time_order` needs `time`")
    values = np.array([numbers(table, column) for column in found.values()])
    values[~np.isfinite(values)] = np.nan
    needed = [*keys, time_name] if time_name else keys
    checks = {
        "at another distance": _at_distance(table, distance),
        f"without a value of {', '.join(needed)}": group_rows(table, needed).codes >= 0,
    }
    usable, reasons = usable_rows(len(table), checks)
    if not usable.any():
        raise no_usable_rows(reasons)
    if usable.sum() == 1:
        raise InputError("there is nothing to compare in 1 usable sample")
    table, values = take(table, np.flatnonzero(usable)), values[:, usable]

    # With neither groups nor times, the models are of the samples themselves.
    replicates = find_replicates(table, group_rows(table, keys), unit if needed else unit or EACH_ROW, time_name)
    known = replicates.codes >= 0
    if not known.all():
        reasons[f"without a value of {replicates.column}"] = int(np.count_nonzero(~known))
        table, values = take(table, np.flatnonzero(known)), values[:, known]
    groups = group_rows(table, keys)
    labels = groups.names(" / ") if keys else ["all"]
    steps, times, positions = _time_points(table, time_name, time_order, date_order)
    if len(times) * len(labels) > MOST_CELLS:
        raise InputError(
            f"{counted(len(times), 'time point')} of {counted(len(labels), 'group')} are too many; "
            f"their product may be at most {MOST_CELLS:,}"
        )
    units = replicates.codes[known]
    # In the table's own order.
    cells, firsts = distinct_rows(
        result_table({"group": groups.codes, "time": steps, "unit": units}), ["group", "time", "unit"]
    )
    study = Study(
        table=take(table, firsts),
        metrics=list(found),
        values=means_by(values, cells),
        group=groups.codes[firsts],
        group_columns=groups.labels,
        group_labels=labels,
        time=steps[firsts],
        time_name=time_name,
        time_labels=times,
        time_positions=positions,
        unit=units[firsts],
        replicates=replicates,
    )
    return study, reasons


def _at_distance(table: pa.Table, distance: float | None) -> NDArray[np.bool_]:
    """Graphs of one sample at two distances are no replicates, so a sweep needs a choice."""
    name = find_column(table.column_names, "distance")
    if distance is None and not (name and len(np.unique(numbers(table, name))) > 1):
        return np.ones(len(table), bool)
    distances = numbers(table, require_column(table.column_names, "distance"))
    present = np.unique(distances).tolist()
    if distance not in present:
        choices = ", ".join(map(label_text, present))
        raise ParameterError(f"choose one of the table's distances with `distance`: {choices}")
    return distances == distance


def _time_points(
    table: pa.Table, name: str | None, order: Sequence[str], date_order: str | None
) -> tuple[NDArray, list[str], NDArray]:
    """Each row's time point, and the points' labels and positions from first to last."""
    if name is None:
        return np.zeros(len(table), np.intp), [""], np.zeros(1)
    points = group_rows(table, [name], natural=True)
    labels, column = points.names(), points.labels[name]
    if order:
        positions = _listed_positions(labels, order)
    elif is_text(column.type):
        positions = _written_positions(labels, name, date_order)
    elif is_number(column.type):
        positions = to_numpy(column).astype(np.float64)
    else:
        positions = np.arange(len(labels), dtype=np.float64)
    if not np.isfinite(positions).all():
        raise InputError(f"column {name!r} has an infinite time")
    ascending = np.argsort(positions, kind="stable")
    labels, positions = [labels[index] for index in ascending], positions[ascending]
    if (tied := np.diff(positions) == 0).any():
        at = int(tied.argmax())
        raise InputError(
            f"column {name!r} has both {labels[at]!r} and {labels[at + 1]!r}. Spell them alike if they are "
            "one time point, or list all time points with `time_order` if they are two"
        )
    return np.argsort(ascending)[points.codes], labels, positions


def _listed_positions(labels: list[str], order: Sequence[str]) -> NDArray[np.float64]:
    places = match_labels(labels, list(dict.fromkeys(map(label_text, order))))
    if (places < 0).any():
        raise ParameterError(f"`time_order` lacks {list_names(labels[at] for at in np.flatnonzero(places < 0))}")
    return places.astype(np.float64)


def _written_positions(labels: list[str], name: str, date_order: str | None) -> NDArray[np.float64]:
    try:
        return parse_times(labels, date_order, serials=False, any_unit=True).times
    except InputError as error:
        raise InputError(f"column {name!r}: {error}. Or list the time points in order with `time_order`") from error
