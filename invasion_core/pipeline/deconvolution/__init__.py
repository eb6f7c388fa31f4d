"""The `deconvolve` commands, from files to a folder. `options` are those of the function in `ic.deconvolution`."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from invasion_core import deconvolution
from invasion_core.deconvolution.matrices import GENE_COLUMNS, SAMPLE_COLUMNS
from invasion_core.deconvolution.sample_sheet import SHEET_COLUMNS
from invasion_core.errors import MissingExtraError, blaming
from invasion_core.io.gene_sets import format_gmt, read_gene_sets
from invasion_core.io.results import Result, check_outputs, in_folder, write_results
from invasion_core.io.tables import read_table

_UNMIX_TABLES = ("fractions", "profiles", "module_profiles", "cross_validation", "stability", "restarts")
_TREE_TABLES = ("trees", "patients", "edges", "changes", "ancestors")
_UNMIX_FILES = [*(f"{name}.csv" for name in _UNMIX_TABLES), "report.html"]
_TREE_FILES = [*(f"{name}.csv" for name in _TREE_TABLES), "trees.nwk", "report.html"]
_SIMULATED_FILES = ["bulk.csv", "modules.gmt", "samples.csv", "true_fractions.csv", "true_profiles.csv"]


def unmix_file(
    bulk: Path, folder: Path | None, *, modules: Path | None = None, report: bool = True, **options: Any
) -> "deconvolution.Unmixing":
    # Only beside the files that `tree` alone writes is a patients.csv ours to remove.
    has_trees = folder and all(os.path.isfile(folder / name) for name in ("trees.nwk", "trees.csv"))
    files: dict[str, Result] = dict.fromkeys(_UNMIX_FILES + (_TREE_FILES if has_trees else []))
    check_outputs(files=in_folder(folder, files), inputs=[bulk, modules])
    table, gene_sets = _read_features(bulk), modules and read_gene_sets(modules)
    with blaming(bulk):
        result = deconvolution.unmix(table, modules=gene_sets, **options)
    if has_trees:
        result.notes.append("Removed the trees of the earlier populations; run `deconvolve tree` again for new ones.")
    files |= {f"{name}.csv": getattr(result, name) for name in _UNMIX_TABLES}
    files["report.html"] = _page(result) if folder and report else None
    write_results(folder, files)
    return result


def tree_files(
    fractions: Path,
    profiles: Path,
    samples: Path,
    folder: Path | None,
    *,
    modules: Path | None = None,
    report: bool = True,
    input_scale: str | None = None,
    **options: Any,
) -> "deconvolution.Phylogenies":
    check_outputs(files=in_folder(folder, _TREE_FILES), inputs=[fractions, profiles, samples, modules])
    unmixed = _unmixed_beside(fractions, profiles)
    result = deconvolution.tree(
        read_table(fractions, text=SAMPLE_COLUMNS),
        _read_features(profiles),
        read_table(samples, text=[*SHEET_COLUMNS, *filter(None, map(options.get, ("patient", "site")))]),
        modules=modules and read_gene_sets(modules),
        # `unmix` writes linear profiles, however low their values.
        input_scale=input_scale or ("linear" if unmixed else None),
        sources=(fractions, profiles, samples),
        **options,
    )
    files = {f"{name}.csv": getattr(result, name) for name in _TREE_TABLES}
    files["trees.nwk"] = "".join(f"{line}\n" for line in result.trees["newick"].to_pylist())
    files["report.html"] = None
    if folder and report:
        earlier = {name: _read_features(path) for name, path in unmixed.items()}
        with blaming(fractions.parent):
            files["report.html"] = _page(result, earlier)
    write_results(folder, files)
    return result


def write_simulation(folder: Path, **options: Any) -> "deconvolution.Simulation":
    check_outputs(files=in_folder(folder, _SIMULATED_FILES))
    made = deconvolution.simulate(**options)
    contents = made.bulk, format_gmt(made.modules), made.samples, made.fractions, made.profiles
    write_results(folder, dict(zip(_SIMULATED_FILES, contents, strict=True)))
    return made


def _read_features(path: Path) -> pa.Table:
    return read_table(path, text=(*GENE_COLUMNS, "module", "pathway"))


def _unmixed_beside(fractions: Path, profiles: Path) -> dict[str, Path]:
    """The other tables of the `unmix` run that wrote both inputs, if one did."""
    found = {name: path for name in _UNMIX_TABLES[1:] if (path := fractions.parent / f"{name}.csv").is_file()}
    own = [found[name].resolve() for name in ("profiles", "module_profiles") if name in found]
    whole = fractions.name == "fractions.csv" and {"stability", "restarts"} <= found.keys()
    return found if whole and profiles.resolve() in own else {}


def _page(result: Any, *others: Any) -> str | None:
    """The report. The tables need only the base install, so a missing extra does not hold them back."""
    try:
        from invasion_core.report.deconvolution import deconvolution_report
    except MissingExtraError as error:
        result.notes.append(f"No report.html: {error}")
        return None
    return deconvolution_report(*others, result).html()
