"""Translates the primitives of the expression language into vector instructions."""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr, lies_within
from augprim.compiler.expr.primitives import BOOL, FLOAT, PRIMITIVES
from augprim.host.llvm.ir import Function, Value
from augprim.host.llvm.simd import Simd

Leaf: TypeAlias = Callable[[Expr], Value]  # emits the code for a node that is no primitive, such as a load

_INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "quotient": operator.truediv,
    "idiv": operator.floordiv,
    "neg": operator.neg,
    "abs": lambda a: a.intrinsic("fabs"),
    # Lanes of one byte hold levels, which are unsigned.
    "min": lambda a, b: a.intrinsic("umin", b) if a.element == "i8" else a.min(b),
    "max": lambda a, b: a.intrinsic("umax", b) if a.element == "i8" else a.max(b),
    "umin": lambda a, b: a.intrinsic("umin", b),
    "saturate": lambda a: a.clamp(0, 1),
    "sqrt": lambda a: a.intrinsic("sqrt"),
    "floor": lambda a: a.intrinsic("floor"),
    "rint": lambda a: a.intrinsic("roundeven"),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "lt": operator.lt,
    "le": operator.le,
    "eq": Value.equals,
    "select": Value.select,
    "shortcut": lambda _, value, known: value,
    "unless_nan": lambda quick, careful: quick.equals(quick).select(quick, careful),
    "to_float": lambda a: a.to("float"),
    "truncate": lambda a: a.to("i32").frozen(),
    "to_bits": lambda a: a.view("i32"),
    "from_bits": lambda a: a.view("float"),
}


class Scope:
    """Holds the values of the expressions that are computed at one depth of a loop nest. Inner scopes reuse them."""

    def __init__(self, function: Function, simd: Simd, known: dict[Expr, Value], integer: str = "i32") -> None:
        self._function, self._simd, self._known, self._integer = function, simd, known, integer
        self.lanes = simd.bytes * 8 // int(integer[1:])

    def inner(self, integer: str = "i32") -> Scope:
        """Open a scope within this one. With a narrower `integer`, from `narrowest`, a register holds more lanes."""
        return Scope(self._function, self._simd, dict(self._known) if integer == "i32" else {}, integer)

    def __getitem__(self, expr: Expr) -> Value:
        return self._known[expr]

    def __contains__(self, expr: Expr) -> bool:
        return expr in self._known

    def define(self, leaf: Expr, value: Value) -> None:
        self._known[leaf] = value if value.lanes else value.splat(self.lanes)

    def hoist(self, roots: Iterable[Expr]) -> None:
        """Compute now every part of `roots` that depends only on values known in this scope."""
        for expr in graph.ordered(roots):
            ready = expr.op == "const" or (expr.op in PRIMITIVES and all(arg in self._known for arg in expr.args))
            if ready and expr not in self._known:
                self._known[expr] = self._emit(expr)

    def render(self, roots: Iterable[Expr], leaf: Leaf) -> list[Value]:
        """Return the values of `roots`. The arguments of a known value or of a leaf are not computed."""
        roots = list(roots)
        for expr in graph.ordered(roots, lambda expr: expr in self._known or expr.op not in PRIMITIVES):
            if expr not in self._known:
                self._known[expr] = self._emit(expr) if expr.op == "const" or expr.op in PRIMITIVES else leaf(expr)
        return [self._known[root] for root in roots]

    def _emit(self, expr: Expr) -> Value:
        if expr.op == "const":
            element = {FLOAT: "float", BOOL: "i1"}.get(expr.type, self._integer)
            return self._function.const(expr.value, element, self.lanes)
        if expr.op == "saturate" and expr.args[0].bounds[1] <= 1:
            return self._known[expr.args[0]].max(0)
        if expr.op in ("min", "max") and self._integer == "i16" and expr.bounds[1] >= 2**15:  # values of U16
            return self._known[expr.args[0]].intrinsic(f"u{expr.op}", self._known[expr.args[1]])
        simd = self._simd
        own: dict[str, Callable[..., Value]] = {
            "fma": simd.fma,
            "to_int": simd.round,
            "round_half": lambda a: simd.from_half(simd.to_half(a)),
        }
        return (own.get(expr.op) or _INSTRUCTIONS[expr.op])(*(self._known[arg] for arg in expr.args))


def element_of(expr: Expr) -> str:
    """Return the LLVM type that the expression's lanes have in memory."""
    return "float" if expr.type == FLOAT else "i32"


def to_memory(value: Value) -> Value:
    """Widen a condition to 32 bits a lane, like every other value."""
    return value.to("i32") if value.element == "i1" else value


def from_memory(expr: Expr, address: Value, lanes: int) -> Value:
    value = address.load(element_of(expr), lanes)
    return value < 0 if expr.type == BOOL else value


def render_interleaved(roots: Sequence[Expr], registers: Sequence[tuple[Scope, Leaf]]) -> list[Value]:
    """Compute `roots` for several registers with their instructions interleaved, and list them register by register.

    A CPU overlaps only the dependency chains that it sees at once, and one long chain fills its reorder window.
    """
    chains = [graph.ordered([root], registers[0][0].__contains__) for root in roots]
    users = collections.Counter(itertools.chain(*chains))
    own = itertools.zip_longest(*([expr for expr in chain if users[expr] == 1] for chain in chains))
    for expr in (*(expr for expr in users if users[expr] > 1), *itertools.chain(*own)):
        if expr is not None:
            for scope, leaf in registers:
                scope.render([expr], leaf)
    return [scope[root] for scope, _ in registers for root in roots]


def narrowest(roots: Iterable[Expr]) -> str:
    """Return the narrowest integer type in which a stencil's expressions are exact."""
    nodes = graph.ordered(roots)
    moves = ("tap", "neighbour", "min", "max")
    if any(expr.type == FLOAT or expr.op not in (*moves, "const", "add", "sub", "mul", "idiv") for expr in nodes):
        return "i32"
    if all(expr.op in moves and lies_within(expr, 0, 255) for expr in nodes):
        return "i8"
    if all(expr.op in moves and expr.bounds == (0, 2**16 - 1) for expr in nodes):
        return "i16"
    return "i16" if all(lies_within(expr, -(2**15), 2**15 - 1) for expr in nodes) else "i32"
