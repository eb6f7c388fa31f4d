"""Explore, compare and randomise growth curves."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import invasion_core as ic
from invasion_core.errors import ParameterError
from invasion_core.values.wording import counted, format_cell

from .. import options
from ..options import column, option
from ..parsing import shown_first
from ..printing import print_folder, print_table, print_written
from ..terminal import progress_bar
from . import study_options as study

if TYPE_CHECKING:
    from invasion_core.growth import GrowthFit


def explore(
    file: study.File,
    *,
    output: options.Folder = None,
    report: options.Report = True,
    drop_fold: Annotated[float, option("Flag a reading this many times under its neighbours.")] = 3.0,
    arms: study.Arms,
    reading: study.Reading,
) -> None:
    """Draw the curves, and flag single-point drops and failed grafts.

    Example: invasion-core growth explore study.csv -o explored
    """
    from invasion_core.pipeline.growth import explore_file

    result = explore_file(file, output, report=report, **reading, **arms, drop_fold=drop_fold)
    print_table(result.readings, 50)
    print(f"\n{counted(len(result.flags), 'flag')}. Nothing flagged is left out unless you give it to --exclude.")
    if len(result.flags):
        print_table(result.flags)
    print_folder(output, result.notes)


@shown_first("output", "control", "end", "endpoint", "plate_map", others="The analysis")
def fit(
    file: study.File,
    *,
    output: options.Folder = None,
    report: options.Report = True,
    control: Annotated[str, option("The arm that the others are compared with.", metavar="NAME")],
    end: Annotated[
        str | None,
        option("The last time to compare, or `all`.", metavar="TIME", unset="while all arms were followed"),
    ] = None,
    endpoint: Annotated[
        str | None, option("A reading, or a growth such as 4x, for Kaplan-Meier and log-rank.", metavar="SIZE")
    ] = None,
    combination: Annotated[
        str | None, option("Two agents and both together, for Bliss.", metavar="A,B,AB", unset="from the arms' names")
    ] = None,
    random: Annotated[Literal["slope", "intercept"], option("`intercept` is the paper's model.")] = "slope",
    pairs: Annotated[Literal["all", "control"], option("Which arms to compare.")] = "all",
    replicates: Annotated[int | None, option("Bootstrap replicates.", unset="2,000, or 40 a pair")] = None,
    draws: Annotated[int | None, option("Posterior draws, over four chains.", unset="8,000, or more if needed")] = None,
    confidence: options.Confidence = 0.95,
    spline_df: Annotated[int, option("Degrees of freedom of the start-to-end splines.")] = 3,
    arms: study.Arms,
    reading: study.Reading,
    priors: study.Priors,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Compare arms: responses, growth rates, growth inhibition, time to an endpoint and synergy.

    Example: invasion-core growth fit study.csv --control Control -o fitted
    """
    settings = {name: value for name, value in locals().items() if name not in ("file", "output", "arms", "reading")}
    from invasion_core.pipeline.growth import fit_file

    settings |= reading | arms | {"priors": ic.growth.Priors(**priors)}
    settings |= {"end": _parse_end(end), "combination": options.parse_names(combination) or None}
    with progress_bar("Fitting") as progress:
        result = fit_file(file, output, **settings, progress=progress)
    _print_fit(result)
    print_folder(output, result.notes)


def _parse_end(text: str | None) -> float | str | None:
    if text is None:
        return None
    try:
        return "all" if text.lower() == "all" else float(text)
    except ValueError:
        raise ParameterError(f"--end takes a time counted from time 0, or all, not {text!r}") from None


def _print_fit(result: "GrowthFit") -> None:
    shrinks = result.rates["halving_time"].null_count < len(result.rates)
    levels = " in ".join(f"{level}s" for level in result.model.random_covariance)
    ratios = ["ratio", "ratio_low", "ratio_high", "p_value"]
    parts = {
        "Responses; complete ones fell below the detection limit, and some may have relapsed": result.responses,
        f"Tests of equal growth rates. p_value is from {result.replicates:,} bootstrap replicates, "
        "with Holm's correction over the pairs": result.tests.select(
            ["comparison", "p_value", "chi2", "df", "start", "end"]
        ),
        f"Growth rates of {result.curves.value_name!r} in {result.curves.rate_unit}, "
        f"with {result.confidence * 100:g}% bootstrap intervals": (
            result.rates.drop_columns(["se"] if shrinks else ["se", "halving_time"])
        ),
        "Differences in growth rate": result.differences.drop_columns("se"),
        "Their posteriors; p_positive is P(effect > 0)": result.effects.drop_columns(["sd", "median", "ess_tail"]),
        "Growth inhibition in percent": result.inhibition.select(
            ["comparison", "end", "inhibition", "low", "high", "p_value"]
        ),
        "Area under the curve": result.auc.select(["comparison", "end", "auc", "auc_control", *ratios]),
        "Time to the endpoint, with log-rank tests": result.survival.drop_columns("p_uncorrected"),
        "Departure from Bliss independence; under 1 is synergy": result.bliss.select(["combination", "end", *ratios]),
        f"Readings, with a random {'level and rate' if result.model.reduced.slopes else 'level'} for {levels}": (
            result.readings
        ),
    }
    print("\n".join(map(format_cell, result.findings)))
    for heading, table in parts.items():
        if len(table):
            print(f"\n{heading}")
            print_table(table, 50)


def randomize(
    file: study.File,
    *,
    output: Annotated[
        Path | None,
        options.output("A folder, or a .parquet, .csv or .tsv for the assignment alone.", metavar="FILE|DIR"),
    ] = None,
    report: options.Report = True,
    groups: Annotated[int | None, option("The number of groups.")] = None,
    names: Annotated[str | None, option("The groups' names, drawn at random.", metavar="A,B")] = None,
    block: Annotated[
        list[str] | None, column("Split evenly within this, such as cage. Repeatable.", panel=None)
    ] = None,
    steps: Annotated[int | None, option("Swaps to try.", unset="20,000 or more, by size")] = None,
    reading: study.Reading,
    seed: options.Seed = 0,
) -> None:
    """Assign whole animals to groups whose curves before treatment are alike.

    Example: invasion-core growth randomize study.csv --groups 2 --block cage -o groups
    """
    from invasion_core.pipeline.growth import randomize_file

    named = options.parse_names(names)
    wanted = named or groups
    if wanted is None or (named and groups not in (None, len(named))):
        raise ParameterError("give --groups, or --names, or both with a name for each group")
    result = randomize_file(file, output, wanted, report=report, steps=steps, seed=seed, block=block, **reading)
    print_table(result.assignment.drop_columns("seed"), 25 if output else len(result.assignment))
    print(f"\nImbalance {result.imbalance:.3g}, from {result.trace['total'][0].as_py():.3g} at random; seed {seed}")
    print_table(result.balance, 50)
    print_folder(output, result.notes)


@shown_first("output", "arms", "animals", "times", others="The study and its noise")
def simulate(
    output: Annotated[Path, options.output()],
    arms: Annotated[
        str, option("Each arm's growth rate, in log10 per day.", metavar="NAME=RATE,NAME=RATE")
    ] = "Control=0.03,Drug=0.01",
    animals: Annotated[int, option("Animals in each arm.")] = 8,
    glands: Annotated[int, option("Measured units in each animal.")] = 1,
    cage_size: Annotated[int | None, option("Animals in each cage.", unset="no cages")] = None,
    times: Annotated[
        str, option("The times measured, in days from the start of treatment.", metavar="T,T")
    ] = "-21,-14,-7,0,7,14,21,28,35",
    level: Annotated[float, option("The mean of log10 y at time 0.")] = 7.0,
    level_sd: Annotated[float, option("Its SD between animals.")] = 0.25,
    rate_sd: Annotated[float, option("The SD of growth rates between animals.")] = 0.005,
    noise_sd: Annotated[float, option("The SD of a reading, in log10.")] = 0.1,
    missing: Annotated[float, option("The chance that a value is absent.")] = 0.0,
    drops: Annotated[int, option("Readings that are 100 times too low.")] = 0,
    failed_grafts: Annotated[int, option("Units that never grow.")] = 0,
    wide: Annotated[bool, option("Write a column per day.", "--wide")] = False,
    seed: options.Seed = 0,
) -> None:
    """Make a synthetic study with known growth rates.

    Example: invasion-core growth simulate --animals 12 --cage-size 3 -o study.csv
    """
    settings = {name: value for name, value in locals().items() if name not in ("output", "arms")}
    settings |= {"rates": _parse_arms(arms), "times": options.parse_numbers(times, "--times")}
    from invasion_core.io.results import check_outputs
    from invasion_core.io.writer import write_table

    check_outputs(output)
    table = ic.growth.simulate(**settings)
    write_table(table, output, parameters={"command": "growth simulate"} | settings)
    print_written(output)


def _parse_arms(text: str) -> dict[str, float]:
    parts = [part.rpartition("=") for part in text.split(",")]
    names = [name.strip() for name, _, _ in parts]
    if len(set(names) - {""}) < len(names):
        raise ParameterError(f"--arms takes distinct names with rates, such as Control=0.03,Drug=0.01, not {text!r}")
    return {name: options.parse_numbers(rate, "--arms")[0] for name, (_, _, rate) in zip(names, parts, strict=True)}


SUBCOMMANDS = (explore, fit, randomize, simulate)
