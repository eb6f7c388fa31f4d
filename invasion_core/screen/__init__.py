"""Compound screens of 3D micro-tissues: from images to well profiles, and from profiles to hits and mechanisms."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
