"""`cellgraph analyze`, from a file to a folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from invasion_core.cellgraph import METRICS, Analysis, analyze, edges
from invasion_core.cellgraph.comparison import Correction
from invasion_core.cellgraph.names import MIXING_SCORE
from invasion_core.cellgraph.study import Study
from invasion_core.errors import blaming, require
from invasion_core.io.location import locate
from invasion_core.io.results import Result, ResultsFolder
from invasion_core.io.tables import read_table
from invasion_core.pipeline.cellgraph.inputs import is_earlier_result
from invasion_core.pipeline.cellgraph.metrics import NODES_SUFFIX, nodes_beside
from invasion_core.tables.columns import find_column
from invasion_core.tables.roles import with_parts
from invasion_core.values.numeric import numbers

if TYPE_CHECKING:
    from invasion_core.report.cellgraph.figures import GraphPicture


_TABLES = ("ranking", "trends", "ks_matrix", "ks_tests")
_PICTURED_GROUPS, _PICTURED_TIMES = 12, 3
_MOST_PICTURED_EDGES = 300_000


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

        if nodes is None and is_earlier_result(locate(nodes_beside(path))):
            nodes = nodes_beside(path)
        results["report.html"] = cellgraph_page(analysis, _pictures(analysis.study, nodes)).html()
    output.write(results, {"table": locate(path), **asdict(settings)}, analysis.notes)
    return analysis


def _pictures(study: Study, path: Path | None) -> "list[GraphPicture] | str":
    """The first sample of some groups at early, middle and late times, or why none can be drawn."""
    from invasion_core.report.cellgraph.figures import GraphPicture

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
            pictures.append(GraphPicture(group, label, study.time_labels[step], points, pairs, types))
    return pictures
