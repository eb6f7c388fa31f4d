"""`invasion-core screen analyze`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from invasion_core.errors import blaming, require
from invasion_core.wording import format_cell

from . import options
from .printing import print_table, print_written
from .terminal import progress_bar

if TYPE_CHECKING:
    from invasion_core.screen.analysis import Analysis

_COLUMNS, _HITS, _CLASSES = "Columns, where they are not recognised", "Hits and readout", "Classification"
_HITS_SHOWN = 15


class Test(StrEnum):
    mahalanobis = "mahalanobis"
    chi_square = "chi_square"
    wilks = "wilks"


def _option(panel: str, text: str, default: str | bool = True) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel=panel)


def analyze(
    profiles: Annotated[
        Path, typer.Argument(help="Well profiles, `batch` scores, or a CellProfiler table.", readable=False)
    ],
    control: Annotated[str, typer.Option(help="The compound in the negative control wells.")] = "DMSO",
    no_control: Annotated[
        bool, typer.Option("--no-control", help="Centre each plate on all its wells, and only classify and match.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="A folder for the tables and report.html.")
    ] = None,
    plate_map: Annotated[
        Path | None, typer.Option(help="A table with a row per well, or a grid, if the profiles name no compounds.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.html beside the tables.")] = True,
    alpha: Annotated[float, _option(_HITS, "The false discovery rate, and 1 - the level of intervals.")] = 0.05,
    test: Annotated[Test, _option(_HITS, "The test that decides what is active.")] = Test.mahalanobis,
    components: Annotated[int | None, _option(_HITS, "Principal components to use.", "90% of the variance")] = None,
    readout: Annotated[
        str | None, _option(_HITS, "The feature for effects, dose-response curves and Z'.", "the invasion score")
    ] = None,
    positive_control: Annotated[str | None, _option(_HITS, "The compound whose highest dose gives Z'.")] = None,
    label: Annotated[str | None, _option(_CLASSES, "The column to predict, such as cell_line.", "moa")] = None,
    fold_by: Annotated[str | None, _option(_CLASSES, "The column whose wells share a fold.", "compound")] = None,
    max_features: Annotated[int, _option(_CLASSES, "How many features forward selection takes.")] = 10,
    repeats: Annotated[int, _option(_CLASSES, "How often ten folds are dealt. 0 skips classification.")] = 3,
    plate: Annotated[str | None, _option(_COLUMNS, "The plate.")] = None,
    well: Annotated[str | None, _option(_COLUMNS, "The well.")] = None,
    compound: Annotated[str | None, _option(_COLUMNS, "The compound, gene or other perturbation.")] = None,
    concentration: Annotated[str | None, _option(_COLUMNS, "The concentration, in any one unit.")] = None,
    moa: Annotated[str | None, _option(_COLUMNS, "The mechanism of action.")] = None,
    batch: Annotated[str | None, _option(_COLUMNS, "The batch, for neighbours from another one.")] = None,
    feature: Annotated[list[str] | None, _option(_COLUMNS, "Only these, such as 'Nuclei_*'. Repeatable.")] = None,
    exclude_feature: Annotated[
        list[str] | None, _option(_COLUMNS, "Numbers that are not features. Repeatable.")
    ] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Find active compounds, their dose trajectories and their mechanisms in well profiles.

    Example: invasion-core screen analyze profiles.parquet --control DMSO -o results
    """
    from invasion_core.io.results import write_results
    from invasion_core.io.tables import read_table
    from invasion_core.screen import analysis
    from invasion_core.screen.analysis.layout import label_headers

    if output and report:
        require("matplotlib", "screen")
    columns = analysis.Columns(
        plate, well, compound, concentration, moa, batch, features=feature or (), exclude=exclude_feature or ()
    )
    settings: dict[str, Any] = {
        "control": None if no_control else control,
        "alpha": alpha,
        "test": test.value,
        "components": components,
        "readout": readout,
        "positive_control": positive_control,
        "label": label,
        "group": fold_by,
        "max_features": max_features,
        "repeats": repeats,
        "seed": seed,
    }
    labels = list(filter(None, (label, fold_by)))
    table = read_table(profiles, expect=[concentration or "concentration"], text=[*label_headers(columns), *labels])
    layout = None
    if plate_map:
        from invasion_core.pipeline.screen_wells import read_map_table

        layout = read_map_table(plate_map, columns, labels)
    with blaming(profiles), progress_bar("Classifying") as progress:
        result = analysis.analyze(
            table, columns=columns, plate_map=layout, threads=threads, progress=progress, **settings
        )
    if output:
        page = None
        if report:
            from invasion_core.report.screen import screen_page

            page = screen_page(result, profiles.name).html()
        write_results(
            output,
            {**result.tables(), "report.html": page},
            parameters={"command": "screen analyze", **settings, "columns": asdict(columns)},
            inputs=[path for path in (profiles, plate_map) if path],
        )
    _print_summary(result)
    if output:
        print_written(output)


def _print_summary(result: "Analysis") -> None:
    for line in result.findings():
        print(format_cell(line))
    if (strongest := result.strongest_hits()) is not None and len(strongest):
        print()
        print_table(strongest, _HITS_SHOWN)
        print()
    for line in result.normalized.remarks():
        print(f"Note: {format_cell(line)}")
    for part, reason in result.absent.items():
        print(f"No {part}: {format_cell(reason)}")
