"""`invasion-core report`."""

from pathlib import Path
from typing import Annotated, Literal

from invasion_core.errors import require
from invasion_core.values.flags import with_flags
from invasion_core.values.wording import format_cell

from .. import options
from ..options import option
from ..parsing import shown_first
from ..printing import fail_if_skipped, print_written
from ..terminal import progress_bar
from . import options as outlines, stats_options as stats


@shown_first(
    "output", "group", "features", "treatment", "control", "value", "figures", others="The page and its statistics"
)
def report(
    inputs: Annotated[list[str], options.argument("Anything that `batch` takes, or a table of scores.")],
    *,
    output: Annotated[str, options.output("The page to write.")] = "report.html",
    features: Annotated[list[str] | None, options.features("What to test against invasion.", unset="area")] = None,
    figures: Annotated[Path | None, options.path("Also save each figure in this folder.", metavar="DIR")] = None,
    figure_format: Annotated[Literal["svg", "pdf", "png"], option("For --figures.", case_sensitive=False)] = "svg",
    title: Annotated[str, option("The page's heading.")] = "Invasion report",
    min_size: stats.MinSize = 5,
    replicates: stats.Replicates = 10_000,
    clusters: outlines.Clusters = None,
    group: Annotated[str | None, stats.GROUP] = None,
    treatment: stats.Treatment = None,
    control: stats.Control = None,
    unit: stats.Unit = None,
    value: stats.Value = "spectral_power",
    at: stats.At = None,
    dose: stats.Dose = None,
    scale: stats.ScaleOfEffect = None,
    protrusions: outlines.Protrusions = False,
    shape: outlines.Shape,
    weights: outlines.Weights = "published",
    reading: outlines.Reading,
    objects: outlines.Objects,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Write one page with the findings, the paper's figures and quality control.

    With --treatment, it opens with the treatment's effect and a SuperPlot.

    Example: invasion-core report contours.parquet --group tumor --feature k14 -o report.html
    """
    require("matplotlib", "report")
    from invasion_core.io.outlines.choosing import exclusion_file
    from invasion_core.pipeline.report import check_report_outputs, make_report

    check_report_outputs(output, figures, figure_format, [*inputs, reading.get("metadata"), exclusion_file(objects)])
    with progress_bar("Reading and drawing") as progress:
        made = make_report(
            inputs,
            group=group,
            treatment=treatment,
            control=control,
            unit=unit,
            at=at,
            dose=dose,
            features=features or (),
            value=value,
            scale=scale,
            min_size=min_size,
            replicates=replicates,
            clusters=clusters,
            title=title,
            weights=weights,
            protrusions=protrusions,
            seed=seed,
            threads=threads,
            progress=progress,
            **shape,
            **reading,
            **objects,
        )
        made.save(output, figures, figure_format)
    for finding in made.page.findings:
        print(with_flags(format_cell(finding.replace("\u00b2", "2"))))
    print_written(output, figures)
    fail_if_skipped(made.skipped)
