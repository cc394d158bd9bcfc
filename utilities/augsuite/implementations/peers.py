"""What the adapters of other libraries share: a table of ops, and a table of where the library's maths differs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from augsuite.cases import Params
from augsuite.implementations import Bound, Request
from augsuite.references import Array

U8 = ("uint8",)
BOTH_DEPTHS = ("uint8", "float32")


class Op(NamedTuple):
    function: Callable[..., Any]  # its form is the adapter's own business
    dtypes: Sequence[str] = BOTH_DEPTHS
    changes: Sequence[str] = ()  # of "layout" and "dtype", those that the output need not share with the input
    takes_roi: bool = True


@dataclass(frozen=True)
class Difference:
    """The same work by other maths: good as a baseline, but neither a pass nor a fault when under test."""

    op: str
    why: str
    when: Params = field(default_factory=dict)  # values of parameters, or of the input's "dtype" or "channels"


@dataclass(frozen=True)
class Peer:
    name: str
    ops: Mapping[str, Op]
    differences: Sequence[Difference]
    adapt: Callable[[Callable[..., Any], Request], Bound]

    def has(self, op: str) -> bool:
        return op in self.ops

    def bind(self, request: Request) -> Bound:
        source, op = request.sources[0], self.ops[request.op]
        for name, word in (("layout", "layout"), ("dtype", "depth")):
            if getattr(source, name) != getattr(request.out, name) and name not in (*request.implied, *op.changes):
                raise NotImplementedError(f"{self.name} cannot change the {word} within this op")
        if source.dtype.name not in op.dtypes:
            raise NotImplementedError(f"{self.name} does this in {' and '.join(op.dtypes)} only")
        first = request.params[0]
        if "roi" in first and not op.takes_roi:
            raise NotImplementedError(f"{self.name} does this to whole pictures only")
        if first.get("rpp_compat") and first.get("interpolation", "bilinear") == "bilinear":
            raise NotImplementedError(f"{self.name} cannot imitate RPP's faults")
        if request.op == "image_hq_resize" and (others := first.keys() - {"size", "interpolation"}):
            raise NotImplementedError(f"{self.name} has nothing that does the work of {', '.join(sorted(others))}")
        params = [{name: value for name, value in own.items() if name != "rpp_compat"} for own in request.params]
        bound = self.adapt(op.function, Request(request.op, request.sources, params, request.out))
        facts = {**first, "dtype": source.dtype.name, "channels": 1 if source.layout == "PLN1" else 3}
        reasons = (d.why for d in self.differences if d.op == request.op and d.when.items() <= facts.items())
        return Bound(bound.ways, bound.collect, "; ".join(reasons))


def split_roi(params: Params) -> tuple[slice, slice, dict[str, Any]]:
    """The rows and columns to work on, and the other parameters."""
    rest = dict(params)
    if "roi" not in rest:
        return slice(None), slice(None), rest
    x, y, width, height = rest.pop("roi")
    return slice(y, y + height), slice(x, x + width), rest


def choose(table: Mapping[str, Any], key: str, library: str) -> Any:
    if key not in table:
        raise NotImplementedError(f"{library} has nothing that does the work of {key!r}")
    return table[key]


def overlap(start: int, length: int, side: int) -> tuple[slice, int, int]:
    """The part of an axis that a window covers, and how far the window sticks out before and after it."""
    first = max(start, 0)
    end = max(min(start + length, side), first)
    return slice(first, end), first - start, start + length - end


def rotation(angle: float) -> tuple[float, ...]:
    """The parameter of warp_affine that rotates."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return cos, -sin, 0, sin, cos, 0


def source_positions(matrix: Sequence[float], shape: Sequence[int]) -> Array:
    """A warp's 6 or 9 numbers, which act about the middle pixel, as rows that act about the first."""
    to_middle = np.array([[1, 0, shape[1] // 2], [0, 1, shape[0] // 2], [0, 0, 1]])
    square = np.reshape([*matrix, 0, 0, 1][:9], (3, 3))
    return np.asarray(to_middle @ square @ np.linalg.inv(to_middle))[: len(matrix) // 3]


def tame_tables(x: Array, y: Array, shape: Sequence[int], interpolation: str) -> list[Array]:
    """remap's tables, with a position just outside the picture for each that libraries leave undefined, such as NaN."""
    margin = 0 if interpolation == "nearest" else 3  # our nearest sampling reads the edge for all beyond it
    sides = zip((x, y), shape[1::-1], strict=True)
    return [np.nan_to_num(table.clip(-margin, side - 1 + margin), nan=-3) for table, side in sides]
