"""`invasion-core power`."""

from typing import Annotated, Any

import typer

import invasion_core as ic
from invasion_core.errors import ParameterError, blaming

from . import stats_options as shared
from .printing import print_table


def power(
    pilot: Annotated[str | None, typer.Argument(help="Scores of a pilot study, which set the variance ratio.")] = None,
    tumors: Annotated[int | None, typer.Option(help="The number of tumors.")] = None,
    organoids: Annotated[int | None, typer.Option(help="The number of organoids from each tumor.")] = None,
    r2: Annotated[float | None, typer.Option("--r2", help="The share of variance that a feature explains.")] = None,
    power: Annotated[float | None, typer.Option(help="The chance of detecting it.", show_default="0.8")] = None,
    alpha: Annotated[
        float | None, typer.Option(help="The two-sided level, which is divided by --tests.", show_default="0.05")
    ] = None,
    tests: Annotated[
        int | None,
        typer.Option(min=1, max=10**15, help="How many features are tested.", show_default="20,000, or 1 with --alpha"),
    ] = None,
    ratio: Annotated[
        float | None, typer.Option(help="The variance within tumors over that between them.", show_default="2.6")
    ] = None,
    fraction: shared.Fraction = 0.27,
    output: shared.Output = None,
    group: shared.Group = "tumor",
    value: shared.Value = "spectral_power",
    scale: shared.ScaleOption = shared.Scale.log10,
) -> None:
    """Plan a study: solve for whichever of --tumors, --organoids, --r2 and --power is not given.

    Example: invasion-core power --tumors 50 --organoids 100
    """
    from invasion_core.stats.power import GENES, PUBLISHED_RATIO

    inputs = [pilot] if pilot else []
    shared.check_outputs([output], inputs)
    if pilot and ratio is not None:
        raise ParameterError("give a pilot table or --ratio, not both")
    tests, alpha = tests or (GENES if alpha is None else 1), 0.05 if alpha is None else alpha
    if not 0 < alpha < 1:
        raise ParameterError(f"--alpha must be between 0 and 1, not {alpha}")
    if pilot:
        sums = shared.read_sums(pilot, group, value, scale)
        with blaming(pilot):
            ratio = ic.stats.variance_ratio(sums)
        shared.print_left_out(sums.left_out)
    ratio = PUBLISHED_RATIO if ratio is None else ratio
    design: dict[str, Any] = {"tumors": tumors, "organoids": organoids, "r2": r2, "power": power}
    design |= {"alpha": alpha / tests, "ratio": ratio, "fraction": fraction}
    table = ic.stats.solve_power(**design)
    print_table(table.drop_columns(["alpha", "ratio", "fraction", "solved_for"]))
    print(f"\nSolved for {table['solved_for'][0]}, at a level of {alpha:g} / {tests:,} = {alpha / tests:.3g} per test")
    print(f"Variance within tumors is {ratio:.3g} times that between; each pool takes {100 * fraction:g}% of a tumor")
    print("The paper's formulas take variances as known. Plan by the t_test columns, which allow for estimating them")
    shared.finish([(table, output)], inputs, command="power", pilot=pilot, **design)
