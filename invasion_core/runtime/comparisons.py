"""Comparing the lanes of `runtime.simd` vectors. None of the values may be NaN."""

from typing import Any

from llvmlite import ir
from numba import types

from invasion_core.runtime.simd import LANES, WIDTH, operation

ALL_LANES = 2**WIDTH - 1


@operation(types.int64, LANES, LANES)
def exceeds(emit: Any, first: Any, second: Any) -> Any:
    """A bit for each lane in which `first` is the greater."""
    builder = emit.builder
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", first, second), ir.IntType(WIDTH)), ir.IntType(64))


@operation(LANES, LANES, LANES, LANES, LANES)
def where_greater(emit: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    return emit.builder.select(emit.builder.fcmp_ordered(">", first, second), then, otherwise)


@operation(LANES, LANES, LANES)
def smaller(emit: Any, first: Any, second: Any) -> Any:
    return emit.builder.select(emit.builder.fcmp_ordered("<", first, second), first, second)


def _extreme(emit: Any, comparison: str, lanes: Any) -> Any:
    for step in (4, 2, 1):
        others = emit.shuffle(lanes, lanes, [lane ^ step for lane in range(WIDTH)])
        lanes = emit.builder.select(emit.builder.fcmp_ordered(comparison, lanes, others), lanes, others)
    return emit.builder.extract_element(lanes, ir.IntType(32)(0))


@operation(types.float64, LANES)
def greatest(emit: Any, lanes: Any) -> Any:
    return _extreme(emit, ">", lanes)


@operation(types.float64, LANES)
def least(emit: Any, lanes: Any) -> Any:
    return _extreme(emit, "<", lanes)
