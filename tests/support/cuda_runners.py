"""Two ways to run CUDA code on host batches: each calls `function(sources, out)` and leaves the result in `out`."""

import numpy as np
import pytest

import augprim as ap
import seeded_calls
import shim
from augprim import debug
from augprim.batches import devices

_FENCE, _FENCE_BYTES = 0xA5, 32


def on_the_shim(function, sources, out):
    with debug.backend(shim.prepare):
        function(sources, out)


def on_the_gpu(function, sources, out):
    """Samples start at every alignment. Inputs end with their allocation, for a memory checker; outputs are fenced."""
    cupy = devices.cupy()
    with cupy.cuda.using_allocator(None):
        uploaded = [_uploaded(source, 0)[0] for source in sources]
        result, buffers = _uploaded(out, _FENCE_BYTES)
        function(uploaded, result)
    for target, buffer in zip(out, buffers, strict=True):
        before, content, after = np.split(buffer.get(), [-_FENCE_BYTES - target.nbytes, -_FENCE_BYTES])
        assert (before == _FENCE).all() and (after == _FENCE).all(), "a write outside the output"
        target[...] = content.view(target.dtype).reshape(target.shape)


needs_gxx = pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")
RUNNERS = [
    pytest.param(on_the_shim, id="shim", marks=needs_gxx),
    pytest.param(on_the_gpu, id="gpu", marks=pytest.mark.gpu),
]


def check_variant(runner, variant):
    def run(op, sources, parameters, out):
        runner(lambda sources, out: op(*sources, **parameters, out=out), sources, out)

    seeded_calls.check(variant, run)


def assert_same_bits(runner, op, *sources, **parameters):
    """Compare the call's bytes under `runner` with the interpreter's."""
    with debug.interpreted():
        expected = op(*sources, **parameters)
    out = seeded_calls.guarded([np.full_like(sample, 77) for sample in expected], expected.layout, 1)
    runner(lambda sources, out: op(*sources, **parameters, out=out), sources, out)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_array_equal(got.view(np.uint8), wanted.view(np.uint8))


def pictures(sizes, layout="PKD3", depth="U8", seed=0):
    rng = np.random.default_rng(seed)
    return seeded_calls.guarded([seeded_calls.picture(rng, size, layout, depth) for size in sizes], layout, 0)


def _uploaded(batch, fence):
    buffers, samples = [], []
    for index, array in enumerate(batch):
        lead = fence + index * 7 * array.itemsize % 16
        content = np.pad(array.reshape(-1).view(np.uint8), (lead, fence), constant_values=_FENCE)
        buffers.append(devices.cupy().asarray(content))
        samples.append(buffers[-1][lead : lead + array.nbytes].view(array.dtype).reshape(array.shape))
    return ap.as_batch(samples, batch.layout), buffers
