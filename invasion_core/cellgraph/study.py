"""A table of metrics as an experiment: each sample's group, time point and values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.units import SampleUnits
from invasion_core.tables.groups import Rows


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
    replicates: SampleUnits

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
