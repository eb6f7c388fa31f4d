"""`screen analyze`, from a file to a folder."""

from dataclasses import asdict
from pathlib import Path

from invasion_core.errors import blaming, require
from invasion_core.io.results import ResultsFolder
from invasion_core.io.tables import read_table
from invasion_core.pipeline.screen.plate_maps import read_map_table
from invasion_core.runtime.threads import Progress
from invasion_core.screen.analysis.layout import Columns, label_headers
from invasion_core.screen.analysis.results import ScreenAnalysis
from invasion_core.screen.analysis.run import run_analysis
from invasion_core.screen.analysis.settings import Settings

_TABLES = (
    *("dropped_features", "pca", "pca_loadings", "pca_variance", "hits", "neighbors"),
    *("trajectories", "trajectory_distances", "tree", "classification", "selected_features", "confusion"),
    *("effects", "dose_response", "z_prime"),
)
_FILES = ("normalized.parquet", *(f"{name}.csv" for name in _TABLES), "report.html")


def analyze_file(
    profiles: Path,
    folder: Path | None,
    settings: Settings,
    columns: Columns,
    *,
    plate_map: Path | None = None,
    report: bool = True,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ScreenAnalysis:
    """Analyze a file of profiles, and write the results if there is a `folder`."""
    results = ResultsFolder(folder, _FILES, command="screen analyze", inputs=[profiles, plate_map])
    if folder and report:
        require("matplotlib", "screen")
    labels = settings.class_columns
    expected = [columns.concentration or "concentration"]
    table = read_table(profiles, expect=expected, text=[*label_headers(columns), *labels])
    map_table = read_map_table(plate_map, columns, labels) if plate_map else None
    with blaming(profiles):
        analysis = run_analysis(table, settings, columns, map_table, threads, progress)
    if folder is None:
        return analysis
    page = None
    if report:
        from invasion_core.report.screen import screen_page

        page = screen_page(analysis, profiles.name).html()
    parameters = {**asdict(settings), "columns": asdict(columns)}
    results.write({**analysis.tables(), "report.html": page}, parameters, analysis.normalized.remarks())
    return analysis
