"""Plans the ops of `augprim.audio`, with a class for each way in which an op reads a clip."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches import devices
from augprim.batches.formats import F32, ONE_CHANNEL, Depth, Format, depth_of
from augprim.batches.placement import Placement
from augprim.batches.strided_launch import copying, kernel_of
from augprim.calls.op import cache_plan
from augprim.calls.ops.arrays import ArrayOp, row
from augprim.calls.ops.by_sample import (
    OUT,
    Made,
    Pass,
    Planner,
    Shape,
    window,
)
from augprim.calls.parameters import INT_MAX, RPP_COMPAT, Number, to_python
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import const, to_int
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece
from augprim.compiler.kernel.columns import Each
from augprim.compiler.kernel.work import Kind, Launch
from augprim.compiler.kinds.elementwise import Elementwise, element
from augprim.compiler.kinds.reduction import Reduction
from augprim.compiler.kinds.silence import Silence
from augprim.compiler.kinds.sinc_resampling import Sinc

_PEAK = Reduction.of("max", leaves.load(0, 0, F32), (Format(ONE_CHANNEL, F32),), F32)
_MOST_CHANNELS = 64  # beyond which a sample with fewer frames than channels is taken to be the wrong way round
_TABLES_KEPT = 64  # sets of parameters, since a program may draw new ones for ever


class Framed(NamedTuple):
    """What the function of a `FramesOp` returns."""

    kernel: Kind
    shape: Callable[[int], tuple[int, int]]  # checks a sample's last extent, and gives the shape of its result


class ClipOp(ArrayOp):
    """An op whose result depends on which axis is time. Other libraries put it last, so that slip is refused."""

    side_effect = ""  # of `rpp_compat`, for the message

    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        shapes = sources[0].shapes
        if shapes.shape[1] != 2:
            return super().planner(sources, settings)
        takes_channels = 2 in (self.ranks or ())
        lifted = Each(
            self.switches(settings, len(shapes))[RPP_COMPAT.name] if takes_channels else [False] * len(shapes)
        )

        def check(sample: int, shape: Shape) -> None:
            if shape[1] > _MOST_CHANNELS and shape[1] > shape[0] and not lifted[sample]:
                wanted = (
                    f"(T, C), frames first: transpose it. If it does have {shape[1]} channels, pass "
                    f"rpp_compat=True, which lifts this check{self.side_effect}"
                    if takes_channels
                    else "(T,), the frames of one channel: pass one row, or transpose it and call down_mixing"
                )
                raise ValueError(
                    f"src has the shape {shape} in sample {sample}, which looks like (C, T), channels first, but "
                    f"{self.name} takes the axes {wanted}"
                )

        def rule(sample: int, shape: Shape, *varying: Any) -> Made:
            check(sample, shape)
            return planner.rule(sample, shape, *varying)

        for sample, shape in enumerate(shapes.tolist()):  # ahead of the rank and the depth, whose errors help less
            check(sample, tuple(shape))
        planner = super().planner(sources, settings)
        return planner._replace(rule=rule)

    def check_length(self, frames: int) -> None:
        if frames > INT_MAX:
            raise ValueError(f"src has a clip of {frames} frames, but {self.name} takes at most {INT_MAX}")


class ResamplingOp(ClipOp):
    """Plans `resample`. Its function gets a clip's length. It returns the new one, the step, and a `Sinc`'s fields."""

    side_effect = f" but also lets the result alias; or pass {_MOST_CHANNELS} channels at a time"
    varying = ("in_rate", "out_rate")

    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        count, rank = sources[0].shapes.shape
        qualities, compat = self.each("quality", settings, count), self.each(RPP_COMPAT.name, settings, count)

        def rule(sample: int, shape: Shape, in_rate: float, out_rate: float) -> Made:
            frames, channels = shape[0], math.prod(shape[1:])
            self.check_length(frames)
            length, step, lobes, widened = self.function(
                frames,
                in_rate=in_rate * 1.0,
                out_rate=out_rate * 1.0,
                quality=float(qualities[sample]),
                rpp_compat=compat[sample],
            )
            if step == 1:
                return shape, [row(_copying(F32), frames * channels)]
            return (length, *shape[1:]), [(_sinc(lobes, widened), None, (frames, length, channels, step))]

        return Planner(rule, F32, rank)


@functools.cache
def _sinc(lobes: int, widened: bool) -> Pass:
    return Pass(Sinc(lobes, widened))


@functools.cache
def _copying(dtype: np.dtype[Any]) -> Pass:
    return Pass(copying(dtype))


class SilenceOp(ClipOp):
    """Plans silence detection. Its function returns a window's length; its run-time parameters are a `Silence`'s."""

    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        count, pass_ = len(sources[0].offsets), Pass(Silence())
        planned = {number.name: self.each(number.name, settings, count) for number in self._planned}
        windows = Each([self.function(None, **{name: each[n] for name, each in planned.items()}) for n in range(count)])

        def rule(sample: int, shape: Shape) -> Made:
            self.check_length(shape[0])
            return (2,), [(pass_, None, (shape[0], windows[sample]))]

        return Planner(rule, Silence.output.dtype, 1)


class FramesOp(ArrayOp):
    """Plans spectra and filter banks. Its function gets a sample's extents but the last, which is time.

    All its parameters shape tables or code, so a launch takes the samples that share them and differ only in time.
    """

    def __init__(self, function: Callable[..., Framed], **options: Any) -> None:
        super().__init__(function, **options)
        self._framed = functools.lru_cache(_TABLES_KEPT)(self._evaluated)

    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        count = len(sources[0].offsets)
        values = list(zip(*(_each(p, settings[p.name], count) for p in self.parameters), strict=True))
        numbers: dict[tuple[Any, ...], int] = {}  # for the sets of values, which take long to compare
        sorts, distinct = Each([numbers.setdefault(each, len(numbers)) for each in values]), list(numbers)
        known: dict[tuple[int, Shape], tuple[Pass, Callable[[int], tuple[int, int]]]] = {}

        def rule(sample: int, shape: Shape) -> Made:
            if (found := known.get(key := (sorts[sample], shape[:-1]))) is None:
                framed = self._framed(shape[:-1], distinct[key[0]])
                found = cache_plan(known, key, (Pass(framed.kernel), framed.shape), count + _TABLES_KEPT)
            result = found[1](shape[-1])
            return result, [(found[0], None, (math.prod(shape[:-1]), shape[-1], *result))]

        return Planner(rule, F32, 2)

    def _evaluated(self, extents: tuple[int, ...], values: tuple[Any, ...]) -> Framed:
        thawed = (np.frombuffer(value[1]).reshape(value[0]) if isinstance(value, tuple) else value for value in values)
        framed: Framed = self.function(extents, **{p.name: v for p, v in zip(self.parameters, thawed, strict=True)})
        return framed


class SpectraOp(FramesOp, ClipOp):
    """A `FramesOp` on clips."""


def _each(parameter: Any, value: Any, count: int) -> list[Any]:
    if not isinstance(parameter, Number):
        entries = parameter.each(value, count)
        arrays = {id(each): each for each in entries if isinstance(each, np.ndarray)}
        frozen = {key: (array.shape, array.tobytes()) for key, array in arrays.items()}
        return [frozen.get(id(each), each) for each in entries]
    if parameter.default is None:  # it stands for 0
        value = to_python(parameter.name, value)
        value = [0 if v is None else v for v in value] if isinstance(value, list) else 0 if value is None else value
    (slot,), number = parameter.slots(value, count, 1), float if parameter.type == FLOAT else int
    return list(map(number, slot)) if isinstance(slot, list) else [number(slot)] * count


class SliceOp(ClipOp):
    varying = ("anchor", "shape")

    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        dtype, (count, rank) = sources[0].dtype, sources[0].shapes.shape
        pads, copy, fill = self.each("enable_padding", settings, count), _copying(dtype), _filling(self, dtype)

        def rule(sample: int, shape: Shape, anchor: int, wanted: int) -> Made:
            frames, channels = shape[0], math.prod(shape[1:])
            length, start, before, kept = window(frames, anchor, wanted, pads[sample] and frames > 0)
            if not length and frames * channels:
                raise ValueError(
                    f"anchor {anchor} and shape {wanted} leave nothing of sample {sample}, which has {frames} frames; "
                    "enable_padding=True would fill the window"
                )
            size, after = channels * dtype.itemsize, before + kept
            # A row may be empty in some samples of a column, which are then not parted.
            steps = [row(copy, kept * channels, (start * size, before * size))] if columns.largest(kept) else []
            for first, filled in ((0, before), (after, length - after)):
                if columns.largest(filled):
                    steps.append(row(fill, filled * channels, (first * size,)))
            return (length, *shape[1:]), steps

        checks = [] if dtype == F32 else [functools.partial(_check_fills, depth_of(dtype))]
        return Planner(rule, dtype, rank, checks=checks)


@functools.cache
def _filling(op: SliceOp, dtype: np.dtype[Any]) -> Pass:
    fill = op.function(None, **op.traced_numbers(1))
    return Pass(kernel_of(fill if dtype == F32 else to_int(fill), (), dtype), (OUT,))


def _check_fills(depth: Depth, bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
    """Check the fill values at launch: they are the one run-time parameter, and only the plan knows their depth."""
    if not all(depth.black <= round(fill) <= depth.white for fill in memoryview(packed_params).cast("f")):
        raise ValueError(f"fill_value must be in {depth.black}..{depth.white}, as {depth.dtype} stores it")


class PreEmphasisOp(ClipOp):
    @functools.cached_property
    def _pass(self) -> Pass:
        value = self.function(element(0, FLOAT), element(1, FLOAT), **self.traced_numbers(1))
        return Pass(kernel_of(value, (F32, F32), F32), (0, 0, OUT))

    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        borders, size = self.each("border_type", settings, len(sources[0].offsets)), F32.itemsize

        def rule(sample: int, shape: Shape) -> Made:
            steps = [row(self._pass, shape[0] - 1, (size, 0, size))] if shape[0] > 1 else []
            if (border := borders[sample]) == "zero":
                return shape, [*steps, row(_copying(F32), 1)]
            outside = size if border == "reflect" and steps else 0  # one frame reflects onto itself
            return shape, [*steps, row(self._pass, 1, (0, outside, 0))]

        return Planner(rule, F32, 1)


class DownMixingOp(ClipOp):
    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        def rule(sample: int, shape: Shape) -> Made:
            frames, channels = shape[0], math.prod(shape[1:])
            if frames and not channels:
                raise ValueError(f"src has no channels in sample {sample}")
            return (frames,), [row(_mixing(self, channels), frames)] if frames else []

        return Planner(rule, F32, 1)


@functools.cache
def _mixing(op: DownMixingOp, channels: int) -> Pass:
    return Pass(kernel_of(op.function(element(0, FLOAT), const(float(channels))), (F32,), F32, channels))


class DecibelsOp(ArrayOp):
    """Plans `to_decibels`. Its function also gets each sample's peak, found only if the last parameter is 0."""

    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        def rule(sample: int, shape: Shape) -> Made:
            return shape, [row(self._pass, math.prod(shape))]

        return Planner(rule, F32, sources[0].shapes.shape[1])

    @functools.cached_property
    def _pass(self) -> Pass:
        given, by_peak = (
            kernel_of(self.function(element(0, FLOAT), peak, **self.traced_numbers(1)), (F32,) * inputs, F32)
            for inputs, peak in ((1, const(0.0)), (2, element(1, FLOAT)))
        )
        return _MaybeByPeak(given, by_peak)


class _MaybeByPeak(Pass):
    """Takes a second kernel if the last parameter of some sample is 0. That one's last input is each sample's peak."""

    def __init__(self, kernel: Elementwise, by_peak: Elementwise) -> None:
        super().__init__(kernel)
        self._given, self._search, self._by_peak = Pass(kernel), Pass(_PEAK), Pass(by_peak)

    def prepare(self, pieces: Sequence[Piece], device: str) -> Launch:
        launches: dict[bool, Launch] = {}

        def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
            if (by_peak := not all(memoryview(packed_params).cast("f")[-count:])) not in launches:
                launches[by_peak] = self._with_peaks(pieces, device) if by_peak else self._given.prepare(pieces, device)
            launches[by_peak](bases, packed_params, count)

        return launch

    def _with_peaks(self, pieces: Sequence[Piece], device: str) -> Launch:
        searched: list[Piece] = []
        mapped: list[Piece] = []
        samples = 0
        for sample, (read, written), ((length, size, _),) in pieces:
            samples = max(samples, columns.largest(sample) + 1)
            searched.append((sample, (read, sample * size), (length * size, length * size, length, 1)))
            mapped.append((sample, (read, sample * size, written), ((length, size, 0, size),)))
        search, map_ = self._search.prepare(searched, device), self._by_peak.prepare(mapped, device)
        on_host = device == devices.CPU and backends.override.get() is None

        def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
            if on_host:
                address: Any = np.empty(samples, F32)  # which the host takes as it is
            else:
                # Each call has its own. CuPy's pool hands it out again only for later work on the same stream.
                with devices.selected(device):
                    peaks = devices.array_module(device).empty(samples, F32)
                address = devices.address_of(peaks)
            search((bases[0], address), b"", 1)
            map_((bases[0], address, bases[1]), packed_params, count)

        return launch
