"""`invasion-core variance`."""

from typing import Any

import invasion_core as ic
from invasion_core.errors import blaming

from .. import options
from ..printing import print_table, print_written
from ..terminal import progress_bar
from . import stats_options as stats


def variance(
    scores: stats.Scores,
    *,
    output: stats.Output = None,
    replicates: stats.Replicates = 10_000,
    confidence: options.Confidence = 0.95,
    columns: stats.Columns,
    unit: stats.Unit = None,
    at: stats.OneTime = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Split the variance of scores into that between tumors and that within them.

    Example: invasion-core variance scores.parquet -o variance.csv
    """
    from invasion_core.io.results import check_outputs

    check_outputs(output, inputs=[scores])
    columns = {**columns, "at": at}
    sums = stats.read_sums(scores, columns, unit, threads)
    settings: dict[str, Any] = {"replicates": replicates, "confidence": confidence, "seed": seed}
    with blaming(scores), progress_bar("Resampling") as progress:
        table = ic.stats.variance_components(sums, **settings, threads=threads, progress=progress)
    stats.save([(output, table)], "variance", {**columns, "unit": unit, **settings})
    _print_estimates(table.to_pylist()[0], replicates, confidence)
    stats.print_left_out(ic.stats.left_out(table))
    print_written(output)


def _print_estimates(row: dict[str, Any], replicates: int, confidence: float) -> None:
    import numpy as np

    from invasion_core.stats.variance import ESTIMATES, FEWEST_GROUPS_FOR_INTERVALS
    from invasion_core.tables.results import result_table

    n_groups, n_obs = row["n_groups"], row["n_obs"]
    p = f"{row['p_value']:.4g}" if row["neg_log10_p"] < 300 else f"10^-{row['neg_log10_p']:.1f}"
    print(f"{n_obs:,} values in {n_groups:,} groups")
    print(f"F({n_groups - 1}, {n_obs - n_groups}) = {row['f_statistic']:.4g}, p_value = {p}\n")
    intervals = replicates and n_groups >= FEWEST_GROUPS_FOR_INTERVALS
    endings = {"estimate": ""} | ({"low": "_low", "high": "_high"} if intervals else {})
    columns = {title: np.array([row[name + end] for name in ESTIMATES], float) for title, end in endings.items()}
    print_table(result_table({"": list(ESTIMATES), **columns}))
    if intervals:
        print(f"\n{100 * confidence:g}% intervals from {replicates:,} bootstrap replicates")
    elif replicates:
        print(f"\nIntervals need at least {FEWEST_GROUPS_FOR_INTERVALS} groups")
