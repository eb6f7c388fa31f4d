from .numeric import numbers as numbers
