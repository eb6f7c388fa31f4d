"""`report` and `cluster`: from outlines or scores, through a sample and its statistics, to a page or to labels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
