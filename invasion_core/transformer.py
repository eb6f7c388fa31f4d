"""Invasion scores as a step in a scikit-learn pipeline."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import require
from invasion_core.shape.options import PixelSize
from invasion_core.shape.scoring import score
from invasion_core.tables.columns import require_column
from invasion_core.values.numeric import numbers

require("sklearn", "sklearn")
from sklearn.base import BaseEstimator, TransformerMixin  # noqa: E402


class InvasionScorer(TransformerMixin, BaseEstimator):
    """Turn outlines into the columns of `score` named in `features`, with NaN where there is no score.

    `X` is a list of (V, 2) arrays, `Contours`, or a table with a row per outline. Nothing is learnt by `fit`.
    """

    def __init__(
        self,
        features: Sequence[str] = ("spectral_power", "area", "form_factor"),
        *,
        n_points: int = 256,
        weights: str = "published",
        pixel_size: PixelSize = None,
        resample: bool = True,
        smooth: str | float = "auto",
        measures: bool = False,
        threads: int | None = None,
    ) -> None:
        self.features = features
        self.n_points = n_points
        self.weights = weights
        self.pixel_size = pixel_size
        self.resample = resample
        self.smooth = smooth
        self.measures = measures
        self.threads = threads

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        options = self.get_params()
        features = options.pop("features")
        tabular = isinstance(X, Contours) or hasattr(X, "columns")
        scores = score(X if tabular else Contours.from_arrays(X), **options)
        return np.column_stack([numbers(scores, require_column(scores.column_names, name)) for name in features])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        return np.array(self.features, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
