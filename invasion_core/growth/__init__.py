"""Growth curves: hierarchical models and balanced randomisation."""

from typing import TYPE_CHECKING

from invasion_core.lazy import lazy_attributes

if TYPE_CHECKING:
    from invasion_core.growth.analysis import GrowthFit, fit, mixed_model, rate_test, sample_posterior
    from invasion_core.growth.bootstrap import RateTest
    from invasion_core.growth.curves import Curves
    from invasion_core.growth.exploration import Exploration, explore
    from invasion_core.growth.mixed import MixedModel
    from invasion_core.growth.posterior import Posterior
    from invasion_core.growth.preparation import prepare
    from invasion_core.growth.priors import Priors
    from invasion_core.growth.randomization import Randomization, randomize
    from invasion_core.growth.simulation import simulate

__all__ = [
    "Curves",
    "Exploration",
    "GrowthFit",
    "MixedModel",
    "Posterior",
    "Priors",
    "Randomization",
    "RateTest",
    "explore",
    "fit",
    "mixed_model",
    "prepare",
    "randomize",
    "rate_test",
    "sample_posterior",
    "simulate",
]

# Loaded on first use, so that exploring and simulating cost neither Numba nor SciPy.
_MODULES = {
    "analysis": ("GrowthFit", "fit", "mixed_model", "rate_test", "sample_posterior"),
    "bootstrap": ("RateTest",),
    "curves": ("Curves",),
    "exploration": ("Exploration", "explore"),
    "mixed": ("MixedModel",),
    "posterior": ("Posterior",),
    "preparation": ("prepare",),
    "priors": ("Priors",),
    "randomization": ("Randomization", "randomize"),
    "simulation": ("simulate",),
}
__getattr__ = lazy_attributes(__name__, {name: module for module, names in _MODULES.items() for name in names})


def __dir__() -> list[str]:
    return __all__
