import pytest

from perfatlas.solver import _native


@pytest.fixture(params=["avx2", "portable"])
def instruction_set(request):
    in_use = _native.use_avx2(request.param == "avx2")
    if request.param == "avx2" and not in_use:
        pytest.skip("this CPU has no AVX2")
    assert in_use == (request.param == "avx2")
    yield
    _native.use_avx2(True)
