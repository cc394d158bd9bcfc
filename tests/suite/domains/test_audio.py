"""The audio runner."""

import functools
import importlib.util

import numpy as np
import pytest
import soundfile
from PIL import Image

import augprim as ap
from augsuite import bundled
from augsuite.cases.audio import CASES
from augsuite.results import Status

CLIPS = bundled.ROOT / "TEST_AUDIO_FILES" / "three_samples_single_channel_src1"
MINE = """
import numpy as np
from augsuite import per_sample
from augsuite.references import audio

@per_sample
def audio_{op}(x, **params):
    y = audio.{op}(x.astype(float), **params)
    {fault}
    return y
"""


@pytest.fixture
def audio(outcomes):
    return functools.partial(outcomes, "--qa_mode", 1, suite="audio")


def verdicts(outcomes):
    return {(outcome.status, outcome.oracle, outcome.reason) for outcome in outcomes}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_kernels_match_the_goldens_and_a_sweep(audio, case):
    found = verdicts(audio("--case_list", case.number, "--sweep", 5))
    assert found == {(Status.PASSED, "golden", ""), (Status.PASSED, "reference", "")}


def test_every_case_takes_clips_of_any_length_and_channels(audio, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    for number, shape in enumerate([(0,), (1,), (5, 2), (700, 6), (0, 2)]):
        soundfile.write(folder / f"{number}.wav", np.random.default_rng(0).uniform(-1, 1, shape), 8000)
    assert verdicts(audio("--input_path", folder)) == {(Status.PASSED, "reference", "")}


@pytest.mark.parametrize(
    ("op", "fault", "status"),
    [
        ("spectrogram", "", Status.PASSED),
        ("spectrogram", "y[:, 0] *= 1.001", Status.FAILED),  # a frame of room noise, far below any absolute limit
        ("spectrogram", "y = y.astype(np.float16)", Status.FAILED),
        ("mel_filter_bank", "y *= 1.00001", Status.PASSED),
        ("mel_filter_bank", "y[-3] *= 1.01", Status.FAILED),  # a band far below the frame's loudest
        ("mel_filter_bank", "y[:, 0] *= 1.001", Status.FAILED),
        ("resample", "y[-1] += 1e-4", Status.FAILED),
    ],
)
def test_quiet_frames_are_held_to_their_own_level(audio, tmp_path, op, fault, status):
    (mine := tmp_path / "mine.py").write_text(MINE.format(op=op, fault=fault))
    first, *_ = audio("--case_list", op, "--impl", mine)
    assert first.status is status
    if status is Status.FAILED:
        assert "sample1.wav" in first.reason
        with Image.open(first.reason.rpartition("; see ")[2]) as picture:
            assert np.ptp(picture) == 255


def test_unit_mode_checks_and_writes_sounds_and_pictures(run):
    done = run("--case_list", 0, 1, 4, 6, "--batch_size", 3, "--jobs", 0, suite="audio")
    assert done.status == 0
    assert done.folder.name.startswith("OUTPUT_AUDIO_HOST_")
    x, rate = ap.read_audio(done.folder / "resample" / "sample2.wav")
    assert rate == 18400
    np.testing.assert_array_equal(
        x, ap.audio.resample(ap.read_audio(CLIPS / "sample2.wav")[0], in_rate=16000, out_rate=rate)
    )
    sizes = {"spectrogram": (38, 257), "spectrogram_magnitudeTF400": (19, 201), "to_decibels_spectrogram": (38, 257)}
    for name, size in sizes.items():
        with Image.open(done.folder / name / "sample1.png") as picture:
            assert picture.size == size


def test_a_cut_file_is_named(run, tmp_path):
    (cut := tmp_path / "cut.wav").write_bytes((CLIPS / "sample1.wav").read_bytes()[:500])
    done = run("--input_path", cut, "--case_list", 2, "--jobs", 0, suite="audio")
    assert done.status == 2
    assert "cut.wav: truncated" in done.err


def test_rpp_s_slice_golden_is_read_but_for_its_fault(audio, tmp_path):
    clips = np.random.default_rng(0).uniform(0.5, 1, (3, 35848)).astype("<f4")
    golden = np.roll(clips, -10, axis=1)
    golden[1, 16832:], golden[2, 17064:] = 0, 0
    (folder := tmp_path / "TEST_AUDIO_FILES" / CLIPS.name).mkdir(parents=True)
    for number, frames in enumerate([35840, 33680, 34160]):
        soundfile.write(folder / f"sample{number}.wav", clips[number, :frames], 16000, "FLOAT")
    (path := tmp_path / "REFERENCE_OUTPUTS_AUDIO" / "slice" / "slice.bin").parent.mkdir(parents=True)

    def first_row():
        golden.tofile(path)
        return audio("--case_list", "slice", "--reference_path", tmp_path)[0]

    row = first_row()
    assert (row.status, row.oracle) == (Status.PASSED, "rpp")
    assert "known fault" in row.reason
    golden[1, 16831] = 0
    assert first_row().status is Status.FAILED


@pytest.mark.parametrize(
    ("peer", "cases"), [("numpy", (1, 2, 3, 5, 8, 9)), ("librosa", (4, 7)), ("torchaudio", (4, 7))]
)
def test_the_peers_do_the_same_work(audio, peer, cases):
    if importlib.util.find_spec(peer) is None:
        pytest.skip(f"{peer} is not installed")
    assert {outcome.status for outcome in audio("--impl", peer, "--case_list", *cases)} == {Status.PASSED}
