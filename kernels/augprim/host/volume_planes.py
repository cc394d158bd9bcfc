"""Generated code that turns pieces whose views are boxes into a piece for each plane, for any back end.

    records = volume_planes.splitter()(records)

Both are bytes of `work.piece_record(1)`. The target's `depth` counts the planes, and a negative `slice_pitch` walks
them backwards. A plane's `top` counts the rows of the planes before it too, and its target's `front` is its number.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, piece_record
from augprim.host.launch.tile_function import Record, store_record
from augprim.host.llvm import python_calls
from augprim.host.llvm.ir import Variable
from augprim.host.llvm.python_calls import Builtin

_RECORD, _VIEWS = piece_record(1).itemsize, (PIECE_HEAD, PIECE_HEAD + VIEW.itemsize)


@functools.cache
def splitter() -> Callable[[bytes], bytes]:
    return python_calls.load("plane_splitter", _emit)


def _emit(f: Builtin) -> None:
    boxes, size, total, zero = f.content(f.argument(0)), f.size(f.argument(0)), Variable(f.const(0)), f.const(0)
    f.require(size > 0)
    with f.loop(0, size, _RECORD) as at:
        total.set(total.get() + Record(boxes + at + _VIEWS[1], VIEW)["depth"] * _RECORD)
    planes = f.allocate(total.get())
    following = Variable(planes)
    with f.loop(0, size, _RECORD) as at:
        views = [Record(boxes + at + view, VIEW) for view in _VIEWS]
        rows = [view["slice_pitch"].binary("sdiv", view["pitch"]) for view in views]
        with f.when(views[1]["depth"] > 0), f.loop(0, views[1]["depth"]) as z:
            f.copy(following.get(), boxes + at, _RECORD)
            for start, view, step, front in zip(_VIEWS, views, rows, (zero, z), strict=True):
                moved = {"offset": view["offset"] + z * view["slice_pitch"], "top": view["top"] + z * step}
                store_record(
                    following.get() + start, VIEW, moved | {"front": front, "depth": zero, "slice_pitch": zero}
                )
            following.set(following.get() + _RECORD)
    f.give(f.new_bytes(planes, total.get()))
