"""Sets as bits: 64 in a word, or 512 in the eight lanes of a `runtime.simd` vector."""

from typing import Any

from llvmlite import ir
from numba import types

from invasion_core.runtime.simd import LANES, WIDTH, operation

SET_SIZE = 64 * WIDTH

_WORD = ir.IntType(64)
_WORDS = ir.VectorType(_WORD, WIDTH)


@operation(LANES, LANES, LANES)
def union(emit: Any, first: Any, second: Any) -> Any:
    builder = emit.builder
    return builder.bitcast(builder.or_(builder.bitcast(first, _WORDS), builder.bitcast(second, _WORDS)), first.type)


@operation(types.int64, LANES)
def set_size(emit: Any, lanes: Any) -> Any:
    counts = emit.call(f"llvm.ctpop.v{WIDTH}i64", _WORDS, emit.builder.bitcast(lanes, _WORDS))
    return emit.call(f"llvm.vector.reduce.add.v{WIDTH}i64", _WORD, counts)


@operation(types.int64, types.int64)
def word_size(emit: Any, word: Any) -> Any:
    return emit.builder.ctpop(word)


@operation(types.int64, types.uint64)
def trailing_zeros(emit: Any, word: Any) -> Any:
    """The place of the lowest bit that is set, in a word that is not 0."""
    return emit.builder.cttz(word, ir.IntType(1)(1))
