from .analysis import GrowthFit, fit, mixed_model, rate_test, sample_posterior
from .bootstrap import RateTest
from .curves import Curves
from .exploration import Exploration, explore
from .mixed import MixedModel
from .posterior import Posterior
from .preparation import prepare
from .priors import Priors
from .randomization import Randomization, randomize
from .simulation import simulate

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
