"""What a run reports about itself, gathered in flat memory."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.arrays import to_numpy

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

_MOST_KEPT = 1_000_000


@dataclass
class BatchSummary:
    output: Path
    n_outlines: int = 0
    seconds: float = 0.0
    not_scored: Counter[str] = field(default_factory=Counter)
    """The number of rows with each status other than "ok"."""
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
        places = np.multiply(QUANTILES, len(ordered) - 1)
        low, high = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
        return dict(zip(QUANTILES, (low + (high - low) * (places % 1)).tolist(), strict=True))

    def add(self, scores: pa.Table) -> None:
        power = to_numpy(scores["spectral_power"])
        if scores["spectral_power"].null_count:
            self.not_scored.update(scores["status"].filter(scores["spectral_power"].is_null()).to_pylist())
        self.n_outlines += len(scores)
        self._keep(power[~np.isnan(power)], self.sampled_fraction)
        if self._n_kept > _MOST_KEPT:
            kept, self._kept, self._n_kept = np.concatenate(self._kept), [], 0
            self.sampled_fraction /= 2
            self._keep(kept, 0.5)

    def _keep(self, values: NDArray[np.float64], fraction: float) -> None:
        if fraction < 1.0:
            values = values[np.random.default_rng([self.n_outlines, self._n_kept]).random(len(values)) < fraction]
        self._kept.append(values)
        self._n_kept += len(values)
