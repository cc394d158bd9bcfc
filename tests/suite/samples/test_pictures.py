"""The bundled pictures, and the generator that makes them."""

import colorsys

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin

import locations
from augsuite import samples
from augsuite.results import Status
from augsuite.samples import pictures

BUNDLED = locations.ROOT / "TEST_IMAGES"
QA = [sample for sample in pictures.SAMPLES if sample.is_for_qa]
ONE_OF_EACH_SCENE = list({sample.scene: sample for sample in QA}.values())


def stored(sample, folder=BUNDLED):
    with Image.open(folder / sample.path) as image:
        return np.asarray(image)


def brightness_error(first, second):
    """Chroma is subsampled, but brightness survives any JPEG encoder nearly unchanged."""
    return np.abs((first.astype(float) - second) @ [0.299, 0.587, 0.114]).mean()


def test_the_bundled_files_are_those_of_the_table():
    found = {path.relative_to(BUNDLED).as_posix() for path in BUNDLED.glob("*_images_*/*")}
    assert found == {sample.path for sample in pictures.SAMPLES}
    assert sum((BUNDLED / name).stat().st_size for name in found) < 1.2e6
    for sample in pictures.SAMPLES:
        with Image.open(BUNDLED / sample.path) as image:
            assert (image.format, image.size) == ("JPEG", (sample.width, sample.height))
            assert JpegImagePlugin.get_sampling(image) == 2  # 4:2:0


def test_each_picture_has_a_partner_of_its_size_with_another_scene():
    scenes = {sample.path: sample.scene for sample in pictures.SAMPLES}
    for path in [path for path in scenes if "mixed_src1" in path]:
        assert scenes[path.replace("src1", "src2")] is not scenes[path]


@pytest.mark.parametrize("sample", QA, ids=lambda sample: sample.path)
def test_qa_pictures_reach_the_special_cases_of_colour_ops(sample):
    colours = {tuple(pixel) for pixel in stored(sample).reshape(-1, 3).tolist()}
    assert {(0, 0, 0), (128, 128, 128), (255, 255, 255)} <= colours
    hsv = [colorsys.rgb_to_hsv(*colour) for colour in colours]
    assert {int(6 * hue) for hue, saturation, _ in hsv if saturation > 0.4} == set(range(6))


def test_the_folder_that_rpp_s_readme_names_for_ricap_works(outcomes):
    flags = "--qa_mode", 1, "--case_list", 82, "--layouts", "PLN1", "--bit_depths", "U8"
    (outcome,) = outcomes(*flags, "--input_path1", BUNDLED / "three_images_150x150_src1")
    assert outcome.status is Status.PASSED


def test_rendering_is_repeatable():
    assert np.array_equal(QA[0].render(), QA[0].render())


def test_the_generator_reproduces_the_bundled_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "SAMPLES", ONE_OF_EACH_SCENE)
    samples.generate(tmp_path)
    for sample in ONE_OF_EACH_SCENE:
        assert brightness_error(stored(sample, tmp_path / "TEST_IMAGES"), stored(sample)) < 1.5
