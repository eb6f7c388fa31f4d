"""The priors of the Bayesian fit."""

from dataclasses import asdict, dataclass

from invasion_core.errors import ParameterError
from invasion_core.growth.curves import Curves


@dataclass(frozen=True)
class Priors:
    """In log10 y and the data's unit of time. What is None is scaled to the data.

    Attributes
    ----------
    level : mean and SD of the normal prior on each arm's level at the first fitted time
    rate : mean and SD of the normal prior on each arm's growth rate
    level_sd, rate_sd : scales of the half-normal priors on the SDs between units, animals and cages
    noise_sd : scale of the half-normal prior on the SD of a reading
    correlation : shape of the LKJ prior on the correlation of level and rate; 1 is flat
    """

    level: tuple[float, float] | None = None
    rate: tuple[float, float] | None = None
    level_sd: float | None = None
    rate_sd: float | None = None
    noise_sd: float | None = None
    correlation: float = 2.0

    def __post_init__(self) -> None:
        for name, given in asdict(self).items():
            if given is not None:
                mean, spread = given if name in ("level", "rate") else (0.0, given)
                if not (abs(mean) < 1e12 and 1e-12 < spread < 1e12):
                    raise ParameterError(f"the prior {name} must be under 1e12, with a spread above 0, not {given!r}")

    def scaled_to(self, curves: Curves) -> "Priors":
        level_sd = float(curves.log_value.std())
        rate_sd = level_sd / float(curves.time.std())
        return Priors(
            self.level or (float(curves.log_value.mean()), 2.5 * level_sd),
            self.rate or (0.0, 2.5 * rate_sd),
            self.level_sd or level_sd,
            self.rate_sd or rate_sd,
            self.noise_sd or level_sd,
            self.correlation,
        )
