"""Reading numbers out of bytes at any alignment. The caller makes sure that the bytes are there."""

from typing import Any

from llvmlite import ir
from numba import types

from invasion_core.runtime.simd import operation

SPAN = 64
"""How many bytes `places_of` looks at."""


def _unsigned(emit: Any, data: Any, index: Any, n_bytes: int, big_endian: Any) -> Any:
    builder = emit.builder
    value = builder.bitcast(emit.read(data, index, n_bytes), ir.IntType(8 * n_bytes))
    return builder.select(big_endian, builder.bswap(value), value)


@operation(types.int64, None, types.int64)
def byte_at(emit: Any, data: Any, index: Any) -> Any:
    """`data[index]`, without the test for an index that counts from the end."""
    builder = emit.builder
    return builder.zext(builder.bitcast(emit.read(data, index, 1), ir.IntType(8)), ir.IntType(64))


@operation(types.int64, None, types.int64, types.boolean)
def uint32_at(emit: Any, data: Any, index: Any, big_endian: Any) -> Any:
    return emit.builder.zext(_unsigned(emit, data, index, 4, big_endian), ir.IntType(64))


@operation(types.float64, None, types.int64, types.boolean)
def float64_at(emit: Any, data: Any, index: Any, big_endian: Any) -> Any:
    return emit.builder.bitcast(_unsigned(emit, data, index, 8, big_endian), ir.DoubleType())


@operation(types.uint64, None, types.int64, types.uint8)
def places_of(emit: Any, data: Any, index: Any, byte: Any) -> Any:
    """A bit for each of the `SPAN` bytes from `index`, set where it is `byte`."""
    equal = emit.builder.icmp_unsigned("==", emit.read(data, index, SPAN), emit.splat(byte, SPAN))
    return emit.builder.bitcast(equal, ir.IntType(SPAN))
