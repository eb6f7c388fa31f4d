from .layout import Columns as Columns
from .results import Analysis as Analysis, Normalized as Normalized
from .run import analyze as analyze, normalize as normalize
