"""The colony classifier with pandas and scikit-learn. As a script: OBJECTS OUTPUT."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FEATURES = ["solidity", "circularity", "radial_variation", "skeleton_reach"]


def train(objects):
    values, classes = np.arcsinh(objects[FEATURES].to_numpy()), (objects.label == "branched").to_numpy()
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    guesses = cross_val_predict(model, values, classes, cv=StratifiedKFold(shuffle=True, random_state=0))
    scaler, regression = model.fit(values, classes)
    weights = dict(zip(FEATURES, (regression.coef_[0] / scaler.scale_).tolist(), strict=True))
    return {"weights": weights, "accuracy": balanced_accuracy_score(classes, guesses)}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(train(pd.read_csv(sys.argv[1], usecols=[*FEATURES, "label"]))))
