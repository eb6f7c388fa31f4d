"""Masks to outlines, and measurements of images."""
