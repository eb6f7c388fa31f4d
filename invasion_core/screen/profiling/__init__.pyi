from .classifier import Classifier as Classifier, train_classifier as train_classifier
from .profiles import WellProfile as WellProfile, profile_well as profile_well
from .simulation import simulate_plate as simulate_plate
