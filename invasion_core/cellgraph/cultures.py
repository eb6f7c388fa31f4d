"""Synthetic cultures that cluster, disperse or stay as they are."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from invasion_core.errors import ParameterError, whole_number
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import from_strings

PAPER_HOURS = (10, 16, 24, 72, 120, 168)
# The share of cells in colonies, at the first and at the last time point.
BEHAVIOURS = {"clustering": (0.0, 0.95), "dispersing": (0.95, 0.0), "static": (0.5, 0.5)}

_MOST_ROWS = 20_000_000
_CELLS_PER_COLONY = 15
_COLONY_SD, _DEPTH = 18.0, 100.0
_AREA_PER_CELL = 900.0**2 / 150


def simulate(
    *,
    lines: int = 3,
    times: Sequence[float] = PAPER_HOURS,
    replicates: int = 5,
    cells: int = 150,
    dimensions: int = 3,
    seed: int = 0,
) -> pa.Table:
    """Nuclei with `line`, `behaviour`, `time`, `replicate`, `x`, `y` and, in three dimensions, `z`, in micrometres.

    Lines take the `BEHAVIOURS` in turn. Each sample is drawn afresh, as gels fixed at each time point are. The
    default field is 900 x 900 x 100, and it widens with `cells` so that their density stays the same.
    """
    shape = whole_number("lines", lines, 1), len(times), whole_number("replicates", replicates, 1)
    cells, axes = whole_number("cells", cells, 1), whole_number("dimensions", dimensions, 2, 3)
    hours = np.unique(np.asarray(times, np.float64))
    if not 0 < len(hours) == len(times) or not np.isfinite(hours).all():
        raise ParameterError(f"`times` must be distinct numbers, not {list(times)}")
    if (n_rows := shape[0] * shape[1] * shape[2] * cells) > _MOST_ROWS:
        raise ParameterError(f"that would make {n_rows:,} nuclei, and the limit is {_MOST_ROWS:,}")

    rng = np.random.default_rng(whole_number("seed", seed, 0))
    line, time, replicate = np.indices(shape).reshape(3, -1)
    behaviour, n_colonies = line % len(BEHAVIOURS), max(cells // _CELLS_PER_COLONY, 1)
    first, last = np.array(list(BEHAVIOURS.values()))[behaviour].T
    share = first + (last - first) * ((hours - hours[0]) / (np.ptp(hours) or 1))[time]
    n_gathered = rng.binomial(cells, share)
    # Nuclei are drawn independently, so those in colonies may as well be each sample's first.
    gathered = (np.arange(cells) < n_gathered[:, None]).ravel()
    colony = (n_colonies * np.arange(len(line))).repeat(n_gathered) + rng.integers(n_colonies, size=n_gathered.sum())

    names = list(BEHAVIOURS)
    if lines > len(names):
        names = [f"{name}_{number}" for number in range(1, lines // len(names) + 2) for name in names]
    if (hours % 1 == 0).all() and np.abs(hours).max() < 2**53:
        hours = hours.astype(np.int64)
    columns = {
        "line": take(from_strings(names), line.repeat(cells)),
        "behaviour": take(from_strings(list(BEHAVIOURS)), behaviour.repeat(cells)),
        "time": hours[time].repeat(cells),
        "replicate": (replicate + 1).repeat(cells),
    }
    side = (cells * _AREA_PER_CELL) ** 0.5
    for axis, length in zip("xyz"[:axes], (side, side, _DEPTH), strict=False):
        # In widths of the field, so that mirroring at its walls is the distance to the nearest even number.
        near = rng.normal(0, _COLONY_SD / length, len(colony))
        near += rng.random(len(line) * n_colonies)[colony]
        places = rng.random(n_rows)
        places[gathered] = np.abs(near - 2 * np.rint(near / 2))
        columns[axis] = np.round(places * length, 2)
    return result_table(columns)
