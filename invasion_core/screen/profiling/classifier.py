"""Telling spherical colonies from branched ones: a logistic regression that is stored as JSON."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError, require, whole_number
from invasion_core.screen.profiling.catalog import CLASSES, OBJECT_FEATURES, OBJECT_NAMES
from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.left_out import usable_rows
from invasion_core.tables.results import result_table
from invasion_core.values.labels import label_codes, label_text
from invasion_core.values.numeric import numbers

_KIND, _VERSION = "invasion-core colony classifier", 1
_LEAST_PER_CLASS, _FOLDS = 3, 5
_WITH_UNIT = {feature.name for feature in OBJECT_FEATURES if feature.length_power}
_UNITS = ("pixels", "micrometres")


@dataclass(frozen=True)
class Classifier:
    """A colony is branched if `intercept + sum(weight * asinh(feature))` is positive."""

    weights: Mapping[str, float]
    intercept: float
    length_unit: str | None = None
    """That of the colonies which it learnt from, if any feature has a unit."""

    def is_branched(self, objects: Mapping[str, Any]) -> NDArray[np.bool_]:
        units = _length_units(objects.get("pixel_size", []))
        if self.length_unit and units - {self.length_unit}:
            raise ParameterError(
                f"the classifier learnt lengths in {self.length_unit}, and these images are in {units.pop()}. "
                "Profile both with their `pixel_size`, and train it again"
            )
        columns = np.column_stack([objects[name] for name in self.weights])
        if missing := [name for name, column in zip(self.weights, columns.T, strict=True) if np.isnan(column).any()]:
            raise InputError(f"the classifier needs {list_names(missing)}, which some colonies lack")
        return np.arcsinh(columns) @ np.array(list(self.weights.values())) + self.intercept > 0

    def to_json(self) -> str:
        record = {"kind": _KIND, "version": _VERSION, "intercept": self.intercept, "weights": dict(self.weights)}
        if self.length_unit:
            record["length_unit"] = self.length_unit
        return json.dumps(record, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            record = json.loads(text, parse_int=float)
        except (ValueError, RecursionError) as error:
            raise InputError("not a classifier from `screen train`: it is not JSON") from error
        if not isinstance(record, dict) or record.get("kind") != _KIND:
            raise InputError("not a classifier from `screen train`")
        if record.get("version") != _VERSION:
            raise InputError(f"this release reads classifiers of version {_VERSION} only; train it again")
        weights, intercept = record.get("weights"), record.get("intercept")
        values = [*weights.values(), intercept] if isinstance(weights, dict) else []
        if len(values) < 2 or not all(isinstance(value, float) and np.isfinite(value) for value in values):
            raise InputError("the classifier's weights and intercept must be finite numbers")
        if unknown := [name for name in record["weights"] if name not in OBJECT_NAMES]:
            raise InputError(f"the classifier uses unknown features: {list_names(unknown)}")
        if record.get("length_unit") not in (None, *_UNITS):
            raise InputError(f"the classifier's length_unit must be {' or '.join(_UNITS)}")
        return cls(record["weights"], record["intercept"], record.get("length_unit"))


def _length_units(pixel_sizes: Any) -> set[str]:
    return {"pixels" if size == 1 else "micrometres" for size in np.unique(pixel_sizes) if size > 0}


def _learnt_unit(table: pa.Table, names: Sequence[str]) -> str | None:
    column = find_column(table.column_names, "pixel_size")
    if not column or _WITH_UNIT.isdisjoint(names):
        return None
    units = _length_units(numbers(table, column))
    if len(units) > 1:
        raise InputError("some colonies are in pixels and others in micrometres; profile all with their pixel size")
    return next(iter(units), None)


# Fitted to simulated colonies at several magnifications. No feature has a unit, so it holds at any pixel size.
DEFAULT_CLASSIFIER = Classifier(
    {"solidity": -6.26, "circularity": -5.09, "radial_variation": 10.64, "skeleton_reach": 1.32},
    intercept=3.86,
)


class TrainedClassifier(NamedTuple):
    classifier: Classifier
    accuracy: float
    """The mean of the two classes' shares that were right in cross-validation."""
    summary: pa.Table
    """Per class, the labelled colonies and how many were right in cross-validation."""
    left_out: Counter[str]


def train_classifier(
    objects: Any, *, label: str = "label", features: Sequence[str] | None = None, seed: int = 0
) -> TrainedClassifier:
    """Learn from colonies whose `label` is "spherical" or "branched". Rows with no label are left out.

    Parameters
    ----------
    objects : a table of colonies, as from `profile_well`
    features : colony features to learn from; by default those of the built-in classifier
    seed : shuffles the folds of the cross-validation; the classifier does not depend on it
    """
    table, names = as_table(objects), _feature_names(features or list(DEFAULT_CLASSIFIER.weights))
    classes = _classes(table, require_column(table.column_names, label, "label"))
    values = np.arcsinh([numbers(table, require_column(table.column_names, name)) for name in names]).T
    checks: dict[str, Any] = {"without a label": classes >= 0, "missing a feature": np.isfinite(values).all(axis=1)}
    usable, left_out = usable_rows(len(table), checks)
    values, classes = values[usable], classes[usable]
    counts = np.bincount(classes, minlength=2)
    if counts.min() < _LEAST_PER_CLASS:
        raise InputError(
            f"training needs {_LEAST_PER_CLASS} colonies of each class, "
            f"and has {counts[0]:,} spherical and {counts[1]:,} branched"
        )
    require("sklearn", "screen")
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    regression = LogisticRegression(class_weight="balanced", solver="newton-cholesky", tol=1e-7)
    model = make_pipeline(scaler, regression)
    folds = StratifiedKFold(min(_FOLDS, counts.min()), shuffle=True, random_state=whole_number("seed", seed, 0) % 2**32)
    guesses = cross_val_predict(model, values, classes, cv=folds)
    model.fit(values, classes)
    # In the features' own units, so that the file needs no scaler.
    weights = regression.coef_[0] / scaler.scale_
    intercept = float(regression.intercept_[0] - weights @ scaler.mean_)
    right = np.bincount(classes[guesses == classes], minlength=2)
    return TrainedClassifier(
        Classifier(dict(zip(names, weights.tolist(), strict=True)), intercept, _learnt_unit(table, names)),
        float(np.mean(right / counts)),
        result_table({"class": list(CLASSES), "labelled": counts, "right": right}),
        left_out,
    )


def _feature_names(wanted: Sequence[str]) -> list[str]:
    found = {name: find_column(OBJECT_NAMES, name) for name in wanted}
    if unknown := [name for name, match in found.items() if match is None]:
        raise ParameterError(f"no colony feature is called {list_names(unknown)}; they are {list_names(OBJECT_NAMES)}")
    return list(dict.fromkeys(filter(None, found.values())))


def _classes(table: pa.Table, column: str) -> NDArray[np.intp]:
    """0 for spherical, 1 for branched and -1 for no label."""
    rows, labels = label_codes(table[column])
    known, codes = {"": -1} | {name: code for code, name in enumerate(CLASSES)}, []
    for index, cell in enumerate(labels.to_pylist()):
        if (code := known.get(label_text(cell).casefold())) is None:
            row = np.argmax(rows == index) + 1
            raise InputError(f"column {column!r}, data row {row:,}: {cell!r} is neither 'spherical' nor 'branched'")
        codes.append(code)
    return np.array([*codes, -1], np.intp)[rows]
