"""Cell-graphs: tissue architecture from the positions of nuclei."""

from invasion_core.cellgraph.graphs import edges
from invasion_core.cellgraph.measure import metrics, metrics_many
from invasion_core.cellgraph.names import METRICS
