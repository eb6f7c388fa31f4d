"""The runs behind `cellgraph metrics` and `cellgraph analyze`, from files to files."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from invasion_core.cellgraph import METRICS, Analysis, analyze, edges
from invasion_core.cellgraph.comparison import Correction
from invasion_core.cellgraph.graphs import GraphKind
from invasion_core.cellgraph.names import MIXING_SCORE
from invasion_core.cellgraph.samples import Distances, as_rules
from invasion_core.cellgraph.study import Study
from invasion_core.errors import ParameterError, blaming, require
from invasion_core.io.atomic import PathLike, atomic_output
from invasion_core.io.location import Location, file_stamp, locate
from invasion_core.io.results import Result, ResultsFolder, check_outputs
from invasion_core.io.tables import read_table
from invasion_core.io.writer import table_writer
from invasion_core.pipeline.cellgraph.inputs import Reading, find_inputs, is_earlier_result, read_samples
from invasion_core.runtime.threads import Progress
from invasion_core.tables.columns import find_column
from invasion_core.tables.roles import with_parts
from invasion_core.values.numeric import numbers

if TYPE_CHECKING:
    from invasion_core.report.cellgraph.figures import Picture

NODES_SUFFIX = ".nodes.parquet"

_TABLES = ("ranking", "trends", "ks_matrix", "ks_tests")
_PICTURED_GROUPS, _PICTURED_TIMES = 12, 3
_MOST_PICTURED_EDGES = 300_000
_MANY_NEIGHBOURS = 50


@dataclass(frozen=True)
class AnalysisSettings:
    """The keywords of `cellgraph.analyze`."""

    by: Sequence[str]
    time: str | None
    unit: Sequence[str] | None
    time_order: Sequence[str]
    date_order: str | None
    distance: float | None
    top: int
    alpha: float
    correction: Correction
    seed: int


def measure_files(
    inputs: Sequence[PathLike],
    output: Path | None,
    distance: Distances,
    how: Reading,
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
    node_list = _nodes_beside(output) if output and nodes else None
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
    contents = {output: iter([table])}
    if edge_list:
        contents[edge_list] = samples.edges(distance, graph=graph, neighbours=neighbours, max_memory=max_memory)
    if contacts:
        pairs = samples.neighbourhoods(
            distance, graph=graph, neighbours=neighbours, threads=threads, max_memory=max_memory
        )
        contents[contacts] = iter([pairs])
    if node_list:
        contents[node_list] = iter([samples.nodes()])
    distances = [rule.distance for rule in rules if np.isfinite(rule.distance)]
    parameters = {"command": "cellgraph metrics", "distance": distances, "graph": graph, "neighbours": neighbours}
    parameters |= asdict(how)
    with ExitStack() as renames:
        for path in written:
            pieces, staged = contents[path], renames.enter_context(atomic_output(path))
            first = next(pieces)
            with table_writer(path, first.schema, parameters=parameters, staged_at=staged) as write:
                for piece in chain([first], pieces):
                    write(piece)
    return table, notes, [locate(path) for path in written]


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


def _nodes_beside(metrics: Path) -> Path:
    """The whole name is kept, so that m.csv and m.parquet each have their own."""
    return metrics.with_name(metrics.name + NODES_SUFFIX)


def analyze_file(
    path: Path, folder: Path | None, settings: AnalysisSettings, *, nodes: Path | None = None, report: bool = True
) -> Analysis:
    """Graphs are drawn from `nodes`, by default the file beside the metrics."""
    names = [*(f"{name}.csv" for name in _TABLES), "report.html"]
    omitted = [] if report else ["report.html"]
    output = ResultsFolder(folder, names, command="cellgraph analyze", inputs=[path, nodes], omitted=omitted)
    if settings.time:
        require("tensorly", "cellgraph")
    if folder and report:
        require("matplotlib", "cellgraph")
    labels = with_parts(settings.by) + with_parts(settings.unit)
    table = read_table(path, expect=(*METRICS, MIXING_SCORE), text=labels)
    with blaming(locate(path)):
        analysis = analyze(table, **asdict(settings))
    results: dict[str, Result] = {f"{name}.csv": getattr(analysis, name) for name in _TABLES}
    if folder and report:
        from invasion_core.report.cellgraph import cellgraph_page

        if nodes is None and is_earlier_result(locate(_nodes_beside(path))):
            nodes = _nodes_beside(path)
        results["report.html"] = cellgraph_page(analysis, _pictures(analysis.study, nodes)).html()
    output.write(results, {"table": locate(path), **asdict(settings)}, analysis.notes)
    return analysis


def _pictures(study: Study, path: Path | None) -> "list[Picture] | str":
    """The first sample of some groups at early, middle and late times, or why none can be drawn."""
    from invasion_core.report.cellgraph.figures import Picture

    if path is None:
        return f"the nuclei's positions are missing. `cellgraph metrics` saves them as <output>{NODES_SUFFIX}."
    wanted, node_columns = ("graph_id", "distance", "n_nodes", "n_edges"), ("graph_id", "x", "y", "z")
    nodes = read_table(path, expect=(*node_columns, "cell_type"), text=["cell_type"], only=True)
    if not (set(wanted) <= set(study.table.column_names) and set(node_columns) <= set(nodes.column_names)):
        return "the tables lack columns that `cellgraph metrics` writes."
    graphs = np.stack([numbers(study.table, name) for name in wanted], axis=1)
    with blaming(path):
        ids, *xyz = (numbers(nodes, name) for name in node_columns)
    mean_lengths = find_column(study.table.column_names, "edge_length_mean")
    has_types = MIXING_SCORE in study.metrics and "cell_type" in nodes.column_names
    pictures = []
    for group, label in enumerate(study.group_labels[:_PICTURED_GROUPS]):
        steps = np.unique(study.time[study.group == group])
        for step in np.unique(steps[np.linspace(0, len(steps) - 1, _PICTURED_TIMES).round().astype(int)]):
            row = np.flatnonzero((study.group == group) & (study.time == step))[0]
            graph_id, distance, n_nodes, n_edges = graphs[row]
            points = np.stack([axis[ids == graph_id] for axis in xyz], axis=1)
            same, pairs = len(points) == n_nodes and not distance <= 0, None
            if same and n_edges <= _MOST_PICTURED_EDGES:
                own = study.table.slice(row, 1).to_pylist()[0]
                limit = None if np.isnan(distance) else distance
                pairs, lengths = edges(
                    points, limit, graph=own.get("graph_kind", "distance"), neighbours=own.get("n_neighbours")
                )
                same = len(pairs) == n_edges
                if same and n_edges and mean_lengths:
                    same = np.isclose(lengths.mean(), numbers(study.table, mean_lengths)[row], rtol=1e-3)
            if not same:
                return f"{path.name} does not hold the nuclei that these metrics came from."
            types = nodes["cell_type"].filter(ids == graph_id).to_pylist() if has_types else None
            pictures.append(Picture(group, label, study.time_labels[step], points, pairs, types))
    return pictures
