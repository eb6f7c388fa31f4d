"""Writing simulated data: a cohort of outlines, or the masks of a spheroid assay."""

from contextlib import closing
from itertools import chain

from invasion_core.errors import require
from invasion_core.io.location import PathLike
from invasion_core.io.results import ResultsFolder, check_outputs
from invasion_core.io.writer import check_outline_path, table_writer
from invasion_core.runtime.threads import Progress
from invasion_core.shape.cohorts import cohort_pieces


def write_cohort(
    output: PathLike,
    n_outlines: int = 1000,
    *,
    n_tumors: int = 20,
    vertices: int = 100,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Write what `simulate_cohort` returns, in flat memory."""
    check_outline_path(output)
    check_outputs(output)
    parameters = {
        "command": "simulate",
        "outlines": n_outlines,
        "tumors": n_tumors,
        "vertices": vertices,
        "seed": seed,
    }
    with closing(cohort_pieces(n_outlines, n_tumors, vertices, seed, threads)) as pieces:
        tables = (piece.to_table() for piece in pieces)
        first, done = next(tables), 0
        with table_writer(output, first.schema, parameters=parameters) as write:
            for table in chain([first], tables):
                write(table)
                done += len(table)
                if progress:
                    progress(done, n_outlines)


def write_assay(folder: PathLike, *, seed: int = 0) -> int:
    """Write `masks/` and `samples.csv`, and return the number of masks."""
    from invasion_core.imaging.spheroid_assay import simulate_assay

    codecs = require("imagecodecs", "formats")
    sheet, masks = simulate_assay(seed)
    files = {f"masks/{name}.png": bytes(codecs.png_encode(mask.astype("uint8") * 255)) for name, mask in masks.items()}
    results = ResultsFolder(folder, ["samples.csv", *files], command="simulate")
    results.write({"samples.csv": sheet, **files}, {"spheroids": True, "seed": seed})
    return len(masks)
