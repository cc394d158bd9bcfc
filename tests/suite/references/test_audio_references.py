"""The audio references against results that are known without them."""

import numpy as np
import pytest

from augsuite.engine.check import compare_values
from augsuite.references import audio

NOISE = np.random.default_rng(0).uniform(-1, 1, 50)


def region(x, **changes):
    params = {"cut_off_db": -20, "window_length": 1, "reference_power": 0, "reset_interval": -1} | changes
    return audio.non_silent_region_detection(np.array(x, float), **params)


def test_a_region_starts_with_its_first_loud_window_and_ends_with_its_last():
    x = [0] * 10 + [1] * 5 + [0] * 10
    assert region(x).values.tolist() == [10, 5]
    assert region(x, window_length=4).values.tolist() == [7, 11]
    assert region(x, window_length=4).ties is None
    assert region(x, reference_power=1000).values.tolist() == [0, 0]
    assert region([0] * 9).values.tolist() == region([]).values.tolist() == [0, 0]


def test_only_a_power_at_the_threshold_may_count_either_way():
    def accepted(answer):
        regions = ((begin, length) for begin in range(9) for length in range(9))
        return {found for found in regions if not compare_values.errors(np.array(found, np.int32), answer).any()}

    assert accepted(region([0, 0, 1, 1, 0, 0, 0.100001, 0])) == {(2, 2), (2, 5)}
    assert accepted(region([0, 0, 1, 1, 0, 0, 0.1001, 0])) == {(2, 5)}
    assert accepted(region([0, 0.1], reference_power=1)) >= {(0, 0), (1, 1)}


def test_decibels_are_relative_to_the_largest_value_and_have_a_floor():
    y = audio.to_decibels(np.array([4, 0.04, 0, -9]), cut_off_db=-50, multiplier=10, reference_magnitude=0)
    np.testing.assert_allclose(y, [0, -20, -50, -50])


@pytest.mark.parametrize(("border", "first"), [("zero", 2), ("clamp", 1), ("reflect", -1)])
def test_pre_emphasis_borders(border, first):
    assert audio.pre_emphasis_filter(np.array([2.0, 6, 4]), coeff=0.5, border_type=border).tolist() == [first, 5, 1]


@pytest.mark.parametrize(("frames", "mode"), [(50, "reflect"), (3, "reflect"), (1, "reflect"), (50, "constant")])
def test_a_spectrogram_is_the_fourier_sum_of_each_padded_frame(frames, mode):
    x, taps = NOISE[:frames], np.arange(11)
    padded = np.pad(x, (5, 11), mode)
    waves = np.exp(-2j * np.pi * np.outer(np.arange(7), taps) / 13) * np.sin(np.pi * (taps + 0.5) / 11) ** 2
    expected = np.abs([waves @ padded[start : start + 11] for start in range(0, frames + 1, 5)]).T ** 2
    y = audio.spectrogram(x, reflect_padding=mode == "reflect", nfft=13, window_length=11, window_step=5)
    np.testing.assert_allclose(y, expected, atol=1e-12)


def test_a_slice_is_padded_or_cut():
    def window(padded):
        return audio.window_of(np.array([1.0, 2]), anchor=-1, shape=4, fill_value=9, enable_padding=padded).tolist()

    assert (window(True), window(False)) == ([9, 1, 2, 9], [1, 2])


def test_resampling_keeps_a_tone_s_pitch():
    y = audio.resample(np.sin(0.3 * np.arange(400)), in_rate=16000, out_rate=18400, quality=50)
    np.testing.assert_allclose(y[30:-30], np.sin(0.3 * np.arange(460) / 1.15)[30:-30], atol=1e-3)


@pytest.mark.parametrize(("up", "down"), [(1, 3), (5, 7), (7, 5), (1, 40)])
def test_the_exact_filter_is_scipy_s_up_to_the_ends(up, down):
    signal = pytest.importorskip("scipy.signal")
    hann = signal.firwin(32 * max(up, down) + 1, 1 / max(up, down), window="hann", scale=False)
    y = audio.resample(NOISE, in_rate=down, out_rate=up, quality=50, sinc_window="exact")
    np.testing.assert_allclose(y, signal.resample_poly(NOISE, up, down, window=hann), atol=1e-12)


def test_without_antialiasing_a_whole_step_picks_frames():
    y = audio.resample(NOISE, in_rate=3, out_rate=1, quality=50, antialias=False)
    np.testing.assert_allclose(y, NOISE[::3], atol=1e-12)


@pytest.mark.parametrize(("formula", "middle"), [("slaney", 1688), ("htk", 1768)])
def test_mel_filters_overlap_to_one_or_have_an_area_of_one(formula, middle):
    def bank(normalize):
        spans = {"min_freq": 0, "max_freq": 0, "sample_rate": 16000}
        return audio.mel_filter_bank(np.eye(1001), mel_formula=formula, num_filter=9, normalize=normalize, **spans)

    peaks = bank(False).argmax(axis=1)
    assert abs(8 * peaks[4] - middle) <= 8
    np.testing.assert_allclose(bank(False).sum(axis=0)[peaks[0] + 1 : peaks[-1]], 1)
    np.testing.assert_allclose(8 * bank(True).sum(axis=1), 1, atol=1e-3)
