import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import invasion_core as ic
from invasion_core.transformer import InvasionScorer

COHORT = ic.simulate_cohort(300)
TABLE = COHORT.to_table()


@pytest.mark.parametrize(
    "source",
    [lambda: TABLE.to_reader(70), lambda: iter(TABLE.to_batches(70)), TABLE.to_pandas, lambda: pl.from_arrow(TABLE)],
)
def test_batches_score_as_the_whole_does(source):
    scores = ic.score_batches(source(), n_points=64).read_all()
    assert scores.drop_columns("tumor") == ic.score(COHORT, n_points=64).drop_columns("tumor")


def test_vertex_rows_are_refused():
    with pytest.raises(ic.InputError, match="row per vertex"):
        ic.score_batches(pa.table({"id": [1], "x": [0.0], "y": [0.0]}))


@pytest.mark.parametrize("outlines", [list(COHORT), TABLE.to_pandas()], ids=["arrays", "frame"])
def test_the_transformer_works_in_a_pipeline(outlines):
    scorer = InvasionScorer(n_points=128).set_output(transform="pandas")
    np.testing.assert_array_equal(scorer.transform(outlines).area, ic.score(COHORT, n_points=128)["area"])
    pipeline = make_pipeline(scorer, FunctionTransformer(np.log), LinearRegression())
    assert cross_val_score(pipeline, outlines, np.asarray(TABLE["true_invasion"]), cv=3).min() > 0.7
