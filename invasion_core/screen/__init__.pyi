from .analysis import Columns as Columns, analyze as analyze, normalize as normalize
from .profiling import (
    profile_well as profile_well,
    simulate_plate as simulate_plate,
    train_classifier as train_classifier,
)
