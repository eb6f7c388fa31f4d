"""From a well's images to its profile."""

from invasion_core.errors import require

require("skimage", "screen")
require("pywt", "screen")

from invasion_core.screen.profiling.classifier import Classifier, train_classifier  # noqa: E402
from invasion_core.screen.profiling.profiles import WellProfile, profile_well  # noqa: E402
from invasion_core.screen.profiling.simulation import simulate_plate  # noqa: E402

__all__ = ["Classifier", "WellProfile", "profile_well", "simulate_plate", "train_classifier"]
