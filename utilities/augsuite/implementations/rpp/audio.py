"""RPP's audio functions. Before 3.3, a build has them only if it was made with audio support."""

from __future__ import annotations

import ctypes
import functools

import numpy as np

from augsuite.implementations.rpp.definitions import RpptAudioBorderType, RpptMelScaleFormula
from augsuite.implementations.rpp.library import Layout, describe
from augsuite.implementations.rpp.table import (
    FLOAT_ONLY,
    Argument,
    Difference,
    Once,
    Op,
    Part,
    Suite,
    choice,
    each,
    floats,
    integers,
    slice_op,
)
from augsuite.references import Array

_STEPS_IN_A_LOBE = 32


class _Window(ctypes.Structure):
    """RpptResamplingWindow. `lookup` is a std::vector, which is three pointers, and the last two are __m128."""

    _fields_ = (
        ("scale", ctypes.c_float),
        ("center", ctypes.c_float),
        ("lobes", ctypes.c_int),
        ("coefficients", ctypes.c_int),
        ("lookup_size", ctypes.c_int),
        ("lookup_pinned", ctypes.c_void_p),
        ("lookup", ctypes.c_void_p * 3),
        ("alignment", ctypes.c_uint64),
        ("centers", ctypes.c_float * 4),
        ("scales", ctypes.c_float * 4),
    )


def _window(quality: float) -> Array:
    """The structure, followed by the table of the windowed sinc that it points to."""
    lobes = round(0.007 * quality**2 - 0.09 * quality + 3)
    reach = lobes * _STEPS_IN_A_LOBE
    steps = np.arange(-reach, reach + 1)
    table = np.pad(np.sinc(steps / _STEPS_IN_A_LOBE) * (1 + np.cos(2 * np.pi * steps / len(steps))) / 2, (1, 4))
    memory = np.concatenate([np.zeros(ctypes.sizeof(_Window) // 4), table]).astype(np.float32)
    start, end = memory.ctypes.data + ctypes.sizeof(_Window), memory.ctypes.data + memory.nbytes
    scale, center = _STEPS_IN_A_LOBE, reach + 1
    window = _Window(
        scale, center, lobes, len(steps), len(table), start, (start, end, end), 0, (center,) * 4, (scale,) * 4
    )
    ctypes.memmove(memory.ctypes.data, ctypes.byref(window), ctypes.sizeof(window))
    return memory


def _described(array: Array, layout: Layout = Layout.NHW) -> tuple[object, ...]:
    """The frames of a clip are its rows."""
    return array, describe(array.reshape(len(array), 1, array.shape[1], -1), layout, array.ndim)


def _source(part: Part, layout: Layout = Layout.NHW) -> tuple[object, ...]:
    return _described(part.source.array, layout)


def _target(part: Part, layout: Layout = Layout.NHW) -> tuple[object, ...]:
    return _described(part.target.array, layout)


def _spectra(part: Part) -> tuple[object, ...]:
    return _target(part, Layout.NTF if part.params[0]["layout"] == "TF" else Layout.NFT)


def _sides(part: Part) -> Array:
    """Each sample's rows and columns."""
    return integers([(*sample.shape, 1)[:2] for sample in part.source.samples])


def _lengths(part: Part) -> Array:
    return integers(_sides(part)[:, 0])


def _regions(part: Part) -> tuple[Array, Array]:
    """The beginnings and the lengths are two arrays."""
    part.target.array = np.asfortranarray(part.target.array)
    return part.target.array[:, 0], part.target.array[:, 1]


def _nfft(part: Part) -> int:
    return int(part.params[0]["nfft"] or part.params[0]["window_length"])


def _same_channels(source: Array, _: Array) -> object:
    """Frames lie one after the other, with no stride."""
    return source.shape[1:]


_op = functools.partial(Op, depths=FLOAT_ONLY)


def _arithmetic(operand: Argument) -> Op:
    """The operand stands between the clips and their descriptor, and a length counts the values of all channels."""

    def source(part: Part) -> tuple[object, ...]:
        clips, descriptor = _source(part)
        return clips, operand(part), descriptor

    arguments = [source, _target, lambda part: integers(_sides(part).prod(axis=1))]
    shared = [operand.name] if isinstance(operand, Once) else []
    return _op(arguments, known_with_host=False, shared=shared, alike=_same_channels)


_OPS = {
    "audio_tensor_add_tensor": _arithmetic(each("src2")),
    "audio_tensor_mul_scalar": _arithmetic(Once("scalar_value")),
    "down_mixing": _op([_source, _target, _sides, Once("normalize_weights", ctypes.c_bool)], alike=_same_channels),
    "mel_filter_bank": _op(
        [
            *(functools.partial(tensor, layout=Layout.NFT) for tensor in (_source, _target)),
            *(
                _sides,
                Once("max_freq"),
                Once("min_freq"),
                choice("mel_formula", RpptMelScaleFormula, ("slaney", "htk")),
            ),
            *(Once("num_filter", int), Once("sample_rate"), Once("normalize", ctypes.c_bool)),
        ]
    ),
    "non_silent_region_detection": Op(
        [
            *(_source, _lengths, _regions),
            *(Once("cut_off_db"), Once("window_length", int), Once("reference_power"), Once("reset_interval", int)),
        ],
        [("float32", "int32")],
        differences=[Difference("its running sum is float32, and may cross the threshold a few frames off", within=8)],
        fault="it finds silence wholly non-silent",
    ),
    "pre_emphasis_filter": _op(
        [
            _source,
            _target,
            _lengths,
            each("coeff"),
            choice("border_type", RpptAudioBorderType, ("zero", "clamp", "reflect")),
        ]
    ),
    "resample": _op(
        [_source, _target, *floats("in_rate", "out_rate"), _sides, Once("quality", _window)],
        alike=_same_channels,
        fault="its position is summed in float32, and drifts",
    ),
    "slice": slice_op(lambda _: Layout.NHW, alike=_same_channels),
    "spectrogram": _op(
        [
            *(_source, _spectra, _lengths),
            *(Once(name, ctypes.c_bool) for name in ("center_windows", "reflect_padding")),
            Once("window_function", lambda window: None if window is None else np.array(window, np.float32)),
            _nfft,
            *(Once(name, int) for name in ("power", "window_length", "window_step")),
        ]
    ),
    "to_decibels": _op(
        [
            *(_source, _target, lambda part: integers(_sides(part)[:, ::-1])),
            *map(Once, ("cut_off_db", "multiplier", "reference_magnitude")),
        ],
        alike=lambda source, _: source.shape[1:] == (1,),  # it takes a single column to have no stride
    ),
}

SUITE = Suite(_OPS, padded_axis=lambda _: 0)
