"""`invasion-core growth`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import invasion_core as ic
from invasion_core.errors import ParameterError, blaming, require
from invasion_core.wording import counted, format_cell

from . import growth_options as shared
from . import options
from .growth_simulate import simulate
from .printing import print_table, print_written
from .terminal import progress_bar

if TYPE_CHECKING:
    from invasion_core.growth import GrowthFit

app = typer.Typer(help="Explore, compare and randomise growth curves.", no_args_is_help=True)

_READING_OPTIONS = ("id", "time", "value", "animal", "start", "date_order", "exclude", "floor", "average_repeats")


def _reading_options(arguments: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {name: arguments[name] for name in _READING_OPTIONS} | more


def _prior(help: str, metavar: str = "SCALE") -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=shared.PRIORS)


@app.command()
def explore(
    file: shared.File,
    output: shared.Folder = None,
    drop_fold: Annotated[float, typer.Option(help="Flag a reading this many times under its neighbours.")] = 3.0,
    id: shared.Id = None,
    treatment: shared.Treatment = None,
    time: shared.Time = None,
    value: shared.Value = None,
    animal: shared.Animal = None,
    cage: shared.Cage = None,
    ignore_cages: shared.IgnoreCages = False,
    start: shared.Start = None,
    date_order: shared.Order = None,
    exclude: shared.Exclude = None,
    floor: shared.Floor = None,
    average_repeats: shared.AverageRepeats = False,
) -> None:
    """Draw the curves, and flag single-point drops and failed grafts.

    Example: invasion-core growth explore study.csv -o explored
    """
    settings = _reading_options(locals(), treatment=treatment, cage=False if ignore_cages else cage)
    if output:
        _check_folder(output)
    with blaming(file):
        result = ic.growth.explore(shared.read_study(file, settings), drop_fold=drop_fold, **settings)
    if output:
        from invasion_core.report.growth import explore_page

        _write(output, result, explore_page(result).html(), file, "explore", settings | {"drop_fold": drop_fold})
    print_table(result.readings, 50)
    print(f"\n{counted(len(result.flags), 'flag')}. Nothing flagged is left out unless you give it to --exclude.")
    if len(result.flags):
        print_table(result.flags)
    _finish(result.notes, output)


@app.command()
def fit(
    file: shared.File,
    control: Annotated[str, typer.Option(metavar="ARM", help="The arm that the others are compared with.")],
    output: shared.Folder = None,
    random: Annotated[shared.Random, typer.Option(help="'intercept' is the paper's model.")] = shared.Random.slope,
    pairs: Annotated[shared.Pairs, typer.Option(help="Which arms to compare.")] = shared.Pairs.all,
    replicates: Annotated[
        int | None, typer.Option(help="Bootstrap replicates.", show_default="2,000, or 40 a pair")
    ] = None,
    draws: Annotated[int, typer.Option(help="Posterior draws, over four chains.")] = 8000,
    level: Annotated[float, typer.Option("--confidence", help="The level of intervals.")] = 0.95,
    spline_df: Annotated[int, typer.Option(help="Degrees of freedom of the start-to-end splines.")] = 3,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    prior_level: Annotated[str | None, _prior("Normal, on each arm's first level: 7,2 for flux.", "MEAN,SD")] = None,
    prior_rate: Annotated[str | None, _prior("Normal, on each arm's growth rate.", "MEAN,SD")] = None,
    prior_level_sd: Annotated[float | None, _prior("Half-normal, on SDs of level.")] = None,
    prior_rate_sd: Annotated[float | None, _prior("Half-normal, on SDs of growth rate.")] = None,
    prior_noise_sd: Annotated[float | None, _prior("Half-normal, on the SD of a reading.")] = None,
    prior_correlation: Annotated[float, _prior("LKJ, on the correlation of level and rate.", "SHAPE")] = 2.0,
    id: shared.Id = None,
    treatment: shared.Treatment = None,
    time: shared.Time = None,
    value: shared.Value = None,
    animal: shared.Animal = None,
    cage: shared.Cage = None,
    ignore_cages: shared.IgnoreCages = False,
    start: shared.Start = None,
    date_order: shared.Order = None,
    exclude: shared.Exclude = None,
    floor: shared.Floor = None,
    average_repeats: shared.AverageRepeats = False,
) -> None:
    """Compare growth rates between arms, by bootstrap tests and a Bayesian fit.

    Example: invasion-core growth fit study.csv --control Control -o fitted
    """
    settings = _reading_options(locals(), treatment=treatment, cage=False if ignore_cages else cage)
    settings |= {"control": control, "random": random, "pairs": pairs, "replicates": replicates, "draws": draws}
    settings |= {"level": level, "spline_df": spline_df, "seed": seed}
    normals = shared.parse_normal(prior_level, "--prior-level"), shared.parse_normal(prior_rate, "--prior-rate")
    priors = ic.growth.Priors(*normals, prior_level_sd, prior_rate_sd, prior_noise_sd, prior_correlation)
    from invasion_core.io.draws import draws_netcdf, require_netcdf

    if output:
        _check_folder(output)
        require_netcdf()
    with blaming(file), progress_bar("Fitting") as progress:
        table = shared.read_study(file, settings)
        result = ic.growth.fit(table, priors=priors, threads=threads, progress=progress, **settings)
    if output:
        from invasion_core.report.growth import fit_page

        settings |= {"replicates": result.replicates, "priors": asdict(result.posterior.priors)}
        _write(output, result, fit_page(result).html(), file, "fit", settings, draws_netcdf(result))
    _print_fit(result)
    _finish(result.notes, output)


def _print_fit(result: "GrowthFit") -> None:
    shrinks = result.rates["halving_time"].null_count < len(result.rates)
    levels = " in ".join(f"{level}s" for level in result.model.random_covariance)
    parts = {
        f"Tests of equal growth rates. p_value is from {result.replicates:,} bootstrap replicates, "
        "with Holm's correction over the pairs": result.tests.select(["comparison", "p_value", "chi2", "df", "p_chi2"]),
        f"Growth rates of {result.curves.value_name!r} in {result.curves.rate_unit}, "
        f"with {result.level * 100:g}% bootstrap intervals": (
            result.rates.drop_columns(["se"] + ["halving_time"] * (not shrinks))
        ),
        "Differences in growth rate": result.differences.drop_columns("se"),
        "Their posteriors; p_positive is P(effect > 0)": result.effects.drop_columns(["sd", "median", "ess_tail"]),
        f"Readings, with a random {'level and rate' if result.model.design.slopes else 'level'} for {levels}": (
            result.readings
        ),
    }
    for index, (heading, table) in enumerate(parts.items()):
        print("\n" * (index > 0) + heading)
        print_table(table, 50)


@app.command()
def randomize(
    file: shared.File,
    groups: Annotated[int | None, typer.Option(help="How many groups.")] = None,
    names: Annotated[str | None, typer.Option(metavar="A,B", help="The groups' names, drawn at random.")] = None,
    block: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Split evenly within this, such as cage. Repeatable.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="A folder, or a .csv, .tsv or .parquet for the sheet alone.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="Swaps to try.", show_default="20,000 or more, by size")
    ] = None,
    seed: options.Seed = 0,
    id: shared.Id = None,
    time: shared.Time = None,
    value: shared.Value = None,
    animal: shared.Animal = None,
    start: shared.Start = None,
    date_order: shared.Order = None,
    exclude: shared.Exclude = None,
    floor: shared.Floor = None,
    average_repeats: shared.AverageRepeats = False,
) -> None:
    """Assign whole animals to groups whose curves before treatment are alike.

    Example: invasion-core growth randomize study.csv --groups 3 --block cage -o groups
    """
    settings = _reading_options(locals(), block=block, steps=steps, seed=seed)
    settings["groups"] = names.split(",") if names else groups
    if settings["groups"] is None or (names and groups not in (None, len(settings["groups"]))):
        raise ParameterError("give --groups, or --names, or both with a name for each group")
    from invasion_core.io.writer import check_table_path, write_table

    sheet_only = output and output.suffix[1:].isalpha() and not output.is_dir()
    if output and sheet_only:
        check_table_path(output)
    elif output:
        _check_folder(output)
    with blaming(file):
        result = ic.growth.randomize(shared.read_study(file, settings), **settings)
    if output and sheet_only:
        write_table(result.assignment, output, parameters={"command": "growth randomize"} | settings, inputs=[file])
    elif output:
        from invasion_core.report.growth import randomize_page

        _write(output, result, randomize_page(result).html(), file, "randomize", settings)
    print_table(result.assignment.drop_columns("seed"), 25 if output else len(result.assignment))
    print(f"\nImbalance {result.imbalance:.3g}, from {result.trace['total'][0].as_py():.3g} at random; seed {seed}")
    print_table(result.balance, 50)
    _finish(result.notes, output)


app.command()(simulate)


def _check_folder(folder: Path) -> None:
    from invasion_core.io.atomic import check_writable

    require("matplotlib", "growth")
    check_writable(folder / "report.html")


def _write(
    folder: Path, result: Any, report: str, file: Path, command: str, settings: dict[str, Any], draws: bytes = b""
) -> None:
    from invasion_core.io.results import write_results

    parameters = {"command": f"growth {command}", "input": file.name} | settings
    record = json.dumps({"version": ic.__version__, "parameters": parameters, "notes": result.notes}, indent=2)
    files = {f"{name}.csv": table for name, table in result.tables().items()}
    files |= {"report.html": report, "parameters.json": record + "\n"} | ({"draws.nc": draws} if draws else {})
    write_results(folder, files, inputs=[file])


def _finish(notes: list[str], output: Path | None) -> None:
    print("".join(f"\nNote: {format_cell(note)}" for note in notes), end="\n" * bool(notes))
    if output:
        print_written(output)
