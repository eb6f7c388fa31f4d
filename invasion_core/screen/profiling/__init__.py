"""From a well's images to its profile."""

from invasion_core.lazy import lazy_attributes

# Loaded on first use, as training and simulating need neither Numba nor scikit-image.
_HOMES = {
    "Classifier": "classifier",
    "WellProfile": "profiles",
    "profile_well": "profiles",
    "simulate_plate": "simulation",
    "train_classifier": "classifier",
}
__all__ = list(_HOMES)

__getattr__ = lazy_attributes(__name__, _HOMES)
