"""`invasion-core report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from invasion_core.errors import require
from invasion_core.wording import format_cell

from . import options, reading_options
from . import stats_options as shared
from .list_options import app_with_lists
from .printing import print_written
from .runs import finish
from .terminal import progress_bar

app = app_with_lists()


class FigureFormat(StrEnum):
    svg = "svg"
    pdf = "pdf"
    png = "png"


@app.callback(invoke_without_command=True)
@reading_options.with_reading_options
def report(
    inputs: Annotated[list[str], typer.Argument(help="Anything that `batch` takes, or a table of scores.")],
    output: Annotated[str, typer.Option("-o", "--output", help="The page to write.")] = "report.html",
    group: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The column that says which tumor a row is from.", show_default="tumor"),
    ] = None,
    features: Annotated[
        list[str] | None,
        typer.Option("--feature", metavar="NAME...", help="Columns to test against invasion.", show_default="area"),
    ] = None,
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Also save each figure in this folder.")] = None,
    figure_format: Annotated[
        FigureFormat, typer.Option(case_sensitive=False, help="For --figures.")
    ] = FigureFormat.svg,
    title: Annotated[str, typer.Option(help="The page's heading.")] = "Invasion report",
    value: shared.Value = "spectral_power",
    scale: shared.ScaleOption = shared.Scale.log10,
    min_size: Annotated[int, typer.Option(min=1, help="Feature tests leave out tumors with fewer organoids.")] = 5,
    replicates: shared.Replicates = 10_000,
    clusters: Annotated[
        int | None, typer.Option("-k", "--clusters", help="How many fingerprints.", show_default="chosen")
    ] = None,
    points: options.Points = 256,
    weights: options.WeightsOption = options.Weights.published,
    pixel_size: options.PixelSize = None,
    resample: options.Resample = True,
    smooth: options.Smooth = "auto",
    seed: options.Seed = 0,
    threads: options.Threads = None,
    **reading: Any,
) -> None:
    """Write one page with the findings, the paper's figures and quality control.

    Example: invasion-core report contours.parquet --group tumor --feature k14 -o report.html
    """
    require("matplotlib", "report")
    from invasion_core.pipeline.report import check_outputs, make_report

    check_outputs(output, figure_format.value)
    with progress_bar("Reading and drawing") as progress:
        made = make_report(
            inputs,
            group=group,
            features=features or (),
            value=value,
            scale=scale.value,
            min_size=min_size,
            replicates=replicates,
            clusters=clusters,
            title=title,
            seed=seed,
            threads=threads,
            progress=progress,
            **options.shape_arguments(points, weights, pixel_size, resample, smooth),
            **reading,
        )
        made.save(output, figures, figure_format.value)
    for finding in made.page.findings:
        print(format_cell(finding.replace("\u00b2", "2")))
    print_written(output, figures)
    finish(made.skipped)
