"""`invasion-core power`."""

from typing import Annotated, Any

import invasion_core as ic
from invasion_core.errors import ParameterError, blaming

from ..options import argument, option
from ..printing import print_written
from . import stats_options as stats


def power(
    pilot: Annotated[str | None, argument("Scores of a pilot study, which set the variance ratio.")] = None,
    *,
    output: stats.Output = None,
    tumors: Annotated[int | None, option("The number of tumors.")] = None,
    organoids: Annotated[int | None, option("The number of organoids from each tumor.")] = None,
    r2: Annotated[float | None, option("The share of variance that a feature explains.", "--r2")] = None,
    power: Annotated[float | None, option("The chance of detecting it.", unset="0.8")] = None,
    alpha: Annotated[float | None, option("The two-sided level, which is divided by --tests.", unset="0.05")] = None,
    tests: Annotated[
        int | None, option("The number of features tested.", min=1, max=10**15, unset="20,000, or 1 with --alpha")
    ] = None,
    ratio: Annotated[float | None, option("The variance within tumors over that between them.", unset="2.6")] = None,
    fraction: stats.Fraction = 0.27,
    paper: Annotated[bool, option("Use the paper's formulas, which ask for too few tumors.", "--paper")] = False,
    columns: stats.Columns,
) -> None:
    """Plan a study: solve for whichever of --tumors, --organoids, --r2 and --power is not given.

    Example: invasion-core power --tumors 50 --organoids 100
    """
    from invasion_core.io.results import check_outputs, write_files
    from invasion_core.stats.power import GENES, PUBLISHED_RATIO

    check_outputs(output, inputs=[pilot])
    if pilot and ratio is not None:
        raise ParameterError("give a pilot table or --ratio, not both")
    if alpha is None:
        alpha, tests = 0.05, tests or GENES
    tests = tests or 1
    if not 0 < alpha < 1:
        raise ParameterError(f"--alpha must be between 0 and 1, not {alpha}")
    left_out = {}
    if pilot:
        sums = stats.read_sums(pilot, columns)
        with blaming(pilot):
            ratio, left_out = ic.stats.variance_ratio(sums), sums.left_out
    ratio = PUBLISHED_RATIO if ratio is None else ratio
    design: dict[str, Any] = {"tumors": tumors, "organoids": organoids, "r2": r2, "power": power}
    design |= {"alpha": alpha / tests, "ratio": ratio, "fraction": fraction, "paper": paper}
    table = ic.stats.solve_power(**design)
    write_files(
        [(output, table)] if output else [],
        parameters={"command": "power", "pilot": pilot, **design, "left_out": left_out},
    )
    beside = [name for name in table.column_names if paper and name.startswith("t_test_")]
    stats.print_columns(table, ["test", "tumors", "organoids", "r2", "power", *beside], len(table))
    print(f"\nSolved for {table['solved_for'][0]}, at a level of {alpha:g} / {tests:,} = {alpha / tests:.3g} per test")
    print(f"Variance within tumors is {ratio:.3g} times that between; each pool takes {100 * fraction:g}% of a tumor")
    if paper:
        print("The paper's formulas take variances as known. The t_test columns allow for estimating them")
    stats.print_left_out(left_out)
    print_written(output)
