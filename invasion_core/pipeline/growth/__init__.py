"""The `growth` commands, from a file to a folder. `options` are those of the function in `ic.growth`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Required, TypeVar, Unpack

import pyarrow as pa

from invasion_core import growth
from invasion_core.errors import blaming, require
from invasion_core.growth.follow_up import End
from invasion_core.growth.layout import MEASURE_NAMES
from invasion_core.growth.options import StudyKeywords, StudyOptions
from invasion_core.growth.units import LABEL_NAMES
from invasion_core.io.draws import draws_netcdf, require_netcdf
from invasion_core.io.location import locate
from invasion_core.io.results import Result, ResultsFolder, check_outputs
from invasion_core.io.tables import read_table
from invasion_core.io.tables.plate_maps import read_sheet
from invasion_core.io.tables.two_headers import with_sparse_headings, with_times_above
from invasion_core.io.writer import write_table
from invasion_core.runtime.keywords import keywords_for
from invasion_core.runtime.threads import Progress
from invasion_core.tables.roles import listed, usual_names, with_parts

_REPORT, _DRAWS = "report.html", "draws.nc"


class FitKeywords(StudyKeywords, total=False):
    """The keywords of `growth.fit`."""

    control: Required[object]
    end: End
    endpoint: float | str | None
    combination: Sequence[object] | None
    random: str
    pairs: str
    replicates: int | None
    confidence: float
    spline_df: int
    priors: "growth.Priors | None"
    draws: int | None
    seed: int
    threads: int | None
    progress: Progress | None


_Options = TypeVar("_Options", StudyKeywords, FitKeywords)


def read_readings(file: Path, options: StudyKeywords) -> pa.Table:
    """A table in which the columns that may hold labels stay as typed."""
    study = StudyOptions(**keywords_for(StudyOptions, options))
    measures = [*(listed(study.time) or MEASURE_NAMES["time"]), *(listed(study.value) or MEASURE_NAMES["value"])]
    labels = [name for name in LABEL_NAMES if name not in measures]
    for given in (study.id, study.animal, study.cage, study.treatment, study.block):
        labels += with_parts(given or None)
    table = read_table(file, expect=measures, text=labels)
    return with_times_above(file, with_sparse_headings(file, table))


def _with_map_read(options: _Options) -> _Options:
    """The options with a table in place of the plate map's path."""
    path = options.get("plate_map")
    if path is None:
        return options
    read = options.copy()
    read["plate_map"] = read_sheet(path, expect=("row", "column"), text=[*LABEL_NAMES, *usual_names("compound")])
    return read


def explore_file(
    file: Path, folder: Path | None, *, report: bool = True, drop_fold: float = 3.0, **options: Unpack[StudyKeywords]
) -> "growth.Exploration":
    results = _results_folder(folder, [file, options.get("plate_map")], "explore", growth.Exploration, report)
    settings = _with_map_read(options)
    with blaming(file):
        result = growth.explore(read_readings(file, options), drop_fold=drop_fold, **settings)
    if folder:
        _write(results, result, report, {"input": locate(file).name, **options, "drop_fold": drop_fold})
    return result


def fit_file(
    file: Path, folder: Path | None, *, report: bool = True, **options: Unpack[FitKeywords]
) -> "growth.GrowthFit":
    results = _results_folder(folder, [file, options.get("plate_map")], "fit", growth.GrowthFit, report, _DRAWS)
    settings = _with_map_read(options)
    if folder:
        require_netcdf()
    with blaming(file):
        result = growth.fit(read_readings(file, options), **settings)
    if folder:
        used = {"replicates": result.replicates, "priors": asdict(result.posterior.priors)}
        used["draws"] = len(result.posterior.flat("effect"))
        _write(results, result, report, {"input": locate(file).name, **options, **used}, {_DRAWS: draws_netcdf(result)})
    return result


def randomize_file(
    file: Path,
    output: Path | None,
    groups: int | Sequence[str],
    *,
    report: bool = True,
    steps: int | None = None,
    seed: int = 0,
    **options: Unpack[StudyKeywords],
) -> "growth.Randomization":
    """An `output` with an extension gets the assignment sheet alone."""
    is_sheet = output and output.suffix[1:].isalpha() and not os.path.isdir(output)
    sheet, folder = (output, None) if is_sheet else (None, output)
    check_outputs(sheet, inputs=[file])
    results = _results_folder(folder, [file], "randomize", growth.Randomization, report)
    with blaming(file):
        result = growth.randomize(read_readings(file, options), groups, steps=steps, seed=seed, **options)
    parameters = {"input": locate(file).name, **options, "groups": groups, "steps": steps, "seed": seed}
    if sheet:
        write_table(result.assignment, sheet, parameters={"command": "growth randomize"} | parameters)
    if folder:
        _write(results, result, report, parameters)
    return result


def _results_folder(
    folder: Path | None, inputs: Sequence[Path | None], command: str, kind: type, report: bool, *others: str
) -> ResultsFolder:
    """With a file for each table in a result of this `kind`."""
    tables = [f"{field.name}.csv" for field in fields(kind) if field.type is pa.Table]
    names, omitted = [*tables, _REPORT, *others], [] if report else [_REPORT]
    results = ResultsFolder(folder, names, command=f"growth {command}", inputs=inputs, omitted=omitted)
    if folder and report:
        require("matplotlib", "growth")
    return results


def _write(
    folder: ResultsFolder,
    result: "growth.Exploration | growth.GrowthFit | growth.Randomization",
    report: bool,
    parameters: Mapping[str, object],
    others: Mapping[str, Result] | None = None,
) -> None:
    files: dict[str, Result] = {f"{name}.csv": table for name, table in result.tables().items()}
    if report:
        from invasion_core.report.growth import results_page

        files[_REPORT] = results_page(result).html()
    folder.write({**files, **(others or {})}, parameters, result.notes)
