"""The metrics of one graph or of many, on all cores."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from threading import Lock

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from invasion_core.cellgraph.graphs import (
    BYTES_PER_EDGE,
    AdjacentGraph,
    Graph,
    GraphKind,
    Rule,
    as_points,
    as_rule,
    memory_budget,
)
from invasion_core.cellgraph.metric_kernels import count_triangles, pack_rows, summarise
from invasion_core.cellgraph.names import COUNTS, METRICS
from invasion_core.cellgraph.neighbour_kernels import MOST_SAMPLES
from invasion_core.cellgraph.path_kernels import plan_batches, search_batches
from invasion_core.errors import InputError
from invasion_core.runtime import simd
from invasion_core.runtime.bits import SET_SIZE
from invasion_core.runtime.jit import aligned_zeros
from invasion_core.runtime.threads import Progress, thread_count, thread_map
from invasion_core.tables.results import result_table

MOST_NUCLEI = 2_000_000

_GROUP_NODES = 8192
_NODES_PER_THREAD = 1024
_WORKSPACE_BYTES_PER_NODE = 168
# A kernel returns after about this many node visits, so that Ctrl-C and the progress bar get a turn.
_VISITS_PER_CALL = 2**21


def metrics(
    points: ArrayLike,
    distance: float | None = None,
    *,
    graph: GraphKind = "distance",
    neighbours: int | None = None,
    threads: int | None = None,
    max_memory: float | None = None,
) -> dict[str, float | None]:
    """The 20 metrics of the graph that joins points closer than `distance`. An undefined one is None.

    Parameters
    ----------
    points : (N, 2) or (N, 3) coordinates, in the unit of `distance`
    distance : by default 75. Delaunay and nearest-neighbour graphs have no limit unless it is given
    graph : `delaunay` joins the corners of Delaunay's triangles, and `knn` each point to its nearest `neighbours` (6)
    max_memory : gigabytes that the edges may take, by default 4

    Examples
    --------
    >>> metrics([(0, 0), (50, 0), (100, 0)])["diameter"]
    2
    """
    table = metrics_many([points], distance, graph=graph, neighbours=neighbours, threads=threads, max_memory=max_memory)
    row = table.to_pylist()[0]
    return {name: row[name] for name in METRICS}


def metrics_many(
    samples: Sequence[ArrayLike],
    distance: float | None = None,
    *,
    graph: GraphKind = "distance",
    neighbours: int | None = None,
    threads: int | None = None,
    max_memory: float | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """`n_nodes`, `n_edges` and the `metrics` of each set of points, a row for each."""
    checked = [as_points(points) for points in samples]
    values = _measure_all(checked, as_rule(distance, graph, neighbours), threads, max_memory, progress)
    columns = {
        "n_nodes": np.array([len(points) for points in checked], np.int64),
        "n_edges": values[:, -1].astype(np.int64),
    }
    table = result_table(columns | dict(zip(METRICS, values.T[:-1], strict=True)))
    whole = [field.with_type(pa.int64()) if field.name in COUNTS else field for field in table.schema]
    return table.cast(pa.schema(whole))


def _groups(samples: Sequence[NDArray]) -> list[Sequence[NDArray]]:
    """Runs of small samples, so that each pays little for Python. A large one stands alone."""
    cuts, nodes = [0], 0
    for index, points in enumerate(samples):
        if len(points) > MOST_NUCLEI:
            raise InputError(f"a sample has {len(points):,} nuclei, and the limit is {MOST_NUCLEI:,}; split it up")
        if index > cuts[-1] and (nodes + len(points) > _GROUP_NODES or index - cuts[-1] == MOST_SAMPLES):
            cuts.append(index)
            nodes = 0
        nodes += len(points)
    return [samples[start:stop] for start, stop in pairwise([*cuts, len(samples)])]


def _measure_all(
    samples: Sequence[NDArray],
    rule: Rule,
    threads: int | None,
    max_memory: float | None,
    progress: Progress | None,
) -> NDArray[np.float64]:
    cores, budget = thread_count(threads), memory_budget(max_memory)
    if not samples:
        return np.empty((0, len(METRICS) + 1))
    done, total, telling = 0, sum(map(len, samples)), Lock()

    def build(group: Sequence[NDArray]) -> Graph | AdjacentGraph:
        return rule.build(np.concatenate(group), np.array([0, *accumulate(map(len, group))]), budget)

    def tally(n_nodes: int) -> None:
        nonlocal done
        if progress:
            with telling:
                done += n_nodes
                progress(done, total)

    graphs = thread_map(build, _groups(samples), cores)
    # A graph with more than one core's share of the work or the memory gets all cores, and runs alone.
    most_nodes = min((sum(graph.n_nodes**2 for graph in graphs) / cores) ** 0.5, 4 * _GROUP_NODES)
    alone = [each for each in graphs if each.n_nodes > most_nodes or each.n_edges * BYTES_PER_EDGE > budget / cores]
    rows = {graph: _measure(graph, cores, tally) for graph in alone}
    rest = [graph for graph in graphs if graph not in rows]
    rows.update(zip(rest, thread_map(lambda graph: _measure(graph, 1, tally), rest, cores), strict=True))
    return np.concatenate([rows[graph] for graph in graphs])


class _Workspace:
    """What one thread writes to. Its results are integers, so how the work was shared cannot change them."""

    def __init__(self, n_nodes: int) -> None:
        self.sets = aligned_zeros(2 * simd.WIDTH * n_nodes)
        self.scratch = np.zeros((4, n_nodes + 1), np.uint32)
        self.row = np.zeros(n_nodes // 64 + 1, np.int64)
        self.twice_triangles, self.eccentricities, self.pairs_at = np.zeros((3, n_nodes), np.int64)


def _measure(graph: Graph | AdjacentGraph, cores: int, tally: Callable[[int], None]) -> NDArray[np.float64]:
    n_nodes, adjacency = graph.n_nodes, (graph.starts, graph.neighbours())
    sizes, sources = np.zeros(n_nodes, np.int64), np.empty(n_nodes, np.uint32)
    batches = np.zeros(n_nodes // 2 + 2, np.int64)
    n_batches = plan_batches(*adjacency, np.zeros((4, n_nodes + 1), np.uint32), sizes, sources, batches)
    sample_starts = graph.bounds[graph.bounds.searchsorted(sources[batches[:n_batches]], "right") - 1]
    # A word per neighbour at most. Pages that are never written cost nothing.
    n_words = min(2 * graph.n_edges, n_nodes * (n_nodes // 64 + 1))
    bit_rows = np.zeros(n_nodes + 1, np.int64), np.empty(n_words, np.uint32), np.empty(n_words, np.int64)
    pack_rows(*adjacency, *bit_rows)

    # Workspaces stay under 500 MB in all, unless that would leave fewer than four threads.
    affordable = max(500_000_000 // (_WORKSPACE_BYTES_PER_NODE * n_nodes + 1), 4)
    workers = max(min(cores, n_nodes // _NODES_PER_THREAD, affordable), 1)
    visits = int(sizes @ -(-sizes // SET_SIZE)) * max(2 * graph.n_edges // (16 * n_nodes + 1), 1)
    n_tasks = workers * (1 + visits // (_VISITS_PER_CALL * workers))
    idle = [_Workspace(n_nodes) for _ in range(workers)]

    def work(task: int) -> None:
        own = idle.pop()
        first, last = n_batches * task // n_tasks, n_batches * (task + 1) // n_tasks
        count_triangles(*adjacency, *bit_rows, task, n_tasks, own.row, own.twice_triangles)
        chosen = sources, batches[first : last + 1], sample_starts[first:last]
        search_batches(
            *adjacency, *chosen, own.sets.view(np.int64), own.sets, own.scratch, own.eccentricities, own.pairs_at
        )
        idle.append(own)
        tally(n_nodes * (task + 1) // n_tasks - n_nodes * task // n_tasks)

    thread_map(work, range(n_tasks), workers)
    total = idle.pop()
    for other in idle:
        total.twice_triangles += other.twice_triangles
        total.pairs_at += other.pairs_at
        np.maximum(total.eccentricities, other.eccentricities, out=total.eccentricities)
    out = np.empty((len(graph.bounds) - 1, len(METRICS) + 1))
    summarise(
        graph.xyz, *adjacency, graph.bounds, total.twice_triangles, sizes, total.eccentricities, total.pairs_at, out
    )
    return out
