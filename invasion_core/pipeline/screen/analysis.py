"""`screen analyze`, from a file to a folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from invasion_core.errors import blaming, require
from invasion_core.io.results import check_outputs, in_folder, write_results
from invasion_core.io.tables import read_table
from invasion_core.runtime.threads import Progress
from invasion_core.screen.analysis.layout import Columns, label_headers
from invasion_core.screen.analysis.results import Analysis
from invasion_core.screen.analysis.run import analyze

_TABLES = (
    *("dropped_features", "pca", "pca_loadings", "pca_variance", "hits", "neighbors"),
    *("trajectories", "trajectory_distances", "tree", "classification", "selected_features", "confusion"),
    *("effects", "dose_response", "z_prime"),
)
_FILES = ("normalized.parquet", *(f"{name}.csv" for name in _TABLES), "report.html")


def analyze_file(
    profiles: Path,
    folder: Path | None,
    columns: Columns,
    *,
    plate_map: Path | None = None,
    report: bool = True,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Analysis:
    """`options` are those of `analyze`."""
    check_outputs(files=in_folder(folder, _FILES), inputs=[profiles, plate_map])
    if folder and report:
        require("matplotlib", "screen")
    labels = list(filter(None, map(options.get, ("label", "group"))))
    expected = [columns.concentration or "concentration"]
    table, layout = read_table(profiles, expect=expected, text=[*label_headers(columns), *labels]), None
    if plate_map:
        from invasion_core.pipeline.screen.plate_maps import read_map_table

        layout = read_map_table(plate_map, columns, labels)
    with blaming(profiles):
        result = analyze(table, columns=columns, plate_map=layout, threads=threads, progress=progress, **options)
    if folder is None:
        return result
    page = None
    if report:
        from invasion_core.report.screen import screen_page

        page = screen_page(result, profiles.name).html()
    parameters = {"command": "screen analyze", **options, "columns": asdict(columns)}
    files = {**result.tables(), "report.html": page}
    write_results(folder, files, parameters=parameters, inputs=[profiles, plate_map])
    return result
