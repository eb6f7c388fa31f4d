"""`invasion-core power`."""

from typing import Annotated, Any

import invasion_core as ic
from invasion_core.errors import ParameterError, blaming
from invasion_core.values.wording import format_cell

from ..options import argument, option
from ..parsing import shown_first
from ..printing import print_written
from . import stats_options as stats


@shown_first("output", "tumors", "organoids", "r2", "effect", "power", others="The tests")
def power(
    pilot: Annotated[str | None, argument("Scores of a pilot study, which set the variances.")] = None,
    *,
    output: stats.Output = None,
    tumors: Annotated[int | None, option("The number of tumors.", "--tumors", "--mice")] = None,
    organoids: Annotated[int | None, option("The number of organoids from each tumor.")] = None,
    r2: Annotated[float | None, option("The share of variance that a feature explains.", "--r2")] = None,
    effect: Annotated[
        float | None, option("Plan a treatment experiment, to find this ratio of treated to control, such as 0.5.")
    ] = None,
    power: Annotated[float | None, option("The chance of detecting it.", unset="0.8")] = None,
    alpha: Annotated[float | None, option("The two-sided level, which is divided by --tests.", unset="0.05")] = None,
    tests: Annotated[
        int | None,
        option("The number of features tested.", min=1, max=10**15, unset="20,000; 1 with --alpha or a treatment"),
    ] = None,
    ratio: Annotated[float | None, option("The variance within tumors over that between them.", unset="2.6")] = None,
    fraction: stats.Fraction = 0.27,
    paper: stats.Paper = False,
    columns: stats.Columns,
    treatment: stats.Treatment = None,
    unit: stats.Unit = None,
    at: stats.OneTime = None,
) -> None:
    """Plan a study: solve for whichever of --tumors, --organoids, --r2 and --power is not given.

    With a pilot and --effect or --treatment, plan a treatment experiment: the --mice in each arm, and --organoids.

    Example: invasion-core power --tumors 50 --organoids 100
    """
    from invasion_core.io.results import check_outputs, write_files
    from invasion_core.stats.power import GENES, PUBLISHED_RATIO

    check_outputs(output, inputs=[pilot])
    if pilot and ratio is not None:
        raise ParameterError("give a pilot table or --ratio, not both")
    is_experiment = effect is not None or treatment is not None
    if alpha is None:
        alpha, tests = 0.05, tests or (1 if is_experiment else GENES)
    tests = tests or 1
    if not 0 < alpha < 1:
        raise ParameterError(f"--alpha must be between 0 and 1, not {alpha}")
    if is_experiment:
        if not pilot or r2 is not None or paper or at:
            raise ParameterError("a treatment experiment is planned from a pilot table, without --r2, --paper or --at")
        if not unit and columns["group"] != "tumor":
            unit = [columns["group"]]
        plan: dict[str, Any] = {"effect": effect, "n_units": tumors, "organoids": organoids, "power": power}
        plan |= {"alpha": alpha / tests, "treatment": treatment, "unit": unit}
        _plan_experiment(pilot, output, plan | {"value": columns["value"], "scale": columns["scale"]})
        return
    left_out = {}
    if pilot:
        sums = stats.read_sums(pilot, {**columns, "at": at}, unit)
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


def _plan_experiment(pilot: str, output: str | None, settings: dict[str, Any]) -> None:
    from invasion_core.pipeline.outlines.statistics import read_judged
    from invasion_core.stats.planning import CAUTION

    scores = read_judged(pilot, [settings["value"]])
    with blaming(pilot):
        table = ic.stats.plan_experiment(scores, **settings)
    stats.save([(output, table)], "power", {"pilot": pilot, **settings})
    stats.print_columns(table, ["effect", "n_units", "organoids", "power", "cautious"], len(table))
    row = table.to_pylist()[0]
    print(f"\nSolved for {row['solved_for']}, at a level of {row['alpha']:.3g}, for the test of `compare`")
    print(format_cell(f"The pilot has {row['replicates']}"))
    if row["paired"]:
        print("n_units replicates each get both arms, as in the pilot, with that many organoids in each arm")
    else:
        print("Each arm has n_units replicates of its own, with that many organoids from each")
    print(f"The variance is {row['var_between']:.3g} between replicates, and {row['var_within']:.3g} within them")
    print(f"cautious is the answer at the upper {CAUTION:.0%} confidence limit of the variance between them")
    if table["cautious"].null_count:
        print("Where it is blank, no number of organoids would then be enough")
    stats.print_left_out(ic.stats.left_out(table))
    print_written(output)
