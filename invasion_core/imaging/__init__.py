"""Masks to outlines, and measurements of images."""

from invasion_core.imaging.brightness import intensity
from invasion_core.imaging.chains import pixel_edges
from invasion_core.imaging.spheroids import spheroid_summary
from invasion_core.imaging.tracing import trace
from invasion_core.imaging.tracks import track
from invasion_core.imaging.volumes import trace_volumes

__all__ = ["intensity", "pixel_edges", "spheroid_summary", "trace", "trace_volumes", "track"]
