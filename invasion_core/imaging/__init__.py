"""Masks to outlines, and measurements of images."""

from invasion_core.imaging.tracing import trace

__all__ = ["trace"]
