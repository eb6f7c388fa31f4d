"""Unmix bulk tumors into populations, and infer their phylogeny."""

from pathlib import Path
from typing import Annotated, Literal

from invasion_core.values.flags import with_flags
from invasion_core.values.wording import counted

from .. import options
from ..options import argument, column, option
from ..parsing import shown_first
from ..printing import print_folder, print_table, print_written
from ..terminal import progress_bar

Modules = Annotated[Path | None, options.path("Gene modules: a .gmt file, or a table of gene and module.")]
InputScale = Annotated[Literal["log2", "linear"] | None, option("The scale of expression values.", unset="recognised")]


@shown_first("output", "k", "modules", "profiles", "markers")
def unmix(
    bulk: Annotated[Path, argument("A table with a row per gene and a column per sample.")],
    output: options.Folder = None,
    report: options.Report = True,
    k: Annotated[int | None, option("The number of populations.", "-k", "--populations", unset="chosen")] = None,
    modules: Modules = None,
    profiles: Annotated[
        Path | None, options.path("Known populations: a row per gene and a column per population.")
    ] = None,
    markers: Annotated[
        Path | None, options.path("Each population's own genes: a .gmt file, or a table of gene and population.")
    ] = None,
    input_scale: InputScale = None,
    profile_scale: Annotated[
        Literal["log2", "linear"] | None, option("The scale of --profiles.", unset="recognised")
    ] = None,
    method: Annotated[
        Literal["anchored", "published"], option("Noise-weighted and anchored, or RAD as published.")
    ] = "anchored",
    anchor: Annotated[Literal["auto", "samples", "markers"], option("What fixes the pure populations.")] = "auto",
    restarts: Annotated[int, option("Random starts.")] = 10,
    folds: Annotated[int, option("Folds of the cross-validation that chooses k.")] = 20,
    max_k: Annotated[int, option("The largest k to try.")] = 10,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Find the populations in bulk samples: their fractions and their expression.

    Example: invasion-core deconvolve unmix mixed/bulk.csv --modules mixed/modules.gmt -o unmixed
    """
    from invasion_core.deconvolution.intervals import with_ranges
    from invasion_core.pipeline.deconvolution import UnmixSettings, unmix_file

    settings = UnmixSettings(k, input_scale, method, anchor, restarts, folds, max_k, seed, profile_scale)
    with progress_bar("Choosing k") as progress:
        result = unmix_file(
            bulk,
            output,
            settings,
            modules=modules,
            profiles=profiles,
            markers=markers,
            report=report,
            threads=threads,
            progress=progress,
        )
    if result.undetermined:
        print(with_flags(result.undetermined))
    how = "" if result.cross_validation is None else ", chosen by cross-validation"
    print(f"{counted(result.k, 'population')} in {counted(len(result.fractions), 'sample')}{how}")
    if result.intervals is None:
        print_table(result.fractions, 12)
    else:
        print_table(with_ranges(result.fractions, result.intervals), 12)
        print("In brackets are 90% intervals")
    if len(result.restarts) > 1 and not result.undetermined:
        print(f"Restarts differ from these fractions by a median RMSE of {result.restart_rmse:.3f}")
    if result.anchor_rmse is not None:
        print(
            f"Anchoring on samples or on markers alone gives fractions {result.anchor_rmse:.3f} apart; "
            f"the samples have {result.trust_in_samples:.0%} of the weight"
        )
    print_folder(output, [note for note in result.notes if note != result.undetermined])


def tree(
    fractions: Annotated[Path, argument("A row per sample and a column per population.")],
    profiles: Annotated[Path, argument("A row per gene or pathway and a column per population.")],
    samples: Annotated[Path, argument("Columns sample, patient, site; or patient, primary, metastasis.")],
    output: options.Folder = None,
    report: options.Report = True,
    modules: Modules = None,
    input_scale: InputScale = None,
    pathways: Annotated[
        int | None, option("List changes in the first N features only.", metavar="N", unset="all")
    ] = None,
    min_fraction: Annotated[float, option("The fraction at which a population is present.")] = 0.025,
    min_change: Annotated[float, option("The size above which a change is listed.")] = 1.0,
    top: Annotated[int, option("The most gains, and losses, to list per edge.")] = 5,
    patient: Annotated[str | None, column("The patient, in the sample sheet.")] = None,
    site: Annotated[str | None, column("What says primary or metastasis, in the sample sheet.")] = None,
) -> None:
    """Infer each patient's tree of populations, their ancestors, and what changed along each edge.

    Example: invasion-core deconvolve tree unmixed/fractions.csv unmixed/profiles.csv mixed/samples.csv -o trees
    """
    from invasion_core.pipeline.deconvolution import TreeSettings, tree_files

    settings = TreeSettings(input_scale, pathways, min_fraction, min_change, top, patient, site)
    result = tree_files(fractions, profiles, samples, output, settings, modules=modules, report=report)
    print_table(result.trees)
    print()
    print_table(result.changes, 12)
    print_folder(output, result.notes)


@shown_first("output", "k", "samples", others="The genes and their noise")
def simulate(
    output: Annotated[Path, options.output("The folder for the files.", metavar="DIR")],
    k: Annotated[int, option("The number of populations.", "-k", "--populations")] = 3,
    samples: Annotated[int, option("Samples, in pairs of primary and metastasis.")] = 100,
    modules: Annotated[int, option("The number of gene modules.", "--module-count")] = 64,
    module_size: Annotated[int, option("Genes in a module.")] = 32,
    contrast: Annotated[float, option("The SD, in log2, of a module between populations.")] = 2.5,
    concentration: Annotated[
        float, option("The concentration of the fractions. Higher is less pure.", "--dirichlet")
    ] = 1.0,
    noise: Annotated[float, option("The SD, in log2, of multiplicative noise.")] = 0.1,
    spikes: Annotated[float, option("s in the additive noise +-2^N(0, s); 0 for none.")] = 4.0,
    missing: Annotated[float, option("The chance that a value is absent.")] = 0.0,
    seed: options.Seed = 0,
) -> None:
    """Make bulk samples with known populations, their gene modules and a sample sheet.

    Example: invasion-core deconvolve simulate -k 4 -o mixed
    """
    from invasion_core.pipeline.deconvolution import MixtureSettings, write_simulation

    settings = MixtureSettings(k, samples, modules, module_size, contrast, concentration, noise, spikes, missing, seed)
    made = write_simulation(output, settings)
    print(f"Mixed {counted(k, 'population')} into {counted(samples, 'sample')} of {counted(len(made.bulk), 'gene')}")
    print_written(output)


SUBCOMMANDS = (unmix, tree, simulate)
