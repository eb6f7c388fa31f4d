"""Masks to outlines, and measurements of images."""

from invasion_core.imaging.brightness import intensity
from invasion_core.imaging.chains import pixel_edges
from invasion_core.imaging.spheroids import spheroid_summary
from invasion_core.imaging.tracing import trace

__all__ = ["intensity", "pixel_edges", "spheroid_summary", "trace"]
