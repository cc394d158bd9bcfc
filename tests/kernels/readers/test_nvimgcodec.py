"""Which files nvImageCodec gets, and its pixels on a GPU. On the host it is one of the `imread` fixture's decoders."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augprim as ap
from augprim.batches import devices
from augprim.readers import nvimgcodec
from augprim.readers.nvimgcodec import api
from picture_files import cropped, encode, exif, noise, one_of_each_kind, random_boxes

DEVICES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
RGB = noise((75, 99, 3))
COMMON = [
    *(encode(RGB, "JPEG", subsampling=sampling) for sampling in ("4:4:4", "4:2:2", "4:2:0")),
    *(encode(RGB, "JPEG", exif=exif(orientation)) for orientation in range(2, 9)),
    encode(RGB[..., 0], "JPEG"),
    encode(RGB, "JPEG", restart_marker_blocks=2),
    encode(RGB, "JPEG") + b"a phone's trailer",
]
# A GPU without a JPEG engine rounds its inverse DCT otherwise: one level in Y, and 1.772 times one in Cb.
TOLERANCE = {"cpu": 0, "gpu": 3}


def wide_boxes(sizes):
    return random_boxes(sizes, least=5)


@pytest.fixture
def decoded(monkeypatch, request):
    """For each file that nvImageCodec was given, whether it decoded it."""
    if api.folder() is None:
        pytest.skip("nvImageCodec is not installed")
    nvimgcodec.library("gpu:0" if request.node.get_closest_marker("gpu") else "cpu")  # decodes a picture of its own
    outcomes, decode = [], nvimgcodec.decode

    def watched(*arguments):
        outcomes.extend(result := decode(*arguments))
        return result

    monkeypatch.setattr(nvimgcodec, "decode", watched)
    return outcomes


def assert_like_the_host(files, device, **options):
    made = ap.imread(files, device=device, decoder="nvimgcodec", **options)
    assert made.device.startswith(device)
    for sample, expected in zip(made.cpu(), ap.imread(files, **options), strict=True):
        assert_allclose(sample.astype(int), expected, rtol=0, atol=TOLERANCE[device])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", ["PKD3", "PLN3", "PLN1"])
class TestInEachLayout:
    @pytest.mark.parametrize("roi", [None, wide_boxes])
    def test_common_files_are_its_own(self, decoded, device, layout, roi):
        assert_like_the_host(COMMON, device, layout=layout, roi=roi)
        assert decoded == [True] * len(COMMON)

    def test_a_region_is_the_crop_of_the_whole(self, decoded, device, layout):
        boxes = wide_boxes([(75, 75)] * 20 * len(COMMON))
        options = {"layout": layout, "device": device, "decoder": "nvimgcodec"}
        wholes, parts = (ap.imread(COMMON * 20, roi=roi, **options).cpu() for roi in (None, boxes))
        for whole, part, box in zip(wholes, parts, boxes, strict=True):
            assert_array_equal(part, cropped(whole, box, layout))

    def test_the_host_takes_the_others(self, decoded, device, layout):
        files = [*one_of_each_kind().values(), encode(RGB, "JPEG", keep_rgb=True)]
        assert_like_the_host(files, device, layout=layout, roi=wide_boxes)
        assert len(decoded) == 4  # the JPEGs that are neither CMYK nor RGB


@pytest.mark.parametrize("device", DEVICES)
def test_the_host_takes_what_it_fails_on(decoded, monkeypatch, device):
    monkeypatch.setattr(nvimgcodec, "_run", lambda codec, device, streams, images: np.zeros(len(streams), bool))
    assert_like_the_host(COMMON, device, roi=wide_boxes)
    assert decoded == [False] * len(COMMON)


@pytest.mark.parametrize("device", DEVICES)
def test_a_cut_stays_an_error(decoded, device):
    with pytest.raises(ap.ReadError, match="sample 1: truncated"):
        ap.imread([COMMON[0], COMMON[0][:-50]], device=device, decoder="nvimgcodec", roi=(0, 0, 8, 8))
    assert decoded == [True]


@pytest.mark.gpu
def test_it_is_the_default_for_a_gpu_alone(decoded):
    ap.imread(COMMON)
    ap.imread(COMMON, device="gpu", decoder="turbojpeg")
    assert decoded == []
    assert_allclose(ap.imread(COMMON[5], device="gpu").get().astype(int), ap.imread(COMMON[5]), atol=TOLERANCE["gpu"])
    assert decoded == [True]


@pytest.mark.gpu
def test_threads_with_streams_of_their_own(decoded):
    def read(first):
        with devices.cupy().cuda.Stream(non_blocking=True):
            assert_like_the_host(COMMON[first:] * 5, "gpu", roi=wide_boxes)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read, range(12)))
    assert all(decoded)


def test_its_absence_says_what_to_install(monkeypatch):
    monkeypatch.setattr(api, "load", lambda extension: None)
    with pytest.raises(RuntimeError, match=r"pip install 'nvidia-nvimgcodec"):
        ap.imread(COMMON, decoder="nvimgcodec")
