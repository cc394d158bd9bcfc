"""The kind of kernel that makes each voxel from voxels at computed positions."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from augprim.batches.formats import Format
from augprim.compiler import interpreter
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece
from augprim.compiler.kernel.work import VIEW, Work

_PLANES_AT_ONCE = 8  # in the interpreter, which holds an array for each node


@dataclass(frozen=True, eq=False)
class VolumeGather:
    """Computes `values` at each voxel of the target, once for each of its planes of channels.

    Input 0 has the output's format. Both are taken as numbers of the type `word`, so a voxel has a value for each
    packed channel, or two if it is moved as halves. A `leaves.voxel` of input 0 reads that word, in the same plane.
    An integer word keeps the low bits of its value. Further inputs are planar F32, and no position depends on input 0.

    The views are boxes, and one plane of an input spans less than 2 GiB. A piece's form has the fields of each view,
    whose offset counts from the piece's.
    """

    schedule: ClassVar[str] = "volume_gather"

    inputs: tuple[Format, ...]
    word: np.dtype[Any]
    values: tuple[Expr, ...]

    @property
    def output(self) -> Format:
        return self.inputs[0]

    @functools.cached_property
    def text(self) -> str:
        return f"volume gather {', '.join(map(repr, self.inputs))} as {self.word}\n{graph.listing(self.values)}"

    @functools.cached_property
    def late(self) -> frozenset[Expr]:
        """The reads of input 0, and all that is computed from them. The rest is the same in every plane."""
        found: set[Expr] = set()
        for expr in graph.ordered(self.values):
            if (expr.op == "voxel" and expr.value.source == 0) or not found.isdisjoint(expr.args):
                found.add(expr)
        return frozenset(found)

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        table = columns.table([(sample, *at, *itertools.chain.from_iterable(form)) for sample, at, form in pieces])
        end = 2 + len(self.inputs)
        views = table.T[end:].reshape(end - 1, -1, len(table)).swapaxes(1, 2).copy().view(VIEW)[..., 0]
        views["offset"] += table[:, 1:end].T
        return Work(table[:, 0], views[-1], tuple(views[:-1]))


def interpret(kernel: VolumeGather, work: Work, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    views = [view[piece] for view in work.views]
    source, target = (_words_of(bases[n], views[n], kernel.output, kernel.word) for n in (0, -1))
    others = {n: _words_of(bases[n], views[n], f, f.dtype) for n, f in enumerate(kernel.inputs) if n}

    def leaf(plane: int, indices: dict[str, Any], expr: Expr, *corner: Any) -> Any:
        match expr.op:
            case "parameter":
                return interpreter.parameter_value(expr, packed_params)
            case "field":
                return views[expr.value.view][expr.value.name]
            case "voxel":
                where = expr.value
                box = others[where.source][where.channel, ..., 0] if where.source else source[plane, ..., where.channel]
                moved = zip(corner[::-1], (where.dz, where.dy, where.dx), box.shape, strict=True)
                return box[tuple(np.minimum(start + step, side - 1) for start, step, side in moved)]
        return indices[expr.op]

    for plane, result in enumerate(target):
        for front in range(0, len(result), _PLANES_AT_ONCE):
            part = result[front : front + _PLANES_AT_ONCE]
            z, y, x = np.indices(part.shape[:3], sparse=True)
            indices = {"x": x, "y": y, "z": z + front, "sample": work.sample[piece]}
            for n, value in enumerate(interpreter.evaluate(kernel.values, functools.partial(leaf, plane, indices))):
                with np.errstate(over="ignore"):
                    part[..., n] = value.astype(kernel.word)


def _words_of(base: int, view: Any, format_: Format, word: np.dtype[Any]) -> Any:
    """Wrap the view's own memory in a (planes, depth, height, width, words) array."""
    first = np.asarray((ctypes.c_uint8 * word.itemsize).from_address(base + int(view["offset"]))).view(word)
    shape = (format_.planes, view["depth"], view["height"], view["width"], format_.pixel_bytes // word.itemsize)
    strides = (view["plane"], view["slice_pitch"], view["pitch"], format_.pixel_bytes, word.itemsize)
    return np.lib.stride_tricks.as_strided(first, shape, strides)
