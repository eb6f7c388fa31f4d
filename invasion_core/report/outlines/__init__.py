"""Figures of outlines, their scores and their statistics."""
