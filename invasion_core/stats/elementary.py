"""ln and exp as plain arithmetic, good to about 1e-15. A call to the C library's would keep a loop from vectorising."""

import math

import numpy as np

from invasion_core.runtime.jit import inline

_LN_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_TERMS = tuple(2 / odd for odd in range(19, 0, -2))
_EXP_TERMS = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LEAST_EXPONENT = -300.0


@inline
def log(x: float) -> float:
    """For finite x above 2.3e-308."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (twos << 52)).view(np.float64)
    ratio, series = (near_one - 1) / (near_one + 1), 0.0
    for term in _ATANH_TERMS:
        series = series * (ratio * ratio) + term
    return np.int32(twos) * _LN_2 + ratio * series


@inline
def exp(x: float) -> float:
    """For x of at most 0. Below -300 it gives 0, so that squares stay clear of slow subnormal numbers."""
    bounded = x if x > _LEAST_EXPONENT else _LEAST_EXPONENT
    twos = np.int32(bounded * (1 / _LN_2) - 0.5)
    rest, series = bounded - twos * _LN_2, 0.0
    for term in _EXP_TERMS:
        series = series * rest + term
    return series * np.int64((twos + 1023) << 52).view(np.float64) if x > _LEAST_EXPONENT else 0.0
