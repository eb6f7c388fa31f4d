"""Deconvolution of bulk tumors, and the phylogeny of their populations."""
