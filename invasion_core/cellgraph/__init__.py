"""Cell-graphs: tissue architecture from the positions of nuclei (McKeen-Polizzotti et al. 2011)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
