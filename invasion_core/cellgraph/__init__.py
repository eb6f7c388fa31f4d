"""Cell-graphs: tissue architecture from the positions of nuclei (McKeen-Polizzotti et al. 2011)."""

from typing import TYPE_CHECKING

from invasion_core.lazy import lazy_attributes

if TYPE_CHECKING:
    from invasion_core.cellgraph.analysis import Analysis, analyze
    from invasion_core.cellgraph.cultures import simulate
    from invasion_core.cellgraph.graphs import edges
    from invasion_core.cellgraph.measure import metrics, metrics_many
    from invasion_core.cellgraph.names import METRICS
    from invasion_core.cellgraph.nuclei import centroids
    from invasion_core.cellgraph.samples import Samples, metrics_table, split_samples

__all__ = [
    "METRICS",
    "Analysis",
    "Samples",
    "analyze",
    "centroids",
    "edges",
    "metrics",
    "metrics_many",
    "metrics_table",
    "simulate",
    "split_samples",
]

# Loaded on first use, so that a simulation does not wait for Numba.
_HOMES = {"METRICS": "names", "simulate": "cultures", "edges": "graphs", "centroids": "nuclei"}
_HOMES |= {"Analysis": "analysis", "analyze": "analysis", "metrics": "measure", "metrics_many": "measure"}
_HOMES |= dict.fromkeys(["Samples", "metrics_table", "split_samples"], "samples")

__getattr__ = lazy_attributes(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
