"""What `per_sample` does with seeds, and with results that are not NumPy's."""

import numpy as np
import pytest

import augprim as ap
from augsuite import per_sample

NOISE = """
import numpy as np
import augsuite

@augsuite.per_sample
def image_noise(image, *, noise_type, seed, mean=0, std_dev=0, shot_noise_factor=0, **salt):
    rng = np.random.default_rng(seed)
    white, shift = 1 if image.dtype.kind == "f" else 256**image.itemsize - 1, 128 * (image.dtype.kind == "i")
    t = (image.astype(float) + shift) / white
    if noise_type == "gaussian":
        t = t + rng.normal(mean, std_dev, t.shape)
    elif noise_type == "shot":
        t = rng.poisson(255 * t / shot_noise_factor) * shot_noise_factor / 255
    else:
        hit, is_salt = rng.random((2, *t.shape[:2], 1))
        grain = np.where(is_salt < salt["salt_probability"], salt["salt_value"], salt["pepper_value"])
        t = np.where(hit < salt["noise_probability"], grain, t)
    return t.clip(0, 1) * white - shift
"""
PICTURE = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)


def test_a_right_noise_kernel_passes(outcomes, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISE)
    done = outcomes("--qa_mode", 1, "--case_list", "noise", "--impl", tmp_path / "noisy.py")
    assert {outcome.reason for outcome in done if outcome.status != "PASSED"} <= {
        "image_noise takes no dtype=, so it cannot change the depth"
    }
    assert sum(outcome.status == "PASSED" for outcome in done) >= 3


def test_each_sample_has_a_seed_that_repeats_and_fits_32_bits():
    def seeds(seed):
        seen, batch = [], ap.batch([PICTURE] * 50, layout="PKD3")
        per_sample(lambda image, seed: seen.append(seed) or image)(batch, out=batch, seed=seed)
        return seen

    every = [own for seed in (0, 1, 2, 2**32, 2**64 - 1) for own in seeds(seed)]
    assert len(set(every)) == 250
    assert all(type(seed) is int and 0 <= seed < 2**32 for seed in every)
    assert seeds(1) == every[50:100]


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def assert_stored(function, device):
    source, out = ap.batch([PICTURE], layout="PKD3", device=device), PICTURE.transpose(2, 0, 1)
    result = ap.as_batch(per_sample(function)(source, out=ap.batch([out], layout="PLN3", device=device)))
    assert result.device == source.device
    np.testing.assert_array_equal(result.cpu().tensors[0], out, strict=True)


def test_any_dlpack_array_may_be_returned():
    assert_stored(lambda image: OnlyDlpack(image + 0.25), "cpu")


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    "change",
    [
        lambda tensor: tensor,
        lambda tensor: tensor.float().requires_grad_() + 0.25,
        lambda tensor: tensor.permute(2, 0, 1).contiguous().permute(1, 2, 0),
        lambda tensor: tensor.bfloat16(),
    ],
    ids=["plain", "requires grad", "not contiguous", "bfloat16"],
)
def test_a_torch_tensor_may_be_returned(device, change):
    torch = pytest.importorskip("torch")
    assert_stored(lambda image: change(torch.from_dlpack(image)), device)


def test_a_roi_that_is_no_crop_is_declined():
    src = ap.batch([PICTURE], "PKD3")
    with pytest.raises(NotImplementedError, match="takes no roi="):
        per_sample(lambda image: image)(src, roi=(0.5, 3, 2, -2), out=src * 0)
