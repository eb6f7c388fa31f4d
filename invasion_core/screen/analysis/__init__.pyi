from .layout import Columns
from .results import Analysis, Normalized
from .run import analyze, normalize

__all__ = ["Analysis", "Columns", "Normalized", "analyze", "normalize"]
