"""How often `analyze` finds that groups differ when their labels mean nothing.

`tests.null_check` runs the real studies, and `python -m tests.cellgraph.shuffling [DRAWS]` the simulated ones.
"""

import sys

import numpy as np

from invasion_core import cellgraph
from invasion_core.cellgraph.comparison import pair_tables
from invasion_core.cellgraph.study_table import read_study
from invasion_core.tables.frames import as_table

LEVEL = 0.1


def any_differ(table, by, time=None, unit=None):
    study, _ = read_study(as_table(table), by, time, unit=unit)
    return any(pair_tables(study, range(len(study.metrics)), LEVEL, "holm", 0)[0]["different"].to_pylist())


def shuffled_rate(metrics, group, donor, draws, unit=None):
    """Deal the donors' groups out again, `draws` times."""
    rng = np.random.default_rng(0)
    groups = metrics.groupby(donor)[group].first()
    deals = (dict(zip(groups.index, rng.permutation(groups), strict=True)) for _ in range(draws))
    tables = (metrics.assign(**{group: metrics[donor].map(deal)}) for deal in deals)
    return np.mean([any_differ(table, group, unit=unit) for table in tables])


def simulated_rate(design, draws):
    """Three groups that drift alike over four times, and units that each have their own level and course."""
    rng = np.random.default_rng(0)
    group, time, unit, _ = np.indices((3, 4, 1 if design == "one sample a time" else 4, 3)).reshape(4, -1)
    course = group * 4 + unit
    labels = {
        "followed": {"donor": course},
        "paired": {"donor": unit},
        "fixed": {"gel": course * 4 + time},
        "one sample a time": {"gel": course * 4 + time},
    }[design]
    owner = labels.get("gel", course)
    kept = ~((group == 0) & (time == 3))
    hits = 0
    for _ in range(draws):
        level, slope = rng.normal(size=(2, 5, 48))[:, :, owner]
        values = 3 * time + level + slope * time / 3 + rng.normal(0, 0.5, level.shape)
        columns = dict(zip(cellgraph.METRICS, values, strict=False)) | labels | {"line": group, "time": time}
        hits += any_differ({name: column[kept] for name, column in columns.items()}, "line", "time")
    return hits / draws


if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 500
    for design in ("followed", "paired", "fixed", "one sample a time"):
        print(f"Simulated, {design}: {simulated_rate(design, draws):.1%}")
