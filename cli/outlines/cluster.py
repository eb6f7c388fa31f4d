"""`invasion-core cluster`."""

from typing import Annotated

from invasion_core.values.wording import counted

from .. import options
from ..parsing import shown_first
from ..printing import fail_if_skipped, print_table, print_written
from ..terminal import progress_bar
from . import options as outlines


@shown_first("output", "k", "spectrum", "pattern")
def cluster(
    inputs: Annotated[list[str], options.argument("Anything that `batch` takes, or scores with a spectrum.")],
    *,
    output: Annotated[str, options.output()] = "fingerprints.csv",
    k: outlines.Clusters = None,
    spectrum: outlines.Spectrum = False,
    shape: outlines.Shape,
    reading: outlines.Reading,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Group organoids by the shape of their spectrum: round, elongated, lobed or finely spiked.

    Example: invasion-core cluster contours.parquet -o fingerprints.csv
    """
    from invasion_core.fingerprints import separation
    from invasion_core.pipeline.report.clusters import cluster_files

    with progress_bar("Clustering") as progress:
        found = cluster_files(
            inputs, output, k=k, seed=seed, spectrum=spectrum, threads=threads, progress=progress, **shape, **reading
        )
    print_table(found.summary)
    if len(found.summary) > 1:
        verdict = separation(found.silhouette, sum(found.summary["n_obs"].to_pylist()))
        print(f"Silhouette {found.silhouette:.2f}: the clusters {verdict}")
    if found.n_unlabelled:
        print(f"Not labelled: {counted(found.n_unlabelled, 'row')} with no spectrum")
    print_written(output, notes=found.notes)
    fail_if_skipped(found.skipped)
