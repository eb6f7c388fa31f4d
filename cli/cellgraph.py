"""`invasion-core cellgraph`."""

import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from invasion_core.errors import ParameterError
from invasion_core.wording import counted, format_cell

from . import options
from .printing import print_table, print_written
from .terminal import progress_bar

app = typer.Typer(help="Measure tissue architecture as graphs of nuclei, in 2D and 3D.", no_args_is_help=True)

_TABLES, _IMAGES = "Tables of centroids", "Images"
_PRINTED = ("distance", "n_nodes", "n_edges", "average_degree", "diameter", "average_path_length")


class Kind(StrEnum):
    intensity = "intensity"
    labels = "labels"


class Correction(StrEnum):
    holm = "holm"
    bh = "bh"
    none = "none"


def _numbers(texts: list[str], option: str) -> list[float]:
    try:
        return [float(part) for text in texts for part in re.split(r"[,\s]+", text.strip())]
    except ValueError:
        raise ParameterError(f"{option} takes numbers, such as 60,75,90, not {' '.join(texts)!r}") from None


def _finish(notes: list[str], written: Sequence[object]) -> None:
    for note in notes:
        print(f"Note: {format_cell(note)}")
    if written:
        print_written(*written)


@app.command()
def metrics(
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Stacks, label images or tables of centroids; files or folders.", readable=False),
    ],
    output: Annotated[Path | None, typer.Option("-o", "--output", help="A .csv, .tsv or .parquet file.")] = None,
    distance: Annotated[
        list[str] | None,
        typer.Option(metavar="D", help="Join nuclei closer than this. 60,75,90 sweeps three.", show_default="75"),
    ] = None,
    voxel_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Micrometres in x, y and z, such as 0.5x0.5x2. Scales tables too."),
    ] = None,
    pattern: Annotated[str | None, typer.Option(help="Columns from file names, such as '{line}_t{time}'.")] = None,
    edges: Annotated[Path | None, typer.Option(help="Also write every graph's edges to this table.")] = None,
    nodes: Annotated[bool, typer.Option(help="Keep the nuclei in <output>.nodes.parquet, for the report.")] = True,
    max_memory: Annotated[
        float | None,
        typer.Option(metavar="GB", help="The most that edges may take.", show_default="4"),
    ] = None,
    threads: options.Threads = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            help="The columns that tell samples apart. Repeatable.",
            show_default="sample, line, time, replicate and the like",
            rich_help_panel=_TABLES,
        ),
    ] = None,
    one_sample: Annotated[
        bool, typer.Option("--one-sample", help="Take each table as one sample.", rich_help_panel=_TABLES)
    ] = False,
    x: Annotated[str | None, typer.Option("--x", help="The x column.", rich_help_panel=_TABLES)] = None,
    y: Annotated[str | None, typer.Option("--y", help="The y column.", rich_help_panel=_TABLES)] = None,
    z: Annotated[str | None, typer.Option("--z", help="The z column.", rich_help_panel=_TABLES)] = None,
    kind: Annotated[
        Kind | None, typer.Option(help="What the values are.", show_default="recognised", rich_help_panel=_IMAGES)
    ] = None,
    channel: Annotated[
        str | None,
        typer.Option("--nuclei-channel", help="The nuclear channel, by name or from 1.", rich_help_panel=_IMAGES),
    ] = None,
    min_voxels: Annotated[
        int | None,
        typer.Option(min=1, help="Leave out smaller objects.", show_default="3 µm across", rich_help_panel=_IMAGES),
    ] = None,
) -> None:
    """Build each sample's cell-graph and compute its 20 metrics.

    Example: invasion-core cellgraph metrics nuclei.csv --by line,time,replicate --distance 75 -o metrics.csv
    """
    if by and one_sample:
        raise ParameterError("give --by or --one-sample, not both")
    distances = _numbers(distance or ["75"], "--distance")
    sizes = options.parse_sizes(voxel_size, "--voxel-size", 3) if voxel_size else None

    from invasion_core.cellgraph import METRICS
    from invasion_core.pipeline.cellgraph import measure_files
    from invasion_core.pipeline.cellgraph_inputs import Reading

    chosen: Any = kind and kind.value
    how = Reading(() if one_sample else by or None, x, y, z, sizes, pattern, chosen, channel, min_voxels)
    with progress_bar("Measuring") as progress:
        table, notes, written = measure_files(
            inputs,
            output,
            distances,
            how,
            edge_list=edges,
            nodes=nodes,
            threads=threads,
            max_memory=max_memory,
            progress=progress,
        )
    if len(table) == 1:
        for name in ("n_nodes", "n_edges", *METRICS):
            print(f"{name:<26}{format_cell(table[name][0].as_py()) or 'undefined'}")
    else:
        labels = table.column_names[: table.column_names.index("graph_id")]
        print_table(table.select([*labels, *_PRINTED]), most_rows=10)
        print(f"Measured {counted(len(table), 'graph')}" + ("" if output else "; -o saves all 20 metrics of each"))
    _finish(notes, written)


@app.command()
def analyze(
    table: Annotated[Path, typer.Argument(help="The output of `cellgraph metrics`.", readable=False)],
    output: Annotated[Path | None, typer.Option("-o", "--output", help="A folder for tables and report.")] = None,
    time: Annotated[str | None, typer.Option(help="The time column. Without it, an SVD ranks the metrics.")] = None,
    by: Annotated[list[str] | None, typer.Option(help="The column of cell lines or groups. Repeatable.")] = None,
    time_order: Annotated[str | None, typer.Option(help="Named time points in order: early,middle,late.")] = None,
    distance: Annotated[float | None, typer.Option(help="Which distance of a sweep to use.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many metrics count as the most influential.")] = 5,
    alpha: Annotated[float, typer.Option(help="The level of the Kolmogorov-Smirnov tests.")] = 0.1,
    correction: Annotated[
        Correction, typer.Option(help="For multiple tests. `none` is the paper's rule, and finds false differences.")
    ] = Correction.holm,
    nodes: Annotated[
        Path | None, typer.Option("--nodes-file", help="The nuclei to draw.", show_default="<table>.nodes.parquet")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Rank the metrics, follow them over time, and test which groups differ.

    Example: invasion-core cellgraph analyze metrics.csv --time time --by line -o analysis
    """
    from invasion_core.pipeline.cellgraph import analyze_file

    analysis, written = analyze_file(
        table,
        output,
        nodes=nodes,
        by=by or (),
        time=time,
        time_order=[label.strip() for label in time_order.split(",")] if time_order else (),
        distance=distance,
        top=top,
        alpha=alpha,
        correction=correction.value,
        seed=seed,
    )
    print_table(analysis.ranking)
    print("\n".join(analysis.findings()))
    _finish(analysis.notes, written)


@app.command()
def simulate(
    output: Annotated[Path, typer.Option("-o", "--output", help="A .csv, .tsv or .parquet file.")],
    lines: Annotated[int, typer.Option(help="Cell lines: clustering, dispersing and static, in turn.")] = 3,
    times: Annotated[str, typer.Option(help="The time points.")] = "10,16,24,72,120,168",
    replicates: Annotated[int, typer.Option("--cultures", help="Samples of each line at each time.")] = 5,
    cells: Annotated[int, typer.Option(help="Nuclei in each sample.")] = 150,
    dimensions: Annotated[int, typer.Option(help="2 or 3.")] = 3,
    seed: options.Seed = 0,
) -> None:
    """Make cultures that cluster or disperse over time.

    Example: invasion-core cellgraph simulate -o nuclei.csv
    """
    from invasion_core import cellgraph
    from invasion_core.io.writer import check_table_path, write_table

    check_table_path(output)
    settings: dict[str, Any] = {"lines": lines, "times": _numbers([times], "--times"), "replicates": replicates}
    settings |= {"cells": cells, "dimensions": dimensions, "seed": seed}
    table = cellgraph.simulate(**settings)
    write_table(table, output, parameters={"command": "cellgraph simulate", **settings})
    print(f"Simulated {counted(len(table), 'nucleus', 'nuclei')} in {counted(len(table) // cells, 'sample')}")
    print_written(output)
