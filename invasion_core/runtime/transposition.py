"""Turning eight records into a `runtime.simd` vector for each field, so that each record has a lane."""

from typing import Any

from llvmlite import ir
from numba import types

from invasion_core.runtime.simd import LANES, WIDTH, operation


@operation(types.UniTuple(LANES, WIDTH), None, types.int64, types.int64)
def load_columns(emit: Any, array: Any, index: Any, stride: Any) -> Any:
    """The columns of eight rows of eight values. The rows start at `array[index]`, and are `stride` apart."""
    builder, word = emit.builder, ir.IntType(64)

    def half_row(row: int, column: int) -> Any:
        return emit.read(array, builder.add(builder.add(index, word(column)), builder.mul(stride, word(row))), 4)

    columns = []
    for column in (0, 4):
        columns += emit.fields([half_row(row, column) for row in range(WIDTH)])
    return emit.pack(columns)
