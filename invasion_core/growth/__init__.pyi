from .analysis import (
    GrowthFit as GrowthFit,
    fit as fit,
    mixed_model as mixed_model,
    rate_test as rate_test,
    sample_posterior as sample_posterior,
)
from .bootstrap import RateTest as RateTest
from .curves import Curves as Curves
from .exploration import Exploration as Exploration, explore as explore
from .mixed import MixedModel as MixedModel
from .posterior import Posterior as Posterior
from .preparation import prepare as prepare
from .priors import Priors as Priors
from .randomization import Randomization as Randomization, randomize as randomize
from .simulation import simulate as simulate
