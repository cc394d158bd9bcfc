"""Reductions. NPP gives a value for each channel; the one for all three is worked out from those, and not timed."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from augsuite.implementations.npp.library import Launch, launch, pointer, scratch
from augsuite.implementations.npp.steps import Picture, Step, Task
from augsuite.implementations.peers import POOLED, Op, with_total


def _room(name: str, kind: str, part: Picture) -> Any:
    return scratch(f"{name}GetBufferHostSize_{kind}", part.size, size=ctypes.c_size_t())


def _tasks(launches: list[Launch], results: Any, dst: Picture, pool: Callable[[list[Any]], float]) -> list[Task]:
    def finish() -> None:
        dst.array.set(np.array(with_total(results.tolist(), pool)).astype(dst.array.dtype))

    return [[Step(launches, finish=finish)]]


def _reduce(name: str, src: Picture, dst: Picture) -> list[Task]:
    results = cupy.empty(src.shape[2], src.array.dtype if name in ("Min", "Max") else np.float64)
    launches = [
        launch(f"{name}_{part.kind}", *part.rows, part.size, _room(name, part.kind, part), pointer(results[index:]))
        for index, part in enumerate([src] if src.packed else src.planes())
    ]
    return _tasks(launches, results, dst, POOLED[f"tensor_{name.lower()}"])


def _tensor_stddev(src: Picture, dst: Picture, mean: object = None) -> list[Task]:
    if mean is not None:
        raise NotImplementedError("npp takes no given mean")
    results, launches = cupy.empty((src.shape[2], 2), np.float64), []
    for channel, plane in enumerate(src.planes()):
        part, kind, chosen = (src, f"{src.depth}_C3CR", [channel + 1]) if src.packed else (plane, plane.kind, [])
        moments = pointer(results[channel]), pointer(results[channel, 1:])
        room = _room("MeanStdDev", kind, part)
        launches.append(launch(f"Mean_StdDev_{kind}", *part.rows, part.size, *chosen, room, *moments))
    return _tasks(launches, results, dst, POOLED["tensor_stddev"])


OPS = {
    **{f"tensor_{name.lower()}": Op(functools.partial(_reduce, name)) for name in ("Max", "Mean", "Min", "Sum")},
    "tensor_stddev": Op(_tensor_stddev),
}
