"""The logarithm and the exponential of `runtime.simd` vectors, which LLVM would take a lane at a time."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from invasion_core.runtime import simd
from invasion_core.runtime.comparisons import where_greater
from invasion_core.runtime.jit import inline
from invasion_core.runtime.simd import LANES, WIDTH, operation

_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_FRACTION_BITS, _BIAS = 52, 1023
# Added to a whole number, this leaves it in the low bits. AVX2 cannot convert 64-bit integers.
_SHIFTER = 2.0**_FRACTION_BITS
# The first part ends in zeros, so its multiples are exact.
_LN_2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN_2_LOW = 1.9082149292705877e-10
_LEAST_POWER = -708.0
_ATANH_SERIES = tuple(2 / odd for odd in range(19, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


def _bits(value: float) -> Any:
    return _WORDS([int(np.float64(value).view(np.int64))] * WIDTH)


@operation(types.UniTuple(LANES, 2), LANES)
def _split(emit: Any, lanes: Any) -> Any:
    """A factor between the roots of 1/2 and 2, and its power of two plus `_BIAS` and `_SHIFTER`."""
    builder, shift = emit.builder, _WORDS([_FRACTION_BITS] * WIDTH)
    moved = builder.add(builder.bitcast(lanes, _WORDS), builder.sub(_bits(1.0), _bits(0.5**0.5)))
    factor = builder.add(builder.and_(moved, _WORDS([2**_FRACTION_BITS - 1] * WIDTH)), _bits(0.5**0.5))
    power = builder.or_(builder.lshr(moved, shift), _bits(_SHIFTER))
    return emit.pack([builder.bitcast(factor, lanes.type), builder.bitcast(power, lanes.type)])


@operation(LANES, LANES)
def _power_of_two(emit: Any, shifted: Any) -> Any:
    """From a power plus `_BIAS` and `_SHIFTER`."""
    bits = emit.builder.shl(emit.builder.bitcast(shifted, _WORDS), _WORDS([_FRACTION_BITS] * WIDTH))
    return emit.builder.bitcast(bits, shifted.type)


@inline
def _polynomial(lanes: Any, coefficients: Any) -> Any:
    total = simd.splat(coefficients[0])
    for index in range(1, len(coefficients)):
        total = total * lanes + coefficients[index]
    return total


@inline
def log(lanes: Any) -> Any:
    """Of finite values above 1e-307."""
    factor, power = _split(lanes)
    ratio = (factor - 1.0) / (factor + 1.0)
    return (power - (_SHIFTER + _BIAS)) * math.log(2) + ratio * _polynomial(ratio * ratio, _ATANH_SERIES)


@inline
def exp(lanes: Any) -> Any:
    """Of values up to 709. Results under 3e-308 are 0."""
    bounded = simd.at_least(lanes, _LEAST_POWER)
    power = simd.floor(bounded * (1 / math.log(2)) + 0.5)
    rest = bounded - power * _LN_2_HIGH - power * _LN_2_LOW
    result = _polynomial(rest, _EXP_SERIES) * _power_of_two(power + (_SHIFTER + _BIAS))
    return where_greater(lanes, simd.splat(_LEAST_POWER), result, simd.splat(0.0))
