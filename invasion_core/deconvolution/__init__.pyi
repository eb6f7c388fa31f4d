from .phylogeny import Phylogenies as Phylogenies, tree as tree
from .simulation import Simulation as Simulation, simulate as simulate
from .unmixing import Unmixing as Unmixing, unmix as unmix
