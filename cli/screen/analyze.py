"""`invasion-core screen analyze`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from invasion_core.values.flags import with_flags
from invasion_core.values.wording import format_cell

from .. import options
from ..options import COLUMNS, column, option
from ..parsing import Keywords, shown_first
from ..printing import print_folder, print_table
from ..terminal import progress_bar

if TYPE_CHECKING:
    from invasion_core.screen.analysis.panel import ScreenPanel
    from invasion_core.screen.analysis.results import ScreenAnalysis

_HITS, _CLASSES = "Hits and readout", "Classification"
_HITS_SHOWN = 15


def _method(
    alpha: Annotated[float, option("The false discovery rate, and 1 - the level of intervals.", panel=_HITS)] = 0.05,
    test: Annotated[
        Literal["mahalanobis", "chi_square", "wilks"], option("The test that decides what is active.", panel=_HITS)
    ] = "mahalanobis",
    components: Annotated[
        int | None, option("Principal components to use.", unset="90% of the variance", panel=_HITS)
    ] = None,
    readout: Annotated[
        str | None,
        column("The feature for effects, dose-response curves and Z'.", unset="the invasion score", panel=_HITS),
    ] = None,
    positive_control: Annotated[str | None, option("The compound whose highest dose gives Z'.", panel=_HITS)] = None,
    label: Annotated[str | None, column("What to predict, such as cell_line.", unset="moa", panel=_CLASSES)] = None,
    group: Annotated[
        str | None, column("What keeps wells together in a fold.", "--fold-by", unset="compound", panel=_CLASSES)
    ] = None,
    max_features: Annotated[int, option("How many features forward selection takes.", panel=_CLASSES)] = 10,
    repeats: Annotated[int, option("How often ten folds are dealt. 0 skips classification.", panel=_CLASSES)] = 3,
) -> Keywords:
    return locals()


def _columns(
    plate: Annotated[str | None, column("The plate.")] = None,
    well: Annotated[str | None, column("The well.")] = None,
    compound: Annotated[str | None, column("The compound, gene or other perturbation.")] = None,
    concentration: Annotated[str | None, column("The concentration, in any one unit.")] = None,
    moa: Annotated[str | None, column("The mechanism of action.")] = None,
    batch: Annotated[str | None, column("The batch, for neighbours from another one.")] = None,
    features: Annotated[list[str] | None, options.features("Only these, such as 'Nuclei_*'.", panel=COLUMNS)] = None,
    exclude: Annotated[
        list[str] | None,
        option("Numbers that are not features.", "--exclude-feature", metavar="COLUMN...", panel=COLUMNS),
    ] = None,
) -> Keywords:
    return {name: value for name, value in locals().items() if value}


@shown_first("output", "control", "plate_map", "positive_control", "readout", "by")
def analyze(
    profiles: Annotated[
        list[Path], options.argument("Well profiles, `batch` scores, or CellProfiler or Harmony tables.")
    ],
    *,
    output: options.Folder = None,
    report: options.Report = True,
    control: Annotated[str, option("The compound that the others are compared with.", metavar="NAME")] = "DMSO",
    no_control: Annotated[
        bool, option("Centre each plate on all its wells, and only classify and match.", "--no-control")
    ] = False,
    plate_map: Annotated[
        Path | None, options.path("A grid of compounds, or a table with a row per well, if the profiles name none.")
    ] = None,
    by: Annotated[
        list[str] | None, column("What to analyze apart. Repeatable.", unset="cell line, day and run", panel=None)
    ] = None,
    keep_positions: Annotated[bool, option("Leave row, column and edge effects in.", "--keep-positions")] = False,
    method: Annotated[Keywords, _method],
    columns: Annotated[Keywords, _columns],
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Find active compounds, their dose trajectories and their mechanisms in well profiles.

    Example: invasion-core screen analyze profiles.parquet --control DMSO -o results
    """
    from invasion_core.pipeline.screen.analysis import analyze_files
    from invasion_core.screen.analysis import Columns
    from invasion_core.screen.analysis.settings import Settings

    settings = Settings(
        control=None if no_control else control, seed=seed, by=by, keep_positions=keep_positions, **method
    )
    with progress_bar("Classifying") as progress:
        result = analyze_files(
            profiles,
            output,
            settings,
            Columns(**columns),
            plate_map=plate_map,
            report=report,
            threads=threads,
            progress=progress,
        )
    _print_summary(result)
    print_folder(output, result.remarks())


def _print_summary(result: "ScreenAnalysis | ScreenPanel") -> None:
    for line in result.findings():
        print(format_cell(line))
    if (strongest := result.strongest_hits()) is not None and len(strongest):
        print()
        print_table(strongest, _HITS_SHOWN)
        print()
    for part, reason in result.absent.items():
        print(f"No {part}: {with_flags(format_cell(reason))}")
