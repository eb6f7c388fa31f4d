import numpy as np
from threadpoolctl import threadpool_limits

import invasion_core as ic


def test_a_well_is_the_same_whatever_the_threads_of_blas():
    plate, drawn = ic.screen.simulate_plate(size=256, slices=3), []
    for threads in 1, 2:
        with threadpool_limits(threads):
            drawn.append([plate.well(row).stack for row in range(10)])
    np.testing.assert_array_equal(*drawn)
