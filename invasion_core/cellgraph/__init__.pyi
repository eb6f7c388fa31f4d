from .analysis import Analysis, analyze
from .cultures import simulate
from .graphs import edges
from .measure import metrics, metrics_many
from .names import METRICS
from .nuclei import centroids
from .samples import Samples, metrics_table, split_samples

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
