"""Figures and self-contained HTML pages. Computes no statistics."""

import lazy_loader

from invasion_core.errors import require

require("matplotlib", "report")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
