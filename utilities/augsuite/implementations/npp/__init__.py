"""NVIDIA's NPP, through ctypes. Results, tables and scratch space are made beforehand.

An op takes the pictures of one sample, the result last, and returns tasks that may run at once. There are three ways
to run a batch's: in turn on CuPy's current stream, dealt out to a few streams, and through NPP's batch calls.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import cupy

from augsuite.implementations.contract import PreparedCall, Request
from augsuite.implementations.npp import geometry_and_filters, library, pixel_ops
from augsuite.implementations.npp.library import Launch, Member, Picture, Step, Task
from augsuite.implementations.peers import Peer, no_empty_samples, no_nan, pictures, unit_floats
from augsuite.timing.rounds import Call

_OPS = {f"image_{name}": op for name, op in (pixel_ops.OPS | geometry_and_filters.OPS).items()}
_DIFFERENCES = (*pixel_ops.DIFFERENCES, *geometry_and_filters.DIFFERENCES)
_LIMITS = (
    no_empty_samples(),
    no_nan("tensor_max", "tensor_min"),
    # These are twists: a zero weight does not drop NaN, and a clamp is left out where such floats cannot need it.
    unit_floats(
        "brightness", "channel_dropout", "color_cast", "color_jitter", "color_temperature", "contrast", "exposure"
    ),
)
_STREAMS = 4  # one picture is too little to fill a large GPU


def load(backend: str, threads: int) -> Peer:
    library.libraries()
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(_STREAMS)]
    return Peer("npp", _OPS, _DIFFERENCES, functools.partial(_adapt, streams=streams), _LIMITS)


def _adapt(function: Callable[..., list[Task]], request: Request, streams: Sequence[Any]) -> PreparedCall:
    tasks = [task for arrays, params in pictures(request) for task in function(*map(Picture, arrays), **params)]

    def collect(_: object) -> object:
        for step in itertools.chain.from_iterable(tasks):
            if step.finish:
                step.finish()
        return request.out

    context = library.current_context()
    ways: list[Call] = [functools.partial(_run, _launches(tasks), context)]
    if len(tasks) > 1:
        ways.append(_on_streams(tasks, streams))
        if any(step.member for task in tasks for step in task):
            ways.append(functools.partial(_run, _batched(tasks), context))
    return PreparedCall(ways, collect)


def _launches(tasks: Sequence[Sequence[Step]]) -> list[Launch]:
    return [launch for task in tasks for step in task for launch in step.launches]


def _run(launches: Sequence[Launch], context: Any) -> None:
    for launch in launches:
        launch(context)


def _on_streams(tasks: Sequence[Task], streams: Sequence[Any]) -> Call:
    """They start after the current stream's earlier work, and its later work waits for them."""
    current, event = cupy.cuda.get_current_stream(), cupy.cuda.Event(disable_timing=True)
    contexts = itertools.cycle(map(library.context, streams))
    dealt = [(_launches([task]), context) for task, context in zip(tasks, contexts, strict=False)]

    def run() -> None:
        event.record(current)
        for stream in streams:
            stream.wait_event(event)
        for launches, context in dealt:
            _run(launches, context)
        for stream in streams:
            event.record(stream)
            current.wait_event(event)

    return run


def _batched(tasks: Sequence[Task]) -> list[Launch]:
    """All first steps, then all second ones, and so on. NPP's batches must have at least two members."""
    launches: list[Launch] = []
    for stage in itertools.zip_longest(*tasks):
        groups: dict[Hashable, list[Step]] = {}
        for step in filter(None, stage):
            groups.setdefault(step.member and step.member.key, []).append(step)
        for steps in groups.values():
            members: list[Member] = [step.member for step in steps if step.member]
            launches += members[0].combine([m.item for m in members]) if len(members) > 1 else _launches([steps])
    return launches
