"""The audio cases. Each one's unnamed sub-variant has RPP's values; the named ones reach the options they miss."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from augsuite.cases.case import Case, Edges, Floats, Formats, RppGolden, Sources, Storage, Subvariant, Tolerance
from augsuite.cases.parameters import (
    INT32_MAX,
    Draw,
    Params,
    PerSample,
    SampleInfo,
    between,
    each,
    one_of,
    shared,
    whole,
)
from augsuite.references import Answer, Array, audio
from augsuite.references.strips import lazily, strips_of

_RATES = one_of(8000, 11025, 16000, 18400, 22050, 44100, 48000)


def mono(clip: Array) -> Array:
    return clip if clip.ndim == 1 else clip.mean(axis=1, dtype=np.float64).astype(np.float32)


def _spread(clip: Array, channels: int) -> Array:
    """Make channels that all differ, so that a mix-up shows."""
    x = mono(clip)
    return np.stack([np.roll(x, c * len(x) // channels) * np.float32(1 - c / 8) for c in range(channels)], axis=1)


def _several_channels(clip: Array) -> Array:
    return clip if clip.ndim == 2 else _spread(clip, 2)


def _at_least(frames: int, source: Callable[[Array], Array] = mono) -> Callable[[Array], Array]:
    def lengthened(clip: Array) -> Array:
        x = source(clip)
        return np.concatenate([x, np.zeros((max(frames - len(x), 0), *x.shape[1:]), x.dtype)])

    return lengthened


def _power_spectrogram(clip: Array, nfft: int = 512) -> Array:
    """Round to 24 bits of each frame's peak: FFTs differ in their last bits, and a golden's input must not."""

    def rounded(magnitudes: Array) -> Array:
        step = np.ldexp(1.0, np.frexp(magnitudes.max(axis=0))[1] - 24)
        return np.ascontiguousarray((np.rint(magnitudes / step) * step) ** 2, np.float32)

    frames = lazily(mono(clip), np.asarray)
    strips = audio.spectrogram(frames, nfft=nfft, power=1, window_length=min(nfft, 320), window_step=160)
    return Answer.of(strips).map(rounded).values


def _zero_or(draw: Draw) -> Draw:
    """Draw a parameter whose 0 means that the op works it out."""
    return Draw(
        lambda rng, sample: draw.value(rng, sample) if rng.random() < 0.5 else 0, edges=draw.edges and (0, *draw.edges)
    )


def _variant(name: str = "", params: Params | None = None, source: Callable[[Array], Array] = mono) -> Subvariant:
    return Subvariant(name, params or {}, title=name or "default", operands=lambda clip: (source(clip),))


_case = functools.partial(Case, group="", subvariants=(_variant(),), sources=Sources(takes_roi=False))


_EXACT = Tolerance({"F32": 0}, "values are only moved", moves=True)


def _share_of_peak(share: float, why: str) -> Tolerance:
    """The limit of a sum whose terms may cancel. A file of floats can have any level."""

    def extra(params: Params) -> float:
        return share * max(float(np.abs(strip).max(initial=0)) for strip in strips_of(params["source"]))

    return Tolerance({"F32": 2.0**-126}, f"{why}: {share:g} of the clip's peak", extra=extra)


_FEW_ROUNDINGS = _share_of_peak(1e-6, "a few float32 roundings")


def _across_an_end(sample: SampleInfo) -> int:
    """Anchor a window so that it hangs over the clip's start, or in turn over its end."""
    frames: int = sample.params["shape"]
    return max(sample.shape[0] - (frames + 1) // 2, 0) if sample.number % 2 else -(frames // 2)


def _any_anchor(rng: np.random.Generator, sample: SampleInfo) -> Any:
    """At the ends of its range, the window misses the clip."""
    return whole(-sample.params["shape"] - 5, sample.shape[0] + 5).value(rng, sample)


_TO_THE_END = {"enable_padding": False, "anchor": PerSample(lambda sample: sample.shape[0] // 2), "shape": INT32_MAX}


def _left_zero_by_rpp(result: tuple[int, ...], /, **_: Any) -> Array:
    """Mask the ends of RPP's second and third clips, which are known here by the length of their results."""
    return np.arange(result[0]) >= result[0] - {16840: 8, 17080: 16}.get(result[0], 0)


_ONE_ROUNDING = Tolerance({"F32": 2.0**-149}, "the result and its golden each round once", relative={"F32": 2.0**-23})


_FLAG = one_of(False, True)
_ODD_WINDOW = 75
_HTK_OFFSET = 700  # Hz; a frequency that comes from mel is rounded with this added


def _frame_peaks(spectrogram: Array, params: Params) -> Array:
    return np.asarray(spectrogram.max(axis=int(params.get("layout") == "TF"), keepdims=True, initial=0))


def _spectrum_limits(expected: Array, params: Params) -> Array:
    magnitudes = expected ** (1 / params["power"])
    return np.asarray((magnitudes + 1e-5 * _frame_peaks(magnitudes, params)) ** params["power"] - expected)


_SPECTRUM = Tolerance(
    {"F32": 0},
    "an FFT spreads its roundings over a frame: 1e-5 of the frame's largest magnitude",
    by_value=_spectrum_limits,
)


def _mel_limits(expected: Array, params: Params) -> Array:
    """An edge that is off moves a share of a bin between neighbouring filters, or over an end of the bank."""
    high = params["max_freq"] or params["sample_rate"] / 2
    edges = audio.mel_edges(params["min_freq"], high, params["mel_formula"], params["num_filter"])
    share = 2.0**-20 * ((edges[1:] + _HTK_OFFSET) / np.diff(edges)).max()
    source = params["source"]
    at_ends = np.abs(source[np.rint(edges[[0, -1]] * 2 / params["sample_rate"] * (len(source) - 1)).astype(int)])
    if at_ends.shape[1] != expected.shape[1]:  # a strip does not say which frames it holds
        at_ends = np.broadcast_to(at_ends.max(axis=1, keepdims=True), (2, expected.shape[1]))
    if params["normalize"]:
        at_ends = at_ends * 2 / (edges[[2, -1]] - edges[[0, -3]])[:, None]
    sizes = np.vstack([at_ends[0], np.abs(expected), at_ends[1]])
    return np.asarray(share * (sizes[:-2] + sizes[1:-1] + sizes[2:]))


_MEL = Tolerance(
    {"F32": 2.0**-126},
    "float32 edges are off by 2^-20 of their frequency, which counts for more the narrower the filters are",
    by_value=_mel_limits,
)


def _any_nfft(rng: np.random.Generator, sample: SampleInfo) -> int | None:
    window: int = sample.params["window_length"]
    return (None, 1 << (window - 1).bit_length(), window + int(rng.integers(100)))[rng.integers(3)]


def _any_window(rng: np.random.Generator, sample: SampleInfo) -> Array | None:
    length: int = sample.params["window_length"]
    return rng.random(length, np.float32) if rng.random() < 0.5 else None


def _any_out_rate(rng: np.random.Generator, sample: SampleInfo) -> Any:
    """Now and then far below `in_rate`, so that the filter is wider than a block of frames, or than the clip."""
    return (_RATES if rng.random() < 0.8 else whole(200, 4000)).value(rng, sample)


def _nfft_of_the_bins(rng: np.random.Generator, sample: SampleInfo) -> int | None:
    even = 2 * (sample.shape[0] - 1)
    return (None, None, even, even + 1, even + 1)[rng.integers(5)]


def _nyquist_share(low: float, high: float) -> Draw:
    return Draw(lambda rng, sample: int(between(low, high).value(rng, sample) * sample.params["sample_rate"] / 2))


CASES = (
    _case(
        0,
        "non_silent_region_detection",
        reference=audio.non_silent_region_detection,
        params={"cut_off_db": -60.0, "window_length": 2048, "reference_power": 0.0, "reset_interval": 8192},
        subvariants=(
            _variant(),
            _variant("cutOff20", {"cut_off_db": -20.0}),
            _variant("shortWindow", {"cut_off_db": each(-30.0, -45.0, -12.0), "window_length": each(101, 256, 1)}),
            _variant("referencePower", {"reference_power": each(1.0, 1e8, 50.0), "reset_interval": -1}),
        ),
        fuzz={
            "cut_off_db": between(-80, 0),
            "window_length": whole(1, 2500),
            "reference_power": _zero_or(between(2**-10, 4)),
            "reset_interval": shared(one_of(-1, 1, 100, 8192)),
        },
        edges=Edges([{"window_length": 512, "reset_interval": interval} for interval in (511, 512, 513, 1024)]),
        formats=Formats(depths=(("F32", "I32"),), reduces=True),
        storage=Storage(raw=True),
        rpp=RppGolden(
            constants={
                "": ((0, 35840), (0, 33680), (0, 34160)),
                "cutOff20": ((3397, 29952), (5665, 22084), (3408, 27422)),
            }
        ),
        tolerance=Tolerance({"I32": 0}, "exact, but a power within 1e-4 of the threshold may count either way"),
    ),
    _case(
        1,
        "to_decibels",
        reference=audio.to_decibels,
        params={"cut_off_db": math.log(1e-20), "multiplier": math.log(10), "reference_magnitude": 1.0},
        subvariants=(
            _variant(),
            _variant(
                "spectrogram",
                {"cut_off_db": each(-200.0, -80.0, -60.0), "multiplier": 10.0, "reference_magnitude": 0.0},
                source=_power_spectrogram,
            ),
        ),
        fuzz={
            "cut_off_db": between(-200, 0),
            "multiplier": between(1, 20),
            "reference_magnitude": _zero_or(between(2**-7, 10)),
        },
        tolerance=Tolerance({"F32": 1e-4}, "a few float32 roundings of values up to 200"),
    ),
    _case(
        2,
        "pre_emphasis_filter",
        reference=audio.pre_emphasis_filter,
        params={"coeff": 0.97, "border_type": "clamp"},
        subvariants=(
            _variant(),
            _variant("borderZero", {"coeff": each(0.95, 0.5, 1.0), "border_type": "zero"}),
            _variant("borderReflect", {"coeff": each(0.9, 1.0, -0.75), "border_type": "reflect"}),
        ),
        fuzz={"coeff": between(-1, 1)},
        tolerance=_FEW_ROUNDINGS,
    ),
    _case(
        3,
        "down_mixing",
        reference=audio.down_mixing,
        params={"normalize_weights": False},
        subvariants=(
            _variant(source=_several_channels),
            _variant("fiveChannels", {"normalize_weights": True}, source=functools.partial(_spread, channels=5)),
            _variant("mono", source=mono),
        ),
        rpp=RppGolden(inputs="three_sample_multi_channel_src1", slot=(536480,)),
        tolerance=_FEW_ROUNDINGS,
    ),
    _case(
        4,
        "spectrogram",
        reference=audio.spectrogram,
        params={
            "center_windows": True,
            "reflect_padding": True,
            "window_length": 320,
            "window_step": 160,
            "window_function": None,
            "nfft": 512,
            "power": 2,
            "layout": "FT",
        },
        subvariants=(
            _variant(),
            _variant(
                "magnitudeTF400",
                {"window_length": 400, "window_step": 320, "nfft": 400}
                | {"power": 1, "layout": "TF", "reflect_padding": False},
            ),
            _variant(
                "uncentredRamp",
                {"center_windows": False, "window_length": _ODD_WINDOW, "window_step": 97, "nfft": None}
                | {"window_function": np.arange(1, _ODD_WINDOW + 1, dtype=np.float32) / 64},
                source=_at_least(_ODD_WINDOW),
            ),
        ),
        fuzz={
            "reflect_padding": shared(_FLAG),
            "window_length": shared(whole(1, 512)),
            "window_step": shared(whole(16, 300)),
            "window_function": Draw(_any_window, shared=True),
            "nfft": Draw(_any_nfft, shared=True),
            "power": shared(one_of(1, 2)),
            "layout": shared(one_of("FT", "TF")),
        },
        edges=Edges([{"window_length": length, "nfft": length} for length in (2, 64, 441, 509, 1024, 4096)]),
        rpp=RppGolden(slot=(257, 225)),
        tolerance=_SPECTRUM,
    ),
    _case(
        5,
        "slice",
        reference=audio.window_of,
        params={
            "enable_padding": True,
            "shape": PerSample(lambda sample: max(sample.shape[0] // 2, 1)),
            "anchor": 10,
            "fill_value": 0.0,
        },
        subvariants=(
            _variant(source=_at_least(1)),
            _variant(
                "pastBothEnds",
                {"shape": PerSample(lambda sample: sample.shape[0] + 64), "anchor": each(-1, -37, -63)}
                | {"fill_value": each(0.5, -2.0, 7.0)},
                source=_at_least(1),
            ),
            _variant(
                "stereoUnpadded",
                {"enable_padding": False, "shape": each(3000, 3001, 1), "anchor": PerSample(_across_an_end)},
                source=_at_least(1, _several_channels),
            ),
        ),
        fuzz={"shape": whole(1, 3000), "anchor": Draw(_any_anchor), "fill_value": between(-2, 2)},
        edges=Edges(
            [{"anchor": 0, "shape": PerSample(lambda sample: sample.shape[0])}, _TO_THE_END],
            long=[{"anchor": PerSample(lambda sample: sample.shape[0] - 2)}],
            floats=Floats.FINITE,
        ),
        rpp=RppGolden(
            fault="a wrong row stride left 24 values at the ends of clips 2 and 3 at 0; the reference stands in there",
            faulty=_left_zero_by_rpp,
        ),
        footprint=lambda clip, /, *, shape, **_: min(shape / clip[0], 1),
        tolerance=_EXACT,
    ),
    _case(
        6,
        "resample",
        reference=audio.resample,
        params={"in_rate": 16000, "out_rate": 18400, "quality": 50},
        subvariants=(
            _variant(),
            _variant("down", {"in_rate": each(48000, 44100, 22050), "out_rate": 16000, "quality": 100}),
            _variant("stereo", {"out_rate": each(11025, 16000, 17000), "quality": 0}, source=_several_channels),
        ),
        fuzz={
            "in_rate": _RATES,
            "out_rate": Draw(_any_out_rate),
            "quality": shared(whole(0, 100)),
            "rpp_compat": shared(_FLAG),
        },
        edges=Edges([{"in_rate": 16000, "out_rate": rate} for rate in (16000, 32000, 8000, 16001, 250)]),
        rpp=RppGolden(
            slot=(41216,),
            tolerance=Tolerance({"F32": 3e-4}, "RPP's position is a float32 sum"),
            fault="its position is summed in float32, and drifts",
        ),
        tolerance=_share_of_peak(2e-5, "a float32 sum, and float32 distances from which its weights come"),
    ),
    _case(
        7,
        "mel_filter_bank",
        reference=audio.mel_filter_bank,
        params={
            "sample_rate": 16000,
            "max_freq": 8000,
            "min_freq": 0,
            "mel_formula": "slaney",
            "num_filter": 80,
            "normalize": True,
        },
        subvariants=(
            _variant(source=_power_spectrogram),
            _variant(
                "htk",
                {"mel_formula": "htk", "sample_rate": 22050, "min_freq": 125, "max_freq": 0}
                | {"num_filter": 23, "normalize": False},
                source=functools.partial(_power_spectrogram, nfft=200),
            ),
        ),
        fuzz={
            "sample_rate": Draw(_RATES.value, shared=True, edges=(16000, 44100)),  # the row's `max_freq` must fit
            "max_freq": shared(_zero_or(_nyquist_share(0.5, 1))),
            "min_freq": shared(_nyquist_share(0, 0.4)),
            "mel_formula": shared(one_of("slaney", "htk")),
            "num_filter": shared(whole(1, 128)),
            "normalize": shared(_FLAG),
            "nfft": Draw(_nfft_of_the_bins, shared=True),
            "rpp_compat": shared(one_of(False, False, False, True)),
        },
        optional={"nfft": None},
        rpp=RppGolden(slot=(80, 225)),
        tolerance=_MEL,
    ),
    _case(
        8,
        "audio_tensor_add_tensor",
        reference=audio.audio_tensor_add_tensor,
        params={"src2": each(2.0, -0.5, 0.125)},
        fuzz={"src2": between(-4, 4)},
        tolerance=_ONE_ROUNDING,
    ),
    _case(
        9,
        "audio_tensor_mul_scalar",
        reference=audio.audio_tensor_mul_scalar,
        params={"scalar_value": each(2.0, -0.75, 10.0)},
        fuzz={"scalar_value": between(-4, 4)},
        tolerance=_ONE_ROUNDING,
    ),
)
