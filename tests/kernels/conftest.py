import pytest

import cuda_runners
import shim


@pytest.fixture(
    params=[
        pytest.param(
            cuda_runners.on_the_shim, id="shim", marks=pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")
        ),
        pytest.param(cuda_runners.on_the_gpu, id="gpu", marks=pytest.mark.gpu),
    ]
)
def runner(request):
    return request.param
