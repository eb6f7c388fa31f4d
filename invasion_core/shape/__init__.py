"""Resampling, spectra and invasion scores of outlines."""
