"""Plans the ops of `augprim.audio`, with a class for each way in which an op reads a clip."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches.formats import F32, ONE_CHANNEL, Depth, Format, depth_of
from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch
from augprim.batches.strided_launch import OUT, StridedView, copying, kernel_of, launches
from augprim.calls import regions
from augprim.calls.op import PackedParams, Plan, cache_plan, packer
from augprim.calls.ops.arrays import ArrayOp, place
from augprim.calls.ops.direct import Arguments, Array, Direct, host_result
from augprim.calls.ops.image_rectangles import copy_kernel
from augprim.calls.ops.statistics import SummaryTable
from augprim.calls.parameters import INT_MAX, RPP_COMPAT, Choice, Number, to_python
from augprim.calls.regions import overlap
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import const, to_int
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel.work import AXIS, Kind, Launch, Table, Work
from augprim.compiler.kinds.elementwise import Elementwise, element
from augprim.compiler.kinds.reduction import Reduction
from augprim.compiler.kinds.silence import Silence
from augprim.compiler.kinds.sinc_resampling import Sinc

_PEAK = Reduction.of("max", leaves.load(0, 0, F32), (Format(ONE_CHANNEL, F32),), F32)
_MOST_CHANNELS = 64  # beyond which a sample with fewer frames than channels is taken to be the wrong way round
_USUAL_STEP = 1024  # of a resampling; a longer one is left to the planner, which limits it
_TABLES_KEPT = 64  # sets of parameters, since a program may draw new ones for ever


class Framed(NamedTuple):
    """What the function of a `FramesOp` returns."""

    kernel: Kind
    shape: Callable[[int], tuple[int, int]]  # checks a sample's last extent, and gives the shape of its result


class ClipOp(ArrayOp):
    """An op whose result depends on which axis is time. Other libraries put it last, so that slip is refused."""

    side_effect = ""  # of `rpp_compat`, for the message

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        shapes = sources[0].shapes
        if shapes.shape[1] == 2:
            frames, channels = shapes.T
            takes_channels = 2 in (self.ranks or ())
            swapped = (channels > _MOST_CHANNELS) & (channels > frames)
            if takes_channels:
                swapped &= ~self.switches(settings, len(shapes))[RPP_COMPAT.name]
            if swapped.any():
                index = int(swapped.argmax())
                wanted = (
                    f"(T, C), frames first: transpose it. If it does have {channels[index]} channels, pass "
                    f"rpp_compat=True, which lifts this check{self.side_effect}"
                    if takes_channels
                    else "(T,), the frames of one channel: pass one row, or transpose it and call down_mixing"
                )
                raise ValueError(
                    f"src has the shape {tuple(shapes[index].tolist())} in sample {index}, which looks like (C, T), "
                    f"channels first, but {self.name} takes the axes {wanted}"
                )
        return super().plan(sources, settings, out)


def _is_plain(clip: Array) -> bool:
    """Tell whether a clip is sure to pass the checks of its shape."""
    return len(clip) <= INT_MAX and (clip.ndim == 1 or clip.shape[1] <= _MOST_CHANNELS)


class SignalOp(ClipOp):
    """An op whose function gets the lengths and the planned parameters as arrays, with an entry for each clip."""

    def evaluated(self, clips: Placement, settings: dict[str, Any], **more: Any) -> Any:
        if (longest := clips.shapes[:, 0].max(initial=0)) > INT_MAX:
            raise ValueError(f"src has a clip of {longest} frames, but {self.name} takes at most {INT_MAX}")
        planned = {name: table[:, 0] for name, table in self.planned(settings, len(clips.offsets)).items()}
        return self.function(clips.shapes[:, 0], **planned, **more)


class ResamplingOp(SignalOp):
    """Plans `resample`. Its function returns the new lengths, the steps, the lobes, and which filters widen."""

    side_effect = f" but also lets the result alias; or pass {_MOST_CHANNELS} channels at a time"
    varying = ("in_rate", "out_rate")

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        shapes, channels = clips.shapes.copy(), clips.shapes[:, 1:].prod(axis=1)
        shapes[:, 0], steps, lobes, widened = self.evaluated(clips, settings, **self.switches(settings, len(shapes)))
        result = place(shapes, clips.dtype, clips.device, out)
        source, target = (regions.dense(each, channels, each.shapes[:, 0]) for each in (clips, result))
        axes = np.zeros((len(shapes), 2), AXIS)
        axes["step"][:, 1] = steps
        work = Work(np.arange(len(shapes)), target, (source,), axes)

        filled, prepared = result.sizes > 0, []
        filtered = filled & (steps != 1)
        for each, widens in sorted(set(zip(lobes[filtered].tolist(), widened[filtered].tolist(), strict=True))):
            members = filtered & (lobes == each) & (widened == widens)
            prepared.append(backends.prepare(Sinc(each, widens), work.pick(members), clips.device))
        if (copied := filled & ~filtered).any():
            copy = copy_kernel(Sinc.output, Sinc.output)
            whole = Work(work.sample, target, (source,)).pick(copied)
            prepared.append(backends.prepare(copy.kernel, copy.work(whole), clips.device))
        return Plan(result, prepared, 1)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        quality, rpp_compat = (self.option(name, settings[name]) for name in ("quality", RPP_COMPAT.name))
        ones = np.ones(1)
        lobes = int(self.function(ones, in_rate=ones, out_rate=ones, quality=ones * quality, rpp_compat=ones > 0)[2][0])
        runs = functools.cache(lambda widened: backends.direct(Sinc(lobes, widened)))

        def call(packed_params: bytes, clip: Array, in_rate: Any, out_rate: Any) -> Array | None:
            in_rate, out_rate = float(self.option("in_rate", in_rate)), float(self.option("out_rate", out_rate))
            step, length = in_rate / out_rate, len(clip) * out_rate / in_rate
            if not (_is_plain(clip) and step != 1 and step <= min(len(clip), _USUAL_STEP) and length <= INT_MAX):
                return None
            if (result := host_result((math.ceil(length), *clip.shape[1:]), F32)) is not None:
                runs(step > 1 and not rpp_compat)(clip, result, step)
            return result

        return call


class SilenceOp(SignalOp):
    """Plans silence detection. Its function returns the windows' lengths; its run-time parameters are a `Silence`'s."""

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        count = len(clips.offsets)
        axes = np.zeros((count, 2), AXIS)
        axes["taps"][:, 0] = self.evaluated(clips, settings)
        result = place(np.full((count, 1), 2), Silence.output.dtype, clips.device, out)
        source, target = (regions.dense(each, each.shapes[:, 0], 1) for each in (clips, result))
        work = Work(np.arange(count), target, (source,), axes)
        return Plan(result, [backends.prepare(Silence(), work, clips.device)] if count else [], 1)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        planned = {name: table[:, 0] for name, table in self.planned(settings, 1).items()}
        run, window = backends.direct(Silence()), int(self.function(None, **planned)[0])

        def call(packed_params: bytes, clip: Array) -> Array | None:
            if (result := host_result((2,), Silence.output.dtype) if _is_plain(clip) else None) is not None:
                run(packed_params, clip, result, window)
            return result

        return call


class FramesOp(ArrayOp):
    """Plans spectra and filter banks. Its function gets a sample's extents but the last, which is time.

    All its parameters shape tables or code, so a launch takes the samples that share them and differ only in time.
    """

    def __init__(self, function: Callable[..., Framed], **options: Any) -> None:
        super().__init__(function, **options)
        self._framed = functools.lru_cache(_TABLES_KEPT)(self._evaluated)
        self._shared: dict[tuple[Any, ...], Framed] = {}

    def routed_plan(
        self, sources: tuple[Batch, ...], settings: Arguments, out: Batch | None
    ) -> tuple[Plan, PackedParams] | None:
        """Plan samples that differ only in time, with parameters that have been checked for as many."""
        source, extents = sources[0]._placement, sources[0]._placement.shapes.tolist()
        if out is not None or not extents or any(each[:-1] != extents[0][:-1] or 0 in each for each in extents):
            return None
        key = (self.key((), settings, None)[0], source.dtype, len(extents), *extents[0][:-1], source.shapes.shape[1])
        if (framed := self._shared.get(key)) is None:
            if source.dtype != F32 or source.shapes.shape[1] not in (self.ranks or ()):
                return None
            first, *others = self._values(dict(zip(self.settings, settings, strict=True)), len(extents))
            if any(other != first for other in others):
                return None
            framed = cache_plan(self._shared, key, self._framed(tuple(extents[0][:-1]), first))
        with self.explain_limit_errors(settings):
            output = place(np.array([framed.shape(each[-1]) for each in extents]), F32, source.device, None)
        work = Work(np.arange(len(extents)), _views(output), (_views(source),))
        return Plan(output, [backends.prepare(framed.kernel, work, source.device)], 1), packer((), len(extents))

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (source,) = sources
        extents, groups = source.shapes.tolist(), dict[tuple[Any, ...], list[int]]()
        for sample, values in enumerate(self._values(settings, len(extents))):
            groups.setdefault((tuple(extents[sample][:-1]), values), []).append(sample)

        shapes, kernels = np.zeros((len(extents), 2), np.int64), []
        for key, samples in groups.items():
            kernel, shape = self._framed(*key)
            shapes[samples] = [shape(extents[sample][-1]) for sample in samples]
            kernels.append((kernel, np.array(samples)))
        output, prepared = place(shapes, F32, source.device, out), []
        everything = Work(np.arange(len(extents)), _views(output), (_views(source),))
        for kernel, members in kernels:
            if len(filled := members[output.sizes[members] > 0]):
                work = everything if len(filled) == len(everything) else everything.pick(filled)
                prepared.append(backends.prepare(kernel, work, source.device))
        return Plan(output, prepared, 1)

    def format_key(self, array: Array) -> Any:
        return array.dtype, array.ndim, array.shape[:-1]

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        kernel, shape = self._framed(arrays[0].shape[:-1], *self._values(settings, 1))
        run = backends.direct(kernel)

        def call(packed_params: bytes, source: Array) -> Array | None:
            if (result := host_result(shape(source.shape[-1]), F32)) is not None:
                run(source, result)
            return result

        return call

    def _values(self, settings: dict[str, Any], count: int) -> list[tuple[Any, ...]]:
        """Check the parameters, and return each sample's in a form that can be hashed."""
        return list(zip(*(_each(p, settings[p.name], count) for p in self.parameters), strict=True))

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


def _views(placement: Placement) -> Table:
    return regions.dense(placement, placement.shapes[:, -1], placement.shapes[:, :-1].prod(axis=1))


class SliceOp(ClipOp):
    varying = ("anchor", "shape")

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        frames, dtype = clips.shapes[:, :1], clips.dtype
        anchor, shape, padding = self.planned(settings, len(frames)).values()
        length, start, before, kept = (table[:, 0] for table in overlap(frames, anchor, shape, padding))
        if (wrong := (length == 0) & (clips.sizes > 0)).any():
            index = int(wrong.argmax())
            raise ValueError(
                f"anchor {anchor[index, 0]} and shape {shape[index, 0]} leave nothing of sample {index}, which has "
                f"{frames[index, 0]} frames; enable_padding=True would fill the window"
            )

        def shapes(frames: Ints) -> Ints:
            return np.concatenate((frames[:, None], clips.shapes[:, 1:]), axis=1)

        result = place(shapes(length), dtype, clips.device, out)
        source, target, filling = StridedView.of(0, clips), StridedView.of(OUT, result), _filling(self, dtype)
        steps = [
            *launches(copying(dtype), shapes(kept), [source.moved(start), target.moved(before)], clips.device),
            *launches(filling, shapes(before), [target], clips.device),
            *launches(filling, shapes(length - before - kept), [target.moved(before + kept)], clips.device),
        ]
        return Plan(result, steps if dtype == F32 else [functools.partial(_check_fills, depth_of(dtype)), *steps], 1)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        dtype, pads = arrays[0].dtype, self.option("enable_padding", settings["enable_padding"])
        copy, fill = backends.direct(copying(dtype)), backends.direct(_filling(self, dtype))

        def call(packed_params: bytes, clip: Array, anchor: Any, shape: Any) -> Array | None:
            anchor, shape = self.option("anchor", anchor), self.option("shape", shape)
            start, end = max(anchor, 0), min(anchor + shape, len(clip))
            if start >= end or not _is_plain(clip):
                return None
            if dtype != F32:
                _check_fills(depth_of(dtype), (), packed_params, 1)
            length, before = (shape, start - anchor) if pads else (end - start, 0)
            if (result := host_result((length, *clip.shape[1:]), dtype)) is not None:
                channels, frame, after = clip.size // len(clip), clip.nbytes // len(clip), before + end - start
                copy(b"", (clip, result), (end - start) * channels, (start * frame, before * frame))
                fill(packed_params, (result,), before * channels)
                fill(packed_params, (result,), (length - after) * channels, (after * frame,))
            return result

        return call


@functools.cache
def _filling(op: SliceOp, dtype: np.dtype[Any]) -> Elementwise:
    fill = op.function(None, **op.traced_numbers(1))
    return kernel_of(fill if dtype == F32 else to_int(fill), (), dtype)


def _check_fills(depth: Depth, bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
    """Check the fill values at launch: they are the one run-time parameter, and only the plan knows their depth."""
    if not all(depth.black <= round(fill) <= depth.white for fill in memoryview(packed_params).cast("f")):
        raise ValueError(f"fill_value must be in {depth.black}..{depth.white}, as {depth.dtype} stores it")


class PreEmphasisOp(ClipOp):
    @functools.cached_property
    def _kernel(self) -> Elementwise:
        return kernel_of(self.function(element(0, FLOAT), element(1, FLOAT), **self.traced_numbers(1)), (F32, F32), F32)

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        result = place(clips.shapes, F32, clips.device, out)
        border = next(p for p in self.parameters if isinstance(p, Choice))
        borders = np.array(border.each(settings[border.name], len(clips.shapes)), str)
        kernel, values, target = self._kernel, StridedView.of(0, clips), StridedView.of(OUT, result)
        first, zero = np.minimum(clips.shapes, 1), (borders == "zero")[:, None]
        # A clip of one frame has the stride 0, and so reflects onto itself.
        outside = values.moved((borders == "reflect").astype(np.int64))
        steps = [
            *launches(kernel, clips.shapes - first, [values.moved(1), values, target.moved(1)], clips.device),
            *launches(kernel, first * ~zero, [values, outside, target], clips.device),
            *launches(copying(F32), first * zero, [values, target], clips.device),
        ]
        return Plan(result, steps, 1)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        run, border = backends.direct(self._kernel), self.option("border_type", settings["border_type"])

        def call(packed_params: bytes, clip: Array) -> Array | None:
            if (result := host_result(clip.shape, F32)) is not None:
                run(packed_params, (clip, clip, result), len(clip) - 1, (F32.itemsize, 0, F32.itemsize))
                if border == "zero":
                    result[:1] = clip[:1]
                else:
                    outside = F32.itemsize * (border == "reflect" and len(clip) > 1)
                    run(packed_params, (clip, clip, result), 1, (0, outside, 0))
            return result

        return call


class DownMixingOp(ClipOp):
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        frames, channels = clips.shapes[:, :1], clips.shapes[:, 1:].prod(axis=1, keepdims=True)
        if (wrong := (channels == 0) & (frames > 0)).any():
            raise ValueError(f"src has no channels in sample {wrong.argmax()}")
        result = place(frames, F32, clips.device, out)
        operands, steps = [StridedView(0, clips.offsets, channels * F32.itemsize), StridedView.of(OUT, result)], []
        for count in np.unique(channels[frames > 0]).tolist():
            steps += launches(_mixing(self, count), frames * (channels == count), operands, clips.device)
        return Plan(result, steps, 1)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        runs = functools.cache(lambda channels: backends.direct(_mixing(self, channels)))

        def call(packed_params: bytes, clip: Array) -> Array | None:
            if (result := host_result(clip.shape[:1], F32) if _is_plain(clip) else None) is not None:
                runs(clip.size // len(clip))(packed_params, (clip, result), len(clip))
            return result

        return call


@functools.cache
def _mixing(op: DownMixingOp, channels: int) -> Elementwise:
    return kernel_of(op.function(element(0, FLOAT), const(float(channels))), (F32,), F32, channels)


class DecibelsOp(ArrayOp):
    """Plans `to_decibels`. Its function also gets each sample's peak, found only if the last parameter is 0."""

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        result = place(clips.shapes, F32, clips.device, out)
        rows = clips.shapes.prod(axis=1, keepdims=True)
        values, target = StridedView.flat(0, clips), StridedView.flat(OUT, result)

        @functools.cache
        def prepared(by_peak: bool) -> list[Launch]:
            if not by_peak:
                return launches(self._kernels[0], rows, [values, target], clips.device)
            summary = SummaryTable(_PEAK, regions.dense(clips, rows[:, 0], 1), clips.device)
            peaks = StridedView(1, summary.table.offsets, 0 * rows)
            return summary.before(launches(self._kernels[1], rows, [values, peaks, target], clips.device))

        def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
            for each in prepared(_needs_peak(packed_params, count)):
                each(bases, packed_params, count)

        return Plan(result, [launch], 1)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        runs = functools.cache(backends.direct)

        def call(packed_params: bytes, values: Array) -> Array | None:
            if (result := host_result(values.shape, F32)) is None:
                return None
            if _needs_peak(packed_params, 1):
                peak = np.empty(1, F32)
                runs(_PEAK)((0, values.nbytes, values.nbytes, values.size, 1), values, peak)
                runs(self._kernels[1])(packed_params, (values, peak, result), values.size, repeated=(False, True))
            else:
                runs(self._kernels[0])(packed_params, (values, result), values.size)
            return result

        return call

    @functools.cached_property
    def _kernels(self) -> list[Elementwise]:
        """The kernel for a given reference, then the one that reads the peak."""
        return [
            kernel_of(self.function(element(0, FLOAT), peak, **self.traced_numbers(1)), (F32,) * inputs, F32)
            for inputs, peak in ((1, const(0.0)), (2, element(1, FLOAT)))
        ]


def _needs_peak(packed_params: bytes, count: int) -> bool:
    return not all(memoryview(packed_params).cast("f")[-count:])
