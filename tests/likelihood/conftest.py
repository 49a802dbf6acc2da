import numpy as np
import pytest

from catcore import _core


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(params=_core.simd_levels())
def simd_level(request):
    _core.set_simd_level(request.param)
    yield
    _core.set_simd_level(_core.simd_levels()[0])
