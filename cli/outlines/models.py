"""`invasion-core models`."""

import math
from typing import Annotated, Any

import invasion_core as ic
from invasion_core.errors import blaming

from .. import options
from ..printing import print_written
from ..terminal import progress_bar
from . import stats_options as stats

_MODELS = ("one mean and variance", "a mean per group", "a mean and a variance per group")


def models(
    scores: stats.Scores,
    *,
    output: stats.Output = None,
    replicates: stats.Replicates = 10_000,
    min_sizes: Annotated[
        list[int] | None,
        options.option(
            "Leave out tumors with fewer organoids: a row for each size.",
            "--min-size",
            metavar="N...",
            min=1,
            unset="1 to 10",
        ),
    ] = None,
    columns: stats.Columns,
    unit: stats.Unit = None,
    at: stats.OneTime = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Ask whether tumors differ in mean, in variance, or not at all.

    Example: invasion-core models scores.parquet -o models.csv
    """
    from invasion_core.io.results import check_outputs
    from invasion_core.pipeline.outlines.statistics import model_verdict

    check_outputs(output, inputs=[scores])
    columns = {**columns, "at": at}
    sums = stats.read_sums(scores, columns, unit, threads)
    settings: dict[str, Any] = {"replicates": replicates, "min_sizes": min_sizes or list(range(1, 11)), "seed": seed}
    with blaming(scores), progress_bar("Resampling") as progress:
        table = ic.stats.compare_models(sums, **settings, threads=threads, progress=progress)
    stats.save([(output, table)], "models", {**columns, "unit": unit, **settings})
    rows = table.to_pylist()
    chance = "p" if replicates else "posterior"
    shown = ["min_size", "n_groups", "n_obs", *(f"{name}_model{k}" for name in ("score", chance) for k in range(3))]
    any_biased = any(row["biased"] for row in rows)
    stats.print_columns(table, [*shown, "biased"] if any_biased else shown, len(rows))
    print("\n" + "; ".join(f"model {index}: {text}" for index, text in enumerate(_MODELS)))
    if errors := [row[f"se_model{k}"] for row in rows for k in range(3) if row[f"se_model{k}"] is not None]:
        print(f"Means of {replicates:,} bootstrap replicates, with a Monte Carlo error of at most {max(errors):.2g}")
    if any_biased:
        print("A biased row has groups of two to four, which favour model 2 even where all share one variance")
    print(model_verdict(table, "group"))
    if rows[0]["better_scale"]:
        digits = abs(rows[0]["log10_scale_advantage"]) / math.log(10)
        print(f"The {rows[0]['better_scale']} scale fits better, by a Bayes factor of 10^{digits:.1f}")
    elif "log10" not in sums.by_scale:
        print("The scales were not compared, because some values have no logarithm")
    stats.print_left_out(ic.stats.left_out(table))
    print_written(output)
