"""Ops on the frames of a clip. All their parameters shape tables or code, so samples that share them share a launch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from augprim import backends
from augprim.batches.formats import F32
from augprim.batches.placement import Ints, Placement
from augprim.calls import regions
from augprim.calls.op import Plan
from augprim.calls.ops.arrays import ArrayOp, place
from augprim.calls.parameters import Number, plain
from augprim.compiler.kernel.work import Kind, Table, Work

Planner: TypeAlias = Callable[..., tuple[Kind, Ints]]
"""From the shapes of some samples and the parameters that they share, to a kernel and the results' 2-D shapes."""


class FramesOp(ArrayOp):
    """The function is a `Planner`. Samples of a launch have the same extents but for the last, which is time."""

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (source,) = sources
        count = len(source.shapes)
        columns = {p.name: _each(p, settings[p.name], count) for p in self.parameters}
        groups: dict[tuple[Any, ...], list[int]] = {}
        for sample, values in enumerate(zip(source.shapes[:, :-1], *columns.values(), strict=True)):
            key = tuple((v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for v in values)
            groups.setdefault(key, []).append(sample)

        shapes, kernels = np.zeros((count, 2), np.int64), []
        for samples in groups.values():
            shared = {name: column[samples[0]] for name, column in columns.items()}
            kernel, shapes[samples] = self.function(source.shapes[samples], **shared)
            kernels.append((kernel, np.array(samples)))
        output, launches = place(shapes, F32, source.device, out), []
        for kernel, members in kernels:
            if len(filled := members[output.sizes[members] > 0]):
                work = Work(filled, _views(output)[filled], (_views(source)[filled],))
                launches.append(backends.prepare(kernel, work, source.device))
        return Plan(output, launches, 1)


def frames_op(rank: int) -> Callable[[Planner], Callable[..., Any]]:
    return lambda function: FramesOp(function, ranks=(rank,)).public()


def _each(parameter: Any, value: Any, count: int) -> list[Any]:
    if not isinstance(parameter, Number):
        return list(parameter.each(value, count))
    if parameter.default is None:  # it stands for 0
        value = plain(parameter.name, value)
        value = [0 if v is None else v for v in value] if isinstance(value, list) else 0 if value is None else value
    return list(parameter.table(value, count)[:, 0].tolist())


def _views(placement: Placement) -> Table:
    return regions.dense(placement, placement.shapes[:, -1], placement.shapes[:, :-1].prod(axis=1))
