"""What a run reports about itself, gathered in flat memory."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.io.location import Location
from invasion_core.tables.object_rules import LEFT_OUT, REASONS
from invasion_core.values.arrays import to_numpy

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

_MOST_KEPT = 1_000_000


@dataclass
class BatchSummary:
    output: Location
    n_outlines: int = 0
    """Written by this run."""
    n_earlier: int = 0
    """In a data set's parts that were there already."""
    n_parts: int | None = None
    seconds: float = 0.0
    not_scored: Counter[str] = field(default_factory=Counter)
    """The number of rows with each status other than "ok"."""
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of rows with each reason in the column `left_out`. They are written, but not among `quantiles`."""
    exclusions_used: set[int] = field(default_factory=set, repr=False)
    skipped: dict[str, str] = field(default_factory=dict)
    """The message for each input file that could not be read."""
    notes: list[str] = field(default_factory=list)
    sampled_fraction: float = 1.0
    """The share of scores behind `quantiles`: all of them up to a million, then a random sample."""
    _kept: list[NDArray[np.float64]] = field(default_factory=list, repr=False)
    _n_kept: int = field(default=0, repr=False)

    @property
    def n_scored(self) -> int:
        return self.n_outlines - self.not_scored.total()

    @property
    def quantiles(self) -> dict[float, float]:
        """Quantiles of `spectral_power`; empty if no row was scored."""
        if not self._n_kept:
            return {}
        # Sorting is quicker here than np.quantile's partitions and imports.
        ordered = np.sort(np.concatenate(self._kept))
        values = np.interp(np.multiply(QUANTILES, len(ordered) - 1), np.arange(len(ordered)), ordered)
        return dict(zip(QUANTILES, values.tolist(), strict=True))

    def add(self, table: pa.Table) -> None:
        """Count a table of scores, or of converted outlines."""
        self.n_outlines += len(table)
        if table.column_names[-2:] == ["x", "y"]:
            return
        power = to_numpy(table["spectral_power"])
        if table["spectral_power"].null_count:
            self.not_scored.update(table["status"].filter(table["spectral_power"].is_null()).to_pylist())
        if LEFT_OUT in table.column_names and table[LEFT_OUT].null_count < len(table):
            reasons = table[LEFT_OUT].to_pylist()
            self.left_out.update(reason for reason in reasons if reason in REASONS)
            power = power[[reason not in REASONS for reason in reasons]]
        self._keep(power[~np.isnan(power)], self.sampled_fraction)
        self.thinned(_MOST_KEPT)

    def merge(self, other: Self) -> None:
        self.n_outlines += other.n_outlines
        self.not_scored += other.not_scored
        self.left_out += other.left_out
        self.exclusions_used |= other.exclusions_used
        self._thin_to(other.sampled_fraction)
        for values in other._kept:
            self._keep(values, self.sampled_fraction / other.sampled_fraction)
        self.thinned(_MOST_KEPT)

    def thinned(self, most: int) -> Self:
        while self._n_kept > most:
            self._thin_to(self.sampled_fraction / 2)
        return self

    def _thin_to(self, fraction: float) -> None:
        if fraction < self.sampled_fraction:
            kept = np.concatenate([np.empty(0), *self._kept])
            self._kept, self._n_kept = [], 0
            self._keep(kept, fraction / self.sampled_fraction)
            self.sampled_fraction = fraction

    def _keep(self, values: NDArray[np.float64], fraction: float) -> None:
        if fraction < 1.0:
            values = values[np.random.default_rng([self.n_outlines, len(values)]).random(len(values)) < fraction]
        self._kept.append(values)
        self._n_kept += len(values)
