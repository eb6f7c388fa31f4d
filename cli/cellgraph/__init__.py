"""Measure tissue architecture as graphs of nuclei, in 2D and 3D."""

from pathlib import Path
from typing import Annotated, Any, Literal

from invasion_core.errors import ParameterError
from invasion_core.values.wording import counted, format_cell

from .. import options
from ..options import RUNNING, argument, column, option, path
from ..parsing import Keywords, shown_first
from ..printing import print_folder, print_table, print_written
from ..terminal import progress_bar

_IMAGES = "Masks and images"
_PRINTED = ("distance", "n_nodes", "n_edges", "average_degree", "diameter", "average_path_length", "mixing_score")
_MOST_LINES = 60


def _reading(
    pattern: Annotated[str | None, option("Columns from file names: '{line}_t{time}'.")] = None,
    voxel_size: Annotated[
        str | None, option("Micrometres in x, y and z: 0.5x0.5x2. Scales tables too.", metavar="SIZE")
    ] = None,
    one_sample: Annotated[bool, option("Take each table as one sample.", "--one-sample")] = False,
    by: Annotated[
        list[str] | None,
        column("What tells samples apart. Repeatable.", unset="sample, line, time, replicate and the like"),
    ] = None,
    cell_type: Annotated[str | None, column("Cell types: adds each pair's enrichment and mixing.", panel=None)] = None,
    x: Annotated[str | None, column("The x coordinates.", "--x")] = None,
    y: Annotated[str | None, column("The y coordinates.", "--y")] = None,
    z: Annotated[str | None, column("The z coordinates.", "--z")] = None,
    kind: Annotated[
        Literal["intensity", "labels"] | None, option("What the values are.", unset="recognised", panel=_IMAGES)
    ] = None,
    nuclei_channel: Annotated[
        str | None, option("A name, or a number from 1.", metavar="CHANNEL", panel=_IMAGES)
    ] = None,
    min_voxels: Annotated[
        int | None, option("Leave out smaller objects.", min=1, unset="only specks", panel=_IMAGES)
    ] = None,
) -> Keywords:
    if by and one_sample:
        raise ParameterError("give --by or --one-sample, not both")
    sizes = options.parse_sizes(voxel_size, "--voxel-size", 3)
    tables = {"by": () if one_sample else by or None, "x": x, "y": y, "z": z, "voxel_size": sizes}
    return {
        **tables,
        "cell_type": cell_type,
        "pattern": pattern,
        "kind": kind,
        "channel": nuclei_channel,
        "min_voxels": min_voxels,
    }


@shown_first("output", "distance", "by", "cell_type", "pattern", "voxel_size", others="Graphs and further results")
def metrics(
    inputs: Annotated[list[Path], argument("Stacks, label images or tables of centroids; files or folders.")],
    *,
    output: Annotated[Path | None, options.output()] = None,
    distance: Annotated[
        list[str] | None,
        option(
            "Join nuclei closer than this. 60,75,90 sweeps three.",
            metavar="D",
            unset="75; no limit for the other graphs",
        ),
    ] = None,
    graph: Annotated[
        Literal["distance", "delaunay", "knn"], option("Join nuclei by distance, by triangles, or to the nearest.")
    ] = "distance",
    neighbours: Annotated[int | None, option("How many nearest, for knn.", metavar="K", min=1, unset="6")] = None,
    edges: Annotated[Path | None, path("Also write every graph's edges.")] = None,
    contacts: Annotated[Path | None, path("Also write a row for each sample and pair of cell types.")] = None,
    types_only: Annotated[
        bool, option("Skip the 20 metrics, which are slow for a whole slide.", "--types-only")
    ] = False,
    nodes: Annotated[bool, option("Keep the nuclei in <output>.nodes.parquet, for the report.")] = True,
    reading: Annotated[Keywords, _reading],
    max_memory: Annotated[
        float | None, option("The most that edges may take.", metavar="GB", unset="4", panel=RUNNING)
    ] = None,
    threads: options.Threads = None,
) -> None:
    """Build each sample's cell-graph and compute its 20 metrics.

    Example: invasion-core cellgraph metrics nuclei.csv --by line,time,replicate --distance 75 -o metrics.csv
    """
    distances = options.parse_numbers(" ".join(distance), "--distance") if distance else None
    from invasion_core.pipeline.cellgraph.inputs import InputOptions
    from invasion_core.pipeline.cellgraph.metrics import measure_files

    with progress_bar("Measuring") as progress:
        table, notes, written = measure_files(
            inputs,
            output,
            distances,
            InputOptions(**reading),
            graph=graph,
            neighbours=neighbours,
            types_only=types_only,
            edge_list=edges,
            contacts=contacts,
            nodes=nodes,
            threads=threads,
            max_memory=max_memory,
            progress=progress,
        )
    names = table.column_names
    if len(table) == 1:
        shown = names[names.index("n_nodes") :]
        for name in shown[:_MOST_LINES]:
            print(f"{format_cell(name):<25} {format_cell(table[name][0].as_py()) or 'undefined'}")
        if len(shown) > _MOST_LINES:
            print(f"and {len(shown) - _MOST_LINES:,} more" + ("" if output else "; -o saves all"))
    else:
        labels = names[: names.index("graph_id")]
        print_table(table.select([*labels, *(name for name in _PRINTED if name in names)]), most_rows=10)
        print(f"Measured {counted(len(table), 'graph')}" + ("" if output else "; -o saves all metrics of each"))
    print_written(*written, notes=notes)


@shown_first("output", "time", "by", "unit")
def analyze(
    table: Annotated[Path, argument("The output of `cellgraph metrics`.")],
    output: options.Folder = None,
    report: options.Report = True,
    time: Annotated[str | None, column("The time, for trends.", panel=None)] = None,
    by: Annotated[list[str] | None, column("What tells cell lines or groups apart. Repeatable.", panel=None)] = None,
    unit: Annotated[
        list[str] | None,
        column("What groups rows into replicates, outermost first. Repeatable.", unset="found by name", panel=None),
    ] = None,
    time_order: Annotated[str | None, option("Named time points, in order.", metavar="A,B")] = None,
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, option("How to read a date such as 01/02/2024.")] = None,
    distance: Annotated[float | None, option("Which distance of a sweep to use.", metavar="D")] = None,
    top: Annotated[int, option("How many metrics count as the most influential.", min=1)] = 5,
    alpha: Annotated[float, option("The level of the tests between groups.")] = 0.1,
    correction: Annotated[
        Literal["holm", "bh", "none"],
        option("For multiple tests. `none` is the paper's rule, and finds false differences."),
    ] = "holm",
    nodes_file: Annotated[Path | None, path("The nuclei to draw.", unset="<table>.nodes.parquet")] = None,
    seed: options.Seed = 0,
) -> None:
    """Rank the metrics, follow them over time, and test which groups differ.

    Example: invasion-core cellgraph analyze metrics.csv --time time --by line -o analysis
    """
    from invasion_core.pipeline.cellgraph.analysis import AnalysisSettings, analyze_file

    settings = AnalysisSettings(
        by=by or (),
        time=time,
        unit=unit or None,
        time_order=options.parse_names(time_order),
        date_order=date_order,
        distance=distance,
        top=top,
        alpha=alpha,
        correction=correction,
        seed=seed,
    )
    analysis = analyze_file(table, output, settings, nodes=nodes_file, report=report)
    print_table(analysis.ranking)
    print("\n".join(analysis.findings()))
    print_folder(output, analysis.notes)


def simulate(
    output: Annotated[Path, options.output()],
    lines: Annotated[int, option("Cell lines: clustering, dispersing and static, in turn.")] = 3,
    times: Annotated[str, option("The times measured, in hours.", metavar="T,T")] = "10,16,24,72,120,168",
    cultures: Annotated[int, option("Samples of each line at each time.", min=1)] = 5,
    cells: Annotated[int, option("Nuclei in each sample.")] = 150,
    dimensions: Annotated[int, option("2 or 3.")] = 3,
    seed: options.Seed = 0,
) -> None:
    """Make cultures that cluster or disperse over time.

    Example: invasion-core cellgraph simulate -o nuclei.csv
    """
    from invasion_core import cellgraph
    from invasion_core.io.results import check_outputs
    from invasion_core.io.writer import write_table

    check_outputs(output)
    settings: dict[str, Any] = {"lines": lines, "times": options.parse_numbers(times, "--times")}
    settings |= {"replicates": cultures, "cells": cells, "dimensions": dimensions, "seed": seed}
    table = cellgraph.simulate(**settings)
    write_table(table, output, parameters={"command": "cellgraph simulate", **settings})
    print(f"Simulated {counted(len(table), 'nucleus', 'nuclei')} in {counted(len(table) // cells, 'sample')}")
    print_written(output)


SUBCOMMANDS = (metrics, analyze, simulate)
