"""The `deconvolve` commands, from files to a folder."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from invasion_core import deconvolution
from invasion_core.deconvolution.intervals import UNDETERMINED
from invasion_core.deconvolution.matrices import GENE_COLUMNS, SAMPLE_COLUMNS
from invasion_core.deconvolution.sample_sheet import SHEET_COLUMNS
from invasion_core.errors import MissingExtraError, blaming
from invasion_core.io.gene_sets import format_gmt, read_gene_sets
from invasion_core.io.location import file_stamp, locate, open_input
from invasion_core.io.results import PARAMETERS_FILE, Result, ResultsFolder
from invasion_core.io.tables import read_table
from invasion_core.runtime.threads import Progress

_UNMIX_TABLES = ("fractions", "profiles", "module_profiles", "cross_validation", "intervals", "stability", "restarts")
_TREE_TABLES = ("trees", "patients", "edges", "changes", "ancestors")
_UNMIX_FILES = [*(f"{name}.csv" for name in _UNMIX_TABLES), "report.html"]
_TREE_FILES = [*(f"{name}.csv" for name in _TREE_TABLES), "trees.nwk", "report.html"]
_SIMULATED_FILES = ["bulk.csv", "modules.gmt", "samples.csv", "true_fractions.csv", "true_profiles.csv"]


@dataclass(frozen=True)
class UnmixSettings:
    """The keywords of `deconvolution.unmix` that decide its result."""

    k: int | None
    input_scale: str | None
    method: str
    anchor: str
    restarts: int
    folds: int
    max_k: int
    seed: int
    profile_scale: str | None = None


@dataclass(frozen=True)
class TreeSettings:
    """The keywords of `deconvolution.tree`."""

    input_scale: str | None
    pathways: int | None
    min_fraction: float
    min_change: float
    top: int
    patient: str | None
    site: str | None


@dataclass(frozen=True)
class MixtureSettings:
    """The keywords of `deconvolution.simulate`."""

    k: int
    samples: int
    modules: int
    module_size: int
    contrast: float
    concentration: float
    noise: float
    spikes: float
    missing: float
    seed: int


def unmix_file(
    bulk: Path,
    folder: Path | None,
    settings: UnmixSettings,
    *,
    modules: Path | None = None,
    profiles: Path | None = None,
    markers: Path | None = None,
    report: bool = True,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "deconvolution.Unmixing":
    has_trees = _holds(folder, "trees.nwk", "trees.csv")
    made = {
        "report.html": report,
        "cross_validation.csv": settings.k is None and not (profiles or markers),
        "module_profiles.csv": modules,
        "intervals.csv": settings.method != "published" and settings.k != 1,
    }
    omitted = [name for name in (*made, *_TREE_FILES) if not made.get(name)]
    sources = [bulk, modules, profiles, markers]
    output = ResultsFolder(folder, _UNMIX_FILES, command="deconvolve unmix", inputs=sources, omitted=omitted)
    table, gene_sets = _read_features(bulk), modules and read_gene_sets(modules)
    known, marker_sets = profiles and _read_features(profiles), markers and read_gene_sets(markers)
    with blaming(bulk):
        result = deconvolution.unmix(
            table,
            modules=gene_sets,
            profiles=known,
            markers=marker_sets,
            threads=threads,
            progress=progress,
            **asdict(settings),
        )
    if has_trees:
        result.notes.append("Removed the trees of the earlier populations; run `deconvolve tree` again for new ones.")
    files: dict[str, Result] = {f"{name}.csv": getattr(result, name) for name in _UNMIX_TABLES}
    if folder and report:
        files["report.html"] = _page(result)
    inputs = _named_inputs(bulk=bulk, modules=modules, profiles=profiles, markers=markers)
    output.write(files, inputs | asdict(settings), result.notes)
    return result


def tree_files(
    fractions: Path,
    profiles: Path,
    samples: Path,
    folder: Path | None,
    settings: TreeSettings,
    *,
    modules: Path | None = None,
    report: bool = True,
) -> "deconvolution.Phylogenies":
    sources = fractions, profiles, samples
    omitted = [] if report else ["report.html"]
    output = ResultsFolder(folder, _TREE_FILES, command="deconvolve tree", inputs=[*sources, modules], omitted=omitted)
    unmixed, keywords = _unmixed_beside(fractions, profiles), asdict(settings)
    if unmixed and settings.input_scale is None:
        # `unmix` writes linear profiles, however low their values.
        keywords["input_scale"] = "linear"
    named = [name for name in (settings.patient, settings.site) if name]
    result = deconvolution.tree(
        read_table(fractions, text=SAMPLE_COLUMNS),
        _read_features(profiles),
        read_table(samples, text=[*SHEET_COLUMNS, *named]),
        modules=modules and read_gene_sets(modules),
        sources=sources,
        **keywords,
    )
    files: dict[str, Result] = {f"{name}.csv": getattr(result, name) for name in _TREE_TABLES}
    files["trees.nwk"] = "".join(f"{line}\n" for line in result.trees["newick"].to_pylist())
    if folder and report:
        earlier = {name: _read_features(path) for name, path in unmixed.items()}
        record = _unmix_record(fractions.parent) if unmixed else None
        said = [note for note in (record or {}).get("notes", []) if note.startswith(UNDETERMINED)]
        with blaming(fractions.parent):
            files["report.html"] = _page(result, earlier | {"notes": said})
    parameters = _named_inputs(fractions=fractions, profiles=profiles, samples=samples, modules=modules) | keywords
    # This record replaces the folder's own, so it takes over that of the tables which stay there.
    if folder and _holds(folder, "fractions.csv", "restarts.csv"):
        parameters["unmix"] = _unmix_record(folder)
    elif unmixed:
        parameters["unmix"] = _unmix_record(fractions.parent)
    output.write(files, parameters, result.notes)
    return result


def write_simulation(folder: Path, settings: MixtureSettings) -> "deconvolution.Simulation":
    output = ResultsFolder(folder, _SIMULATED_FILES, command="deconvolve simulate")
    made = deconvolution.simulate(**asdict(settings))
    contents = made.bulk, format_gmt(made.modules), made.samples, made.fractions, made.profiles
    output.write(dict(zip(_SIMULATED_FILES, contents, strict=True)), asdict(settings))
    return made


def _read_features(path: Path) -> pa.Table:
    return read_table(path, text=(*GENE_COLUMNS, "module", "pathway"))


def _named_inputs(**paths: Path | None) -> dict[str, Any]:
    return {name: path and str(locate(path)) for name, path in paths.items()}


def _holds(folder: Path | None, *names: str) -> bool:
    return folder is not None and all(file_stamp(locate(folder) / name) for name in names)


def _unmix_record(folder: Path) -> Any:
    """What `unmix` recorded in a folder, or None if the folder has no such record."""
    with suppress(OSError, ValueError, KeyError, TypeError), open_input(locate(folder) / PARAMETERS_FILE) as file:
        record = json.loads(file.read())
        return record if record["parameters"]["command"] == "deconvolve unmix" else record["parameters"]["unmix"]
    return None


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
