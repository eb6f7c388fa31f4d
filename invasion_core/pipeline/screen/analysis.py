"""`screen analyze`, from a file to a folder."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from invasion_core.errors import ParameterError, blaming, require
from invasion_core.io.location import absolute, locate, names_below_common_folder
from invasion_core.io.results import ResultsFolder
from invasion_core.io.tables import read_table
from invasion_core.io.writer import check_scored_alike
from invasion_core.pipeline.screen.plate_maps import read_map_table
from invasion_core.runtime.threads import Progress
from invasion_core.screen.analysis.layout import INPUT_FILE, Columns, label_headers
from invasion_core.screen.analysis.panel import ScreenPanel
from invasion_core.screen.analysis.results import ScreenAnalysis
from invasion_core.screen.analysis.run import run_analysis
from invasion_core.screen.analysis.settings import Settings
from invasion_core.tables.frames import concatenate
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import repeat_string
from invasion_core.values.wording import counted

_TABLES = (
    *("dropped_features", "pca", "pca_loadings", "pca_variance", "hits", "neighbors"),
    *("trajectories", "trajectory_distances", "tree", "classification", "selected_features", "confusion"),
    *("effects", "dose_response", "z_prime"),
)
_FILES = ("normalized.parquet", *(f"{name}.csv" for name in _TABLES), "report.html")


def analyze_files(
    profiles: Sequence[Path],
    folder: Path | None,
    settings: Settings,
    columns: Columns,
    *,
    plate_map: Path | None = None,
    report: bool = True,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ScreenAnalysis | ScreenPanel:
    """Analyze files of profiles, and write the results if there is a `folder`."""
    made = {"report.html": report, "z_prime.csv": settings.positive_control is not None}
    made |= dict.fromkeys(("classification.csv", "selected_features.csv", "confusion.csv"), settings.repeats != 0)
    omitted = [name for name, is_made in made.items() if not is_made]
    results = ResultsFolder(folder, _FILES, command="screen analyze", inputs=[*profiles, plate_map], omitted=omitted)
    if folder and report:
        require("matplotlib", "screen")
    labels = settings.class_columns
    expected = [columns.concentration or "concentration"]
    tables = [read_table(path, expect=expected, text=[*label_headers(columns), *labels]) for path in profiles]
    table = tables[0] if len(tables) == 1 else _stack_files(profiles, tables)
    name = locate(profiles[0]).name if len(tables) == 1 else counted(len(tables), "file")
    map_table = read_map_table(plate_map, columns, labels) if plate_map else None
    with blaming(profiles[0] if len(tables) == 1 else f"the {name} together"):
        analysis = run_analysis(table, settings, columns, map_table, threads, progress)
    if folder is None:
        return analysis
    page = None
    if report:
        from invasion_core.report.screen import screen_page

        page = screen_page(analysis, name).html()
    parameters = {**asdict(settings), "columns": asdict(columns)}
    results.write({**analysis.tables(), "report.html": page}, parameters, analysis.remarks())
    return analysis


def _stack_files(paths: Sequence[Path], tables: Sequence[pa.Table]) -> pa.Table:
    """One table, with a column that names each row's file."""
    check_scored_alike(zip(paths, (table.schema for table in tables), strict=True))
    names = [locate(path).name for path in paths]
    if len(set(names)) < len(names):
        names = names_below_common_folder([str(absolute(locate(path))) for path in paths])
    if len(set(names)) < len(names):
        raise ParameterError("a file is named twice")
    labelled = [
        result_table({INPUT_FILE: repeat_string(name, len(table))}, base=table)
        for name, table in zip(names, tables, strict=True)
    ]
    return concatenate(labelled)
