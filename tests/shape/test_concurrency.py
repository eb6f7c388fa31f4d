import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import invasion_core as ic
from tests.systems import not_on_windows


@pytest.fixture(scope="module")
def cohort():
    return ic.simulate_cohort(12_000, vertices=60)


@pytest.mark.parametrize("threads", [2, 7])
def test_results_do_not_depend_on_threads(cohort, threads):
    assert ic.score(cohort, threads=threads) == ic.score(cohort, threads=1)
    np.testing.assert_array_equal(ic.resample(cohort, threads=threads), ic.resample(cohort, threads=1))
    np.testing.assert_array_equal(ic.spectrum(cohort, threads=threads), ic.spectrum(cohort, threads=1))


def test_concurrent_callers(cohort):
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ic.score, [cohort] * 12)) == [ic.score(cohort)] * 12


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@not_on_windows("cannot fork")
def test_forked_children(cohort):
    expected = ic.score(cohort, threads=2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(ic.score, [cohort] * 2).get(120) == [expected] * 2
