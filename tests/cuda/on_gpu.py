"""A pytest plugin that makes "cuda" the default device, so that the CPU's tests check the GPU path."""

from functools import partial

import pytest
from numba import cuda

import invasion_core as ic


@pytest.fixture(autouse=True, scope="session")
def cuda_by_default():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("score", "resample", "spectrum"):
            patch.setattr(ic, name, partial(getattr(ic, name), device="cuda"))
        if cuda.config.ENABLE_CUDASIM:
            from tests.cuda import sanitizer

            sanitizer.install(patch)
        yield
