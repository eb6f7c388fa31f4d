"""Deconvolution of bulk tumors, and the phylogeny of their populations."""

from invasion_core.deconvolution.phylogeny import Phylogenies, tree
from invasion_core.deconvolution.simulation import Simulation, simulate
from invasion_core.deconvolution.unmixing import Unmixing, unmix

__all__ = ["Phylogenies", "Simulation", "Unmixing", "simulate", "tree", "unmix"]
