import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from invasion_core.arrays import as_table
from invasion_core.errors import InputError


@pytest.mark.parametrize("labelled", [False, True])
def test_a_wide_pandas_table_converts_as_arrow_would(labelled):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 50)))
    frame.iloc[1, 2] = np.nan
    if labelled:
        frame.insert(3, "well", ["A01", "A02", None, "A04"])
        frame["count"] = range(4)
    assert as_table(frame[1:]).equals(pa.Table.from_pandas(frame[1:].rename(columns=str), preserve_index=False))


def test_a_single_pandas_column_is_no_table():
    with pytest.raises(InputError):
        as_table(pd.Series([1.0, 2.0]))
