"""The ops that work along a clip's time axis with a kernel of their own kind."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from augprim import backends
from augprim.batches.placement import Placement
from augprim.calls import regions
from augprim.calls.op import Plan
from augprim.calls.ops.arrays import ArrayOp, place
from augprim.calls.ops.image_rectangles import copier
from augprim.calls.parameters import INT_MAX
from augprim.compiler.kernel.work import AXIS, Work
from augprim.compiler.kinds.silence import Silence
from augprim.compiler.kinds.sinc_resampling import Sinc


class SignalOp(ArrayOp):
    """Its function sees the clips' lengths and the planned parameters as arrays, with an entry for each clip."""

    def evaluated(self, clips: Placement, settings: dict[str, Any]) -> Any:
        if (longest := clips.shapes[:, 0].max(initial=0)) > INT_MAX:
            raise ValueError(f"src has a clip of {longest} frames, but {self.name} takes at most {INT_MAX}")
        planned = {name: table[:, 0] for name, table in self.planned(settings, len(clips.offsets)).items()}
        return self.function(clips.shapes[:, 0], **planned)


class ResamplingOp(SignalOp):
    """Its function gives the new lengths, the step between outputs, and the lobes."""

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        shapes, channels = clips.shapes.copy(), clips.shapes[:, 1:].prod(axis=1)
        shapes[:, 0], steps, lobes = self.evaluated(clips, settings)
        result = place(shapes, clips.dtype, clips.device, out)
        source, target = (regions.dense(each, channels, each.shapes[:, 0]) for each in (clips, result))
        axes = np.zeros((len(shapes), 2), AXIS)
        axes["step"][:, 1] = steps
        work = Work(np.arange(len(shapes)), target, (source,), axes)

        filled, launches = result.sizes > 0, []
        for each in np.unique(lobes[filtered := filled & (steps != 1)]).tolist():
            launches.append(backends.prepare(Sinc(each), work.pick(filtered & (lobes == each)), clips.device))
        if (copied := filled & ~filtered).any():
            copy = copier(Sinc.output, Sinc.output)
            whole = Work(work.sample, target, (source,)).pick(copied)
            launches.append(backends.prepare(copy.kernel, copy.work(whole), clips.device))
        return Plan(result, launches, 1)


class SilenceOp(SignalOp):
    """Its function gives the windows' lengths. Its run-time parameters are those of a `Silence`."""

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        count = len(clips.offsets)
        axes = np.zeros((count, 2), AXIS)
        axes["taps"][:, 0] = self.evaluated(clips, settings)
        result = place(np.full((count, 1), 2), Silence.output.dtype, clips.device, out)
        source, target = (regions.dense(each, each.shapes[:, 0], 1) for each in (clips, result))
        work = Work(np.arange(count), target, (source,), axes)
        return Plan(result, [backends.prepare(Silence(), work, clips.device)] if count else [], 1)


def resampling_op(function: Callable[..., Any]) -> Callable[..., Any]:
    return ResamplingOp(function, ranks=(1, 2)).public()


def silence_op(function: Callable[..., Any]) -> Callable[..., Any]:
    return SilenceOp(function, ranks=(1,)).public()
