"""Where a table's rows differ from the row before, whatever the columns' types.

This is apart from `groups` because scoring imports it, and should not wait for `pyarrow.compute` to load.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.values.arrays import is_number, null_mask, single_chunk, to_numpy

_PLAIN_TYPES = {pa.null(): "i1", pa.bool_(): "i1", pa.string_view(): "binary", pa.binary_view(): "binary"}


def comparable(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, in a type whose values can be compared and hashed as they are stored."""
    array = single_chunk(column)
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    return array.cast(_PLAIN_TYPES[array.type]) if array.type in _PLAIN_TYPES else array


def changes(table: pa.Table, names: Sequence[str]) -> NDArray[np.bool_]:
    """For each row after the first, whether any of the columns differs from the row before."""
    import pyarrow.compute as pc

    changed = np.zeros(max(len(table) - 1, 0), np.bool_)
    if not len(changed):
        return changed
    for name in names:
        array = single_chunk(table[name])
        distinct = pa.types.is_dictionary(array.type) and len(array.dictionary.unique()) == len(array.dictionary)
        array = array.indices if distinct else comparable(array)
        if is_number(array.type):
            # By bit pattern, so that NaN equals NaN.
            width = array.type.byte_width
            bits = np.frombuffer(array.buffers()[1], f"u{width}", len(array), array.offset * width)
            differs = bits[1:] != bits[:-1]
        else:
            differs = to_numpy(pc.not_equal(array[1:], array[:-1]))
        if array.null_count:
            nulls = null_mask(array)
            differs = np.where(nulls[1:] | nulls[:-1], nulls[1:] != nulls[:-1], differs)
        changed |= differs
    return changed
