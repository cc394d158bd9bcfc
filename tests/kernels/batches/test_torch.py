"""Memory is shared with PyTorch in both directions."""

import gc

import numpy as np
import pytest

import augprim as ap
from augprim.batches import devices

torch = pytest.importorskip("torch", reason="needs PyTorch")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU and a CUDA build of PyTorch")
on_both = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_cuda])])


def pictures(device, shape=(4, 3, 6, 10)):
    return torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0)).to(device)


@on_both
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32"])
def test_a_round_trip_copies_nothing(device, dtype):
    x = pictures(device).to(getattr(torch, dtype))
    b = ap.as_batch(x, "PLN3")
    assert (b.dtype, b.device == "cpu") == (np.dtype(dtype), device == "cpu")
    for array, wanted in [
        (b.stack(), x),
        (b.tensors[2], x[2]),
        (b.tensors[1:].stack(), x[1:]),
        (ap.as_batch([x[3], x[0]]).tensors[1], x[0]),
    ]:
        back = torch.from_dlpack(array)
        assert back.data_ptr() == wanted.data_ptr() and torch.equal(back, wanted)


@on_both
def test_an_op_writes_into_a_tensor(device):
    x = pictures(device)
    out = torch.zeros_like(x)
    ap.image.flip(ap.as_batch(x, "PLN3"), horizontal=True, out=ap.as_batch(out, "PLN3"))
    assert torch.equal(out, x.flip(3))
    ap.image.flip(x[0], vertical=True, out=out[1])
    assert torch.equal(out[1], x[0].flip(1))


@on_both
def test_each_side_keeps_the_others_memory_alive(device):
    b = ap.as_batch(pictures(device), "PLN3")
    result = torch.from_dlpack(ap.image.copy(b).stack())
    gc.collect()
    others = [ap.image.bitwise_not(b), torch.zeros_like(result)]
    assert torch.equal(result, pictures(device)) and torch.equal(torch.from_dlpack(b.stack()), result)
    assert torch.equal(torch.from_dlpack(others[0].stack()), ~result)


@on_both
def test_channels_last_is_shared_as_packed_and_copied_as_planar(device):
    x = pictures(device).contiguous(memory_format=torch.channels_last)
    packed = torch.from_dlpack(ap.as_batch(x.permute(0, 2, 3, 1), "PKD3").stack())
    assert packed.data_ptr() == x.data_ptr() and torch.equal(packed.permute(0, 3, 1, 2), x)
    planar = torch.from_dlpack(ap.as_batch(x, "PLN3").stack())
    assert planar.is_contiguous() and torch.equal(planar, x)


@on_both
def test_what_cannot_be_shared_is_refused(device):
    x = torch.ones((2, 3, 4, 5), device=device, requires_grad=True)
    for call in (lambda: ap.as_batch(x), lambda: ap.batch(list(x)), lambda: ap.image.copy(x[0])):
        with pytest.raises(ValueError, match=r"requires grad.*detach"):
            call()
    assert devices.address_of(ap.as_batch(x.detach()).stack()) == x.data_ptr()
    with pytest.raises(TypeError, match="bfloat16"):
        ap.as_batch(x.detach().bfloat16())


class GpuTensorWithGradient:
    """Answers as PyTorch's does, with no GPU."""

    requires_grad = True
    __array__ = __dlpack__ = None

    def __dlpack_device__(self):
        return 2, 0

    @property
    def __cuda_array_interface__(self):
        raise RuntimeError("a variable that requires grad has none")


def test_a_gpu_tensor_with_a_gradient_gets_our_error_wherever_it_is_given():
    for op in (ap.image.copy, ap.image.tensor_sum, ap.nd.log, ap.audio.to_decibels, ap.voxel.flip_voxel):
        with pytest.raises(ValueError, match="requires grad"):
            op(GpuTensorWithGradient())
    with pytest.raises(ValueError, match="alpha must be on the host"):
        ap.image.brightness(np.zeros((4, 5), np.uint8), alpha=GpuTensorWithGradient(), beta=0)


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("shared", [False, True])
def test_the_exchange_orders_side_streams(shared):
    cupy, wanted = devices.cupy(), pictures("cuda", (8, 3, 512, 512))
    theirs = torch.cuda.Stream()
    ours = cupy.cuda.Stream.from_external(theirs) if shared else cupy.cuda.Stream(non_blocking=True)
    for _ in range(2):  # the first round compiles, which takes longer than the delay
        x = torch.zeros_like(wanted)
        torch.cuda.synchronize()
        with torch.cuda.stream(theirs), ours:
            torch.cuda._sleep(200_000_000)
            x.copy_(wanted)
            result = ap.image.bitwise_not(ap.as_batch(x, "PLN3"))
            got = torch.from_dlpack(result.stack()).clone()
        torch.cuda.synchronize()
        assert torch.equal(got, ~wanted)
        wanted = ~wanted
