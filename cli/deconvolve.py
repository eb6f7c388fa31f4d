"""`invasion-core deconvolve`."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import invasion_core as ic
from invasion_core.errors import MissingExtraError, blaming
from invasion_core.wording import counted, format_cell

from . import options
from .printing import print_table, print_written
from .terminal import progress_bar

if TYPE_CHECKING:
    import pyarrow as pa

app = typer.Typer(help="Unmix bulk tumors into populations, and infer their phylogeny.", no_args_is_help=True)


_UNMIX_TABLES = ("fractions", "profiles", "module_profiles", "cross_validation", "stability", "restarts")
_TREE_TABLES = ("trees", "patients", "edges", "changes", "ancestors")


class Scale(StrEnum):
    log2 = "log2"
    linear = "linear"


class Method(StrEnum):
    anchored = "anchored"
    published = "published"


class Anchor(StrEnum):
    auto = "auto"
    samples = "samples"
    markers = "markers"


Folder = Annotated[Path | None, typer.Option("-o", "--output", metavar="DIR", help="The folder for the results.")]
Report = Annotated[bool, typer.Option(help="Draw report.html in that folder.")]
ModulesFile = Annotated[Path | None, typer.Option(help="Gene modules: a .gmt file, or a table of gene and module.")]


@app.command()
def unmix(
    bulk: Annotated[Path, typer.Argument(help="A table with a row per gene and a column per sample.")],
    k: Annotated[int | None, typer.Option("-k", help="The number of populations.", show_default="chosen")] = None,
    modules: ModulesFile = None,
    output: Folder = None,
    report: Report = True,
    input_scale: Annotated[Scale | None, typer.Option(help="Needed if values look logged or are negative.")] = None,
    method: Annotated[Method, typer.Option(help="Noise-weighted and anchored, or RAD as published.")] = Method.anchored,
    anchor: Annotated[Anchor, typer.Option(help="What fixes the pure populations.")] = Anchor.auto,
    restarts: Annotated[int, typer.Option(help="Random starts.")] = 10,
    folds: Annotated[int, typer.Option(help="Folds of the cross-validation that chooses k.")] = 20,
    max_k: Annotated[int, typer.Option(help="The largest k to try.")] = 10,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Find the populations in bulk samples: their fractions and their expression.

    Example: invasion-core deconvolve unmix bulk.csv --modules modules.gmt -o unmixed
    """
    from invasion_core.io.atomic import check_writable

    if output:
        check_writable(output / "fractions.csv")
    table, gene_sets = _read_features(bulk), _read_modules(modules)
    with blaming(bulk), progress_bar("Choosing k") as progress:
        result = ic.deconvolution.unmix(
            table,
            k,
            modules=gene_sets,
            input_scale=input_scale,
            method=method,
            anchor=anchor,
            restarts=restarts,
            folds=folds,
            max_k=max_k,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    files = {f"{name}.csv": getattr(result, name) for name in _UNMIX_TABLES}
    # Only beside the files that `tree` alone writes is a patients.csv ours to remove.
    if output and all((output / name).is_file() for name in ("trees.nwk", "trees.csv")):
        files |= dict.fromkeys(["trees.nwk", *(f"{name}.csv" for name in _TREE_TABLES)])
        result.notes.append("Removed the trees of the earlier populations; run `deconvolve tree` again for new ones.")
    files["report.html"] = _page(result) if output and report else None
    written = _write(output, files, [bulk, modules])
    how = "" if result.cross_validation is None else ", chosen by cross-validation"
    print(f"{counted(result.k, 'population')} in {counted(len(result.fractions), 'sample')}{how}")
    print_table(result.fractions, 12)
    if restarts > 1:
        print(f"Restarts differ from these fractions by a median RMSE of {result.restart_rmse:.3f}")
    if result.anchor_rmse is not None:
        print(
            f"Anchoring on samples or on markers alone gives fractions {result.anchor_rmse:.3f} apart; "
            f"the samples have {result.trust_in_samples:.0%} of the weight"
        )
    _finish(result.notes, written)


@app.command()
def tree(
    fractions: Annotated[Path, typer.Argument(help="A row per sample and a column per population.")],
    profiles: Annotated[Path, typer.Argument(help="A row per gene or pathway and a column per population.")],
    samples: Annotated[Path, typer.Argument(help="Columns sample, patient, site; or patient, primary, metastasis.")],
    modules: ModulesFile = None,
    output: Folder = None,
    report: Report = True,
    pathways: Annotated[
        int | None, typer.Option(metavar="N", help="List changes in the first N features only.", show_default="all")
    ] = None,
    input_scale: Annotated[
        Scale | None, typer.Option(help="Linear profiles are logged first.", show_default="as they look")
    ] = None,
    min_fraction: Annotated[float, typer.Option(help="The fraction at which a population is present.")] = 0.025,
    min_change: Annotated[float, typer.Option(help="The size above which a change is listed.")] = 1.0,
    top: Annotated[int, typer.Option(help="The most gains, and losses, to list per edge.")] = 5,
    patient: Annotated[str | None, typer.Option(help="The sheet's column of patients.")] = None,
    site: Annotated[str | None, typer.Option(help="The sheet's column that says primary or metastasis.")] = None,
) -> None:
    """Infer each patient's tree of populations, their ancestors, and what changed along each edge.

    Example: invasion-core deconvolve tree unmixed/fractions.csv unmixed/profiles.csv samples.csv -o unmixed
    """
    from invasion_core.deconvolution.matrices import SAMPLE_COLUMNS
    from invasion_core.deconvolution.sample_sheet import SHEET_COLUMNS
    from invasion_core.io.tables import read_table

    # `unmix` writes linear profiles, however low their values.
    unmixed = _unmixed_beside(fractions, profiles)
    result = ic.deconvolution.tree(
        read_table(fractions, text=SAMPLE_COLUMNS),
        _read_features(profiles),
        read_table(samples, text=[*SHEET_COLUMNS, *filter(None, (patient, site))]),
        modules=_read_modules(modules),
        pathways=pathways,
        input_scale=input_scale or ("linear" if unmixed else None),
        min_fraction=min_fraction,
        min_change=min_change,
        top=top,
        patient=patient,
        site=site,
        sources=(fractions, profiles, samples),
    )
    files = {f"{name}.csv": getattr(result, name) for name in _TREE_TABLES}
    files["trees.nwk"] = "".join(f"{line}\n" for line in result.trees["newick"].to_pylist())
    if output and report:
        earlier = {name: _read_features(path) for name, path in unmixed.items()}
        with blaming(fractions.parent):
            files["report.html"] = _page(result, earlier)
    else:
        files["report.html"] = None
    written = _write(output, files, [fractions, profiles, samples, modules])
    print_table(result.trees)
    print()
    print_table(result.changes, 12)
    _finish(result.notes, written)


@app.command()
def simulate(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder for the files.")],
    k: Annotated[int, typer.Option("-k", help="The number of populations.")] = 3,
    samples: Annotated[int, typer.Option(help="Samples, in pairs of primary and metastasis.")] = 100,
    modules: Annotated[int, typer.Option("--module-count", help="Gene modules.")] = 64,
    module_size: Annotated[int, typer.Option(help="Genes in a module.")] = 32,
    contrast: Annotated[float, typer.Option(help="The SD, in log2, of a module between populations.")] = 2.5,
    concentration: Annotated[float, typer.Option("--dirichlet", help="Of the fractions. Higher is less pure.")] = 1.0,
    noise: Annotated[float, typer.Option(help="The SD, in log2, of multiplicative noise.")] = 0.1,
    spikes: Annotated[float, typer.Option(help="s in the additive noise +-2^N(0, s); 0 for none.")] = 4.0,
    missing: Annotated[float, typer.Option(help="The share of entries to leave empty.")] = 0.0,
    seed: options.Seed = 0,
) -> None:
    """Make bulk samples with known populations, their gene modules and a sample sheet.

    Example: invasion-core deconvolve simulate -k 4 -o simulated
    """
    from invasion_core.io.gene_sets import format_gmt

    made = ic.deconvolution.simulate(
        k,
        samples=samples,
        modules=modules,
        module_size=module_size,
        contrast=contrast,
        concentration=concentration,
        noise=noise,
        spikes=spikes,
        missing=missing,
        seed=seed,
    )
    files = {
        "bulk.csv": made.bulk,
        "modules.gmt": format_gmt(made.modules),
        "samples.csv": made.samples,
        "true_fractions.csv": made.fractions,
        "true_profiles.csv": made.profiles,
    }
    written = _write(output, files, [])
    print(f"Mixed {counted(k, 'population')} into {counted(samples, 'sample')} of {counted(len(made.bulk), 'gene')}")
    _finish([], written)


def _read_features(path: Path) -> "pa.Table":
    from invasion_core.deconvolution.matrices import GENE_COLUMNS
    from invasion_core.io.tables import read_table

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


def _read_modules(path: Path | None) -> Any:
    if path is None:
        return None
    from invasion_core.io.gene_sets import read_gene_sets

    return read_gene_sets(path)


def _write(folder: Path | None, files: dict[str, Any], inputs: Iterable[Path | None]) -> list[Any]:
    """Write before printing, so that a closed pipe loses nothing."""
    if folder is None:
        return []
    from invasion_core.io.results import write_results

    return write_results(folder, files, inputs=[path for path in inputs if path])


def _finish(notes: list[str], written: list[Any]) -> None:
    for note in notes:
        print(f"Note: {format_cell(note)}")
    if written:
        print_written(*written)
    else:
        print("Nothing was saved; -o DIR writes the full results and a report")
