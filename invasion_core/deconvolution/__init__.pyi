from .phylogeny import Phylogenies, tree
from .simulation import Simulation, simulate
from .unmixing import Unmixing, unmix

__all__ = ["Phylogenies", "Simulation", "Unmixing", "simulate", "tree", "unmix"]
