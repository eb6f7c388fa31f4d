from .layout import Columns as Columns
from .panel import ScreenPanel as ScreenPanel
from .results import Normalized as Normalized, ScreenAnalysis as ScreenAnalysis
from .run import analyze as analyze, normalize as normalize
