"""Invasion scores as a step in a scikit-learn pipeline."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import require
from invasion_core.runtime.keywords import keywords_for, spelled_out
from invasion_core.shape.options import ScoreKeywords, ShapeOptions
from invasion_core.shape.scoring import score
from invasion_core.tables.columns import require_column
from invasion_core.tables.roles import listed
from invasion_core.values.numeric import numbers

require("sklearn", "sklearn")
from sklearn.base import BaseEstimator, TransformerMixin  # noqa: E402


class InvasionScorer(TransformerMixin, BaseEstimator):
    """Turn outlines into the columns of `score` named in `features`, with NaN where there is no score.

    `X` is a list of (V, 2) arrays, `Contours`, or a table with a row per outline. Nothing is learnt by `fit`.
    The other arguments are those of `score`.
    """

    @spelled_out(ShapeOptions)
    def __init__(
        self,
        features: str | Sequence[str] = ("spectral_power", "area", "form_factor"),
        *,
        threads: int | None = None,
        **options: Unpack[ScoreKeywords],
    ) -> None:
        self.features = features
        self.threads = threads
        # scikit-learn wants each parameter as an attribute, unchecked.
        for name, default in asdict(ShapeOptions()).items():
            setattr(self, name, options.get(name, default))

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        options = keywords_for(ShapeOptions, vars(self))
        tabular = isinstance(X, Contours) or hasattr(X, "columns")
        scores = score(X if tabular else Contours.from_arrays(X), threads=self.threads, **options)
        names = [require_column(scores.column_names, name) for name in listed(self.features)]
        return np.column_stack([numbers(scores, name) for name in names])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        return np.array(listed(self.features), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
