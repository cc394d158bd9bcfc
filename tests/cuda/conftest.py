import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))

import runners
import shim


@pytest.fixture(
    params=[
        pytest.param(runners.on_the_shim, id="shim", marks=pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")),
        pytest.param(runners.on_the_gpu, id="gpu", marks=pytest.mark.gpu),
    ]
)
def runner(request):
    return request.param
