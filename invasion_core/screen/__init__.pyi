from .analysis import analyze, normalize
from .profiling import profile_well, simulate_plate, train_classifier

__all__ = ["analyze", "normalize", "profile_well", "simulate_plate", "train_classifier"]
