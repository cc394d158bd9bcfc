"""What the adapters of other libraries share: a table of ops, and a table of where the library's maths differs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from augsuite.cases import Params
from augsuite.implementations import Bound, Request


class Op(NamedTuple):
    function: Callable[..., Any]  # its form is the adapter's own business
    dtypes: Sequence[str] = ("uint8", "float32")


@dataclass(frozen=True)
class Difference:
    """The same work by other maths: good as a baseline, but neither a pass nor a fault when under test."""

    op: str
    why: str
    when: Params = field(default_factory=dict)  # values of parameters, or of "dtype"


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
        if source.layout != request.out.layout or (
            source.dtype != request.out.dtype and "dtype" not in request.implied
        ):
            raise NotImplementedError(f"{self.name} changes neither layout nor depth within an op")
        if source.dtype.name not in op.dtypes:
            raise NotImplementedError(f"{self.name} does this in {' and '.join(op.dtypes)} only")
        facts = {**request.params[0], "dtype": source.dtype.name}
        if facts.get("rpp_compat") and facts.get("interpolation") == "bilinear":
            raise NotImplementedError(f"{self.name} cannot imitate RPP's bilinear sampling")
        if request.op == "image_hq_resize" and (others := facts.keys() - {"size", "interpolation", "dtype"}):
            raise NotImplementedError(f"{self.name} has nothing that does the work of {', '.join(sorted(others))}")
        params = [{name: value for name, value in own.items() if name != "rpp_compat"} for own in request.params]
        bound = self.adapt(op.function, Request(request.op, request.sources, params, request.out))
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
