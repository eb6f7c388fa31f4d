"""The `growth` commands, from a file to a folder. `options` are those of the function in `ic.growth`."""

import json
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from invasion_core import __version__, growth
from invasion_core.errors import blaming, require
from invasion_core.growth.labels import ORIGINS, USUAL_NAMES, listed
from invasion_core.io.draws import draws_netcdf, require_netcdf
from invasion_core.io.results import Result, check_outputs, in_folder, write_results
from invasion_core.io.tables import read_table
from invasion_core.io.writer import write_table


def read_study(file: Path, options: dict[str, Any]) -> pa.Table:
    def names(*roles: str) -> list[str]:
        return [name for role in roles for name in listed(options.get(role)) or USUAL_NAMES.get(role, ())]

    labels = [*names("id", "animal", "cage", "treatment", "block"), *ORIGINS, "plate"]
    return read_table(file, expect=names("time", "value"), text=labels)


def explore_file(file: Path, folder: Path | None, *, report: bool = True, **options: Any) -> "growth.Exploration":
    _check_folder(folder, file, growth.Exploration, report)
    with blaming(file):
        result = growth.explore(read_study(file, options), **options)
    if folder:
        _write(folder, file, "explore", result, report, options)
    return result


def fit_file(file: Path, folder: Path | None, *, report: bool = True, **options: Any) -> "growth.GrowthFit":
    _check_folder(folder, file, growth.GrowthFit, report, "draws.nc")
    if folder:
        require_netcdf()
    with blaming(file):
        result = growth.fit(read_study(file, options), **options)
    if folder:
        options |= {"replicates": result.replicates, "priors": asdict(result.posterior.priors)}
        _write(folder, file, "fit", result, report, options, {"draws.nc": draws_netcdf(result)})
    return result


def randomize_file(file: Path, output: Path | None, *, report: bool = True, **options: Any) -> "growth.Randomization":
    """An `output` with an extension gets the assignment sheet alone."""
    is_sheet = output and output.suffix[1:].isalpha() and not os.path.isdir(output)
    sheet, folder = (output, None) if is_sheet else (None, output)
    check_outputs(sheet, inputs=[file])
    _check_folder(folder, file, growth.Randomization, report)
    with blaming(file):
        result = growth.randomize(read_study(file, options), **options)
    if sheet:
        write_table(result.assignment, sheet, parameters=_parameters("randomize", file, options))
    if folder:
        _write(folder, file, "randomize", result, report, options)
    return result


def _check_folder(folder: Path | None, file: Path, results: type, report: bool, *others: str) -> None:
    tables = [f"{field.name}.csv" for field in fields(results) if field.type is pa.Table]
    check_outputs(files=in_folder(folder, [*tables, "report.html", "parameters.json", *others]), inputs=[file])
    if folder and report:
        require("matplotlib", "growth")


def _parameters(command: str, file: Path, options: dict[str, Any]) -> dict[str, Any]:
    decisive = {name: value for name, value in options.items() if name not in ("threads", "progress")}
    return {"command": f"growth {command}", "input": file.name} | decisive


def _write(
    folder: Path,
    file: Path,
    command: str,
    result: Any,
    report: bool,
    options: dict[str, Any],
    others: dict[str, Result] | None = None,
) -> None:
    record = {"version": __version__, "parameters": _parameters(command, file, options), "notes": result.notes}
    files = {f"{name}.csv": table for name, table in result.tables().items()}
    files["report.html"] = None
    if report:
        from invasion_core.report.growth import PAGES

        files["report.html"] = PAGES[command](result).html()
    files["parameters.json"] = json.dumps(record, indent=2) + "\n"
    write_results(folder, files | (others or {}))
