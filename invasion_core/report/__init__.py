"""Figures and self-contained HTML pages. Computes no statistics."""
