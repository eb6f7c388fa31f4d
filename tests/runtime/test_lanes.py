import numba
import numpy as np

from invasion_core.runtime import elementary, simd


@numba.njit
def logs_and_exponentials(positive, powers):
    out = np.empty((2, len(powers)))
    for i in range(0, len(powers), simd.WIDTH):
        simd.store(out[0], i, elementary.log(simd.load(positive, i)))
        simd.store(out[1], i, elementary.exp(simd.load(powers, i)))
    return out


def test_the_logarithm_and_the_exponential_are_right_to_the_last_digits():
    rng = np.random.default_rng(0)
    powers = np.r_[rng.uniform(-705, 709, 8000), rng.normal(size=8000) * np.logspace(-15, 1, 8000)]
    positive = np.r_[np.exp(powers), 1, 2, 0.5, 2**0.5, 0.5**0.5, 3, 1e308, 1e-307]
    powers = np.r_[powers, 0, 1, -1, 709, -707.9, -746, -1e300, -np.inf]
    logs, exponentials = logs_and_exponentials(positive, powers)
    np.testing.assert_allclose(logs, np.log(positive), rtol=1e-15)
    np.testing.assert_allclose(exponentials, np.exp(powers), rtol=1e-15)
