"""Growth curves: hierarchical models and balanced randomisation."""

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
