from .analysis import Analysis as Analysis, analyze as analyze
from .cell_types import neighbourhoods as neighbourhoods
from .cultures import simulate as simulate
from .graphs import edges as edges
from .measure import metrics as metrics, metrics_many as metrics_many
from .names import METRICS as METRICS
from .nuclei import centroids as centroids
from .samples import Samples as Samples, metrics_table as metrics_table, split_samples as split_samples
