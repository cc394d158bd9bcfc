"""`augsuite decode` says which decoder ran, and which of DALI's flags did nothing."""

import json
import shlex

import numpy as np
import pytest
from PIL import Image

import augprim as ap
from augprim.readers import nvimgcodec
from augsuite import bundled

SMALL = bundled.ROOT / "TEST_IMAGES" / "three_images_mixed_src1"
JPEGS = sorted(SMALL.iterdir())


@pytest.fixture
def decode(command, tmp_path):
    def run(*arguments):
        done = command("decode", "-b", 2, "-t", 4, "-j", 1, *arguments, "--output_path", tmp_path / "out")
        if done.status < 2:
            (done.row,) = json.loads((tmp_path / "out" / "results.json").read_text())["rows"]
        return done

    before = ap.get_num_threads()
    yield run
    ap.set_num_threads(before)


def test_dalis_flags_are_taken_and_those_without_effect_are_named(decode):
    idle = "--width_hint 6000 --height_hint 0 --hw_load 0.0:1.0:0.2 -m 8 --exec_dynamic 0 --aug-strategy none"
    done = decode("-i", SMALL, "-n", 1, "-d", 0, "--experimental_decoder", *shlex.split(idle))
    assert done.status == 0
    named = {line.split()[1] for line in done.text.splitlines() if "has no effect: " in line}
    assert named == {"--experimental_decoder", *shlex.split(idle)[::2]}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-n", 2], "a run times one GPU"),
        (["-p", "vit"], "vit pipeline is not implemented"),
        (["--hw_load", "much"], "a share from 0 to 1"),
        (["-i", SMALL, "--image_list", JPEGS[0]], "not allowed with"),
        (["--image_list", JPEGS[0], "absent.jpg"], "absent.jpg: No such file"),
    ],
)
def test_what_cannot_be_honoured_is_refused(decode, flags, words):
    done = decode(*flags)
    assert done.status == 2
    assert words in done.text


def test_a_list_of_files(decode):
    done = decode("--image_list", *JPEGS[:2])
    assert (done.status, done.row["reason"]) == (0, "")
    assert f"2 files in {SMALL}" in done.text
    assert "Note:" not in done.text


def test_files_that_another_decoder_took_are_counted(decode, tmp_path):
    (folder := tmp_path / "in").mkdir()
    picture = Image.open(JPEGS[0])
    for name, mode in (("a.jpg", "RGB"), ("b.jpg", "CMYK"), ("c.png", "RGB"), ("d.png", "RGB")):
        picture.convert(mode).save(folder / name)
    done = decode("-i", folder)
    assert done.status == 0
    note = "of 4 pictures, the host decoded 3 by Pillow"
    assert done.row["reason"] == note
    assert note in done.text


def test_a_row_named_nvimgcodec_fails_if_the_host_did_its_work(decode, monkeypatch):
    monkeypatch.setattr(nvimgcodec, "library", lambda device: object())
    monkeypatch.setattr(nvimgcodec, "decode", lambda codec, files, *_: np.zeros(len(files), bool))
    done = decode("-i", SMALL, "--decoder", "nvimgcodec")
    assert (done.status, done.row["status"]) == (1, "FAILED")
    assert "the host decoded 4 by turbojpeg" in done.row["reason"]
    assert "Total Throughput" not in done.text


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("decoder", "note"), [("turbojpeg", "of 4 pictures, the host decoded 4 by turbojpeg"), ("nvimgcodec", "")]
)
def test_a_gpu_run_says_what_the_host_decoded(decode, decoder, note):
    if decoder == "nvimgcodec" and nvimgcodec.library("gpu:0") is None:
        pytest.skip("nvImageCodec is not installed with nvJPEG")
    done = decode("-g", "gpu", "--decoder", decoder)
    assert (done.status, done.row["reason"]) == (0, note)
