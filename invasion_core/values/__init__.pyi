from .numeric import numbers

__all__ = ["numbers"]
