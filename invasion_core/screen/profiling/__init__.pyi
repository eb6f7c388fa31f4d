from .classifier import Classifier, train_classifier
from .profiles import WellProfile, profile_well
from .simulation import simulate_plate

__all__ = ["Classifier", "WellProfile", "profile_well", "simulate_plate", "train_classifier"]
