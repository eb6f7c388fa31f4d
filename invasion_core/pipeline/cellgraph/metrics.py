"""`cellgraph metrics`, from files to files."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from invasion_core.cellgraph.graphs import GraphKind
from invasion_core.cellgraph.samples import Distances, as_rules
from invasion_core.errors import ParameterError
from invasion_core.io.location import Location, PathLike, file_stamp, locate
from invasion_core.io.results import Result, check_outputs, write_files
from invasion_core.pipeline.cellgraph.inputs import InputOptions, find_inputs, is_earlier_result, read_samples
from invasion_core.runtime.threads import Progress
from invasion_core.values.numeric import numbers

NODES_SUFFIX = ".nodes.parquet"
_MANY_NEIGHBOURS = 50


def measure_files(
    inputs: Sequence[PathLike],
    output: Path | None,
    distance: Distances,
    how: InputOptions,
    *,
    graph: GraphKind = "distance",
    neighbours: int | None = None,
    types_only: bool = False,
    edge_list: Path | None = None,
    contacts: Path | None = None,
    nodes: bool = True,
    threads: int | None = None,
    max_memory: float | None = None,
    progress: Progress | None = None,
) -> tuple[pa.Table, list[str], list[Location]]:
    """The metrics, notes on the reading, and the files written: all of them or none."""
    rules = as_rules(distance, graph, neighbours).values()
    if (contacts or types_only) and not how.cell_type:
        raise ParameterError(f"`{'contacts' if contacts else 'types_only'}` needs `cell_type`")
    files, notes = find_inputs(inputs)
    node_list = nodes_beside(output) if output and nodes else None
    written = [path for path in (output, node_list, edge_list, contacts) if path]
    check_outputs(*written, inputs=[file.path for file in files])
    # The user did not name this file, so it may replace only its own kind.
    if node_list and file_stamp(locate(node_list)) and not is_earlier_result(locate(node_list)):
        raise ParameterError(
            f"{node_list} is in the way, and will not be overwritten; change `output`, or give `nodes=False`"
        )

    samples = read_samples(files, how, threads, progress)
    table = samples.metrics(
        distance,
        graph=graph,
        neighbours=neighbours,
        types_only=types_only,
        threads=threads,
        max_memory=max_memory,
        progress=progress,
    )
    notes += [*samples.notes, *_degree_notes(table)]
    if bare := int((numbers(table, "n_edges") == 0).sum()):
        notes.append(f"{bare:,} of {len(table):,} graphs have no edge, so many of their metrics are null.")
    contents: dict[Path, Result] = {output: table} if output else {}
    if edge_list:
        contents[edge_list] = samples.edges(distance, graph=graph, neighbours=neighbours, max_memory=max_memory)
    if contacts:
        contents[contacts] = samples.neighbourhoods(
            distance, graph=graph, neighbours=neighbours, threads=threads, max_memory=max_memory
        )
    if node_list:
        contents[node_list] = samples.nodes()
    distances = [rule.distance for rule in rules if np.isfinite(rule.distance)]
    parameters = {"command": "cellgraph metrics", "distance": distances, "graph": graph, "neighbours": neighbours}
    parameters |= asdict(how)
    return table, notes, write_files([(path, contents[path]) for path in written], parameters=parameters)


def _degree_notes(table: pa.Table) -> list[str]:
    distances, n_nodes, n_edges = (numbers(table, name) for name in ("distance", "n_nodes", "n_edges"))
    notes = []
    for distance in np.unique(distances):
        rows = np.isnan(distances) | (distances == distance)
        degree = 2 * n_edges[rows].sum() / max(n_nodes[rows].sum(), 1)
        note = f"The mean degree is {degree:,.1f}" + ("." if np.isnan(distance) else f" at a distance of {distance:g}.")
        if degree > _MANY_NEIGHBOURS:
            note += " For cells that touch, give a smaller `distance`, or `graph='delaunay'`."
        notes.append(note)
    return notes


def nodes_beside(metrics: Path) -> Path:
    """The whole name is kept, so that m.csv and m.parquet each have their own."""
    return metrics.with_name(metrics.name + NODES_SUFFIX)
