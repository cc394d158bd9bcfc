"""JPEG distortion against its formula in float64, and against RPP. The schedules' own tests hold the rest."""

import io

import numpy as np
import pytest
from PIL import Image

import augprim as ap
from augprim.image import jpeg_compression_distortion

FREQUENCIES, POINTS = np.ogrid[:8, :8]
DCT = np.cos((2 * POINTS + 1) * FREQUENCIES * np.pi / 16) * np.where(FREQUENCIES, 1 / 2, 1 / np.sqrt(8))
TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])


@pytest.fixture(scope="module")
def tables():
    """At quality 50, libjpeg writes the standard's own."""
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "JPEG", quality=50)
    return [np.reshape(table, (8, 8)) for table in Image.open(file).quantization.values()]


def quantised(plane, table, quality):
    """NaN in a block with a coefficient so near a tie that float32 may round it either way."""
    steps = np.clip(table * (50 / quality if quality < 50 else 2 - quality / 50), 1, 255)
    blocks = plane.reshape(len(plane) // 8, 8, -1, 8).swapaxes(1, 2)
    ratios = DCT @ (blocks.clip(0, 255) - 128) @ DCT.T / steps
    whole = np.where(abs(ratios % 1 - 0.5) * steps < 3e-4, np.nan, np.rint(ratios))
    return (DCT.T @ (whole * steps) @ DCT).swapaxes(1, 2).reshape(plane.shape) + 128


def expected(levels, tables, quality):
    channels, height, width = levels.shape
    padded = np.pad(levels, ((0, 0), (0, -height % 16), (0, -width % 16)), "edge")
    if channels == 1:
        return quantised(padded[0], tables[0], quality).clip(0, 255)[None, :height, :width]
    luma, *chroma = np.tensordot(TO_YCC, padded, 1)
    planes = [quantised(luma, tables[0], quality).clip(0, 255)]
    for plane in chroma:
        halved = plane.reshape(len(plane) // 2, 2, -1, 2).mean(axis=(1, 3)) + 128
        planes.append(np.kron(quantised(halved, tables[1], quality) - 128, np.ones((2, 2))))
    return np.tensordot(TO_RGB, planes, 1).clip(0, 255)[:, :height, :width]


@pytest.mark.parametrize("layout", ["PLN3", "PLN1"])
@pytest.mark.parametrize("depth", ["U8", "F32"])
def test_the_formula(layout, depth, tables):
    rng = np.random.default_rng(0)
    sizes = {1: (37, 53), 10: (48, 300), 35: (1, 1), 49: (18, 34), 50: (70, 9), 75: (33, 47), 100: (40, 40)}
    # Beyond 0..1 too, where the planes are clamped.
    low, high = (0, 256) if depth == "U8" else (-200, 456)
    levels = [rng.integers(low, high, (int(layout[-1]), *size)) for size in sizes.values()]
    stored = [each.astype(np.uint8) if depth == "U8" else (each / 255).astype(np.float32) for each in levels]
    results = jpeg_compression_distortion(ap.batch(stored, layout), quality=list(sizes), dtype="F32")
    errors = np.concatenate(
        [
            abs(result * 255.0 - expected(each.astype(float), tables, quality)).ravel()
            for result, each, quality in zip(results, levels, sizes, strict=True)
        ]
    )
    assert np.isnan(errors).mean() < 0.1
    assert np.nanmax(errors) < 1e-3  # a few units in the last place of a coefficient, which reaches 1024


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("layout", ["PKD3", "PLN1"])
def test_rpps_golden(layout, device, rpp_data):
    """The grey pictures hold exact ties. RPP truncates its result, so ours is the same or 1 more."""
    name = "jpeg_compression_distortion"
    stored = np.fromfile(rpp_data / "REFERENCE_OUTPUT" / name / f"{name}_u8_Tensor.bin", np.uint8)
    colour, grey = np.split(stored, [3 * 150 * 152 * 3])
    goldens = colour.reshape(3, 150, 152, 3) if layout == "PKD3" else grey.reshape(3, 1, 150, 152)
    paths = sorted((rpp_data / "TEST_IMAGES" / "three_images_mixed_src1").glob("*.jpg"))
    results = jpeg_compression_distortion(ap.imread(paths, layout=layout, device=device), quality=50)
    for result, golden in zip(results.cpu(), goldens, strict=True):
        assert set(np.unique(result.astype(int) - golden[tuple(map(slice, result.shape))])) <= {0, 1}


@pytest.mark.parametrize(("quality", "error"), [(0, ValueError), (101, ValueError), (50.5, TypeError)])
def test_a_bad_quality_is_refused(quality, error):
    with pytest.raises(error, match="quality must be"):
        jpeg_compression_distortion(np.zeros((1, 8, 8), np.uint8), quality=quality)
