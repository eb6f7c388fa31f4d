"""Fast, statistically sound phenotypes from organoid outlines and other tumor models."""

from importlib.util import find_spec

import lazy_loader

__version__ = "0.2.0"

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# `import *` and `help()` must need no extra, so they leave out these names and the packages.
_NEED_AN_EXTRA = ("InvasionScorer", "make_report", "profile_plates")
__all__ = [name for name in _names if name not in _NEED_AN_EXTRA and not find_spec(f"{__name__}.{name}")]


def __dir__() -> list[str]:
    return __all__
