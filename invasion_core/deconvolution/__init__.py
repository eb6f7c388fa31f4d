"""Deconvolution of bulk tumors, and the phylogeny of their populations."""

from typing import TYPE_CHECKING

from invasion_core.lazy import lazy_attributes

if TYPE_CHECKING:
    from invasion_core.deconvolution.phylogeny import Phylogenies, tree
    from invasion_core.deconvolution.simulation import Simulation, simulate
    from invasion_core.deconvolution.unmixing import Unmixing, unmix

__all__ = ["Phylogenies", "Simulation", "Unmixing", "simulate", "tree", "unmix"]

# Loaded on first use, so that trees and simulations do not cost Numba.
_MODULES = {
    "phylogeny": ("Phylogenies", "tree"),
    "simulation": ("Simulation", "simulate"),
    "unmixing": ("Unmixing", "unmix"),
}
__getattr__ = lazy_attributes(__name__, {name: module for module, names in _MODULES.items() for name in names})


def __dir__() -> list[str]:
    return __all__
