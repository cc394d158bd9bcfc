"""Traverses, searches, rewrites and prints graphs of expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from augprim.compiler.expr.expression import Expr, node
from augprim.compiler.expr.primitives import PRIMITIVES

_UNIFORM_LEAVES = ("const", "parameter", "field", "sample")


def ordered(roots: Iterable[Expr], stop: Callable[[Expr], bool] | None = None) -> list[Expr]:
    """List every node under `roots` once, each after its arguments. The walk does not go below where `stop` holds."""
    seen: dict[Expr, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        expr, expanded = stack.pop()
        if expanded:
            seen[expr] = None
        elif expr not in seen:
            stack.append((expr, True))
            if stop is None or not stop(expr):
                stack.extend((arg, False) for arg in reversed(expr.args))
    return list(seen)


def find(roots: Iterable[Expr], *ops: str) -> list[Expr]:
    return [expr for expr in ordered(roots) if expr.op in ops]


def dependents(roots: Iterable[Expr], *ops: str) -> list[Expr]:
    """List the nodes of these `ops`, and all that is computed from them, in order."""
    found: dict[Expr, None] = {}
    for expr in ordered(roots):
        if expr.op in ops or any(arg in found for arg in expr.args):
            found[expr] = None
    return list(found)


def uniform(roots: Iterable[Expr]) -> list[Expr]:
    """List the nodes that are the same all over a piece, in order. A schedule computes them ahead of its loops."""
    found: dict[Expr, None] = {}
    for expr in ordered(roots):
        if expr.op in _UNIFORM_LEAVES or (expr.op in PRIMITIVES and all(arg in found for arg in expr.args)):
            found[expr] = None
    return list(found)


def substitute(
    roots: Iterable[Expr], replace: Callable[[Expr], Expr], given: Mapping[Expr, Expr] | None = None
) -> list[Expr]:
    """Rebuild `roots` with `replace` applied to each leaf, and the nodes in `given` exchanged. Types must stay."""
    roots, new = list(roots), dict(given or {})
    for expr in ordered(roots, new.__contains__):
        if expr not in new:
            args = tuple(new[arg] for arg in expr.args)
            if expr.op in PRIMITIVES:
                new[expr] = node(expr.op, expr.type, args)
            else:
                new[expr] = replace(node(expr.op, expr.type, args, expr.value, expr.bounds) if args else expr)
    return [new[root] for root in roots]


def replaced(roots: Iterable[Expr], given: Mapping[Expr, Expr]) -> list[Expr]:
    return substitute(roots, lambda leaf: leaf, given)


def parameter_slots(roots: Iterable[Expr]) -> int:
    """Count the parameter slots up to the last that `roots` read."""
    return max((leaf.value + 1 for leaf in find(roots, "parameter")), default=0)


def listing(roots: Iterable[Expr]) -> str:
    """Write the expressions as text, a node to a line. The text holds all that a renderer may look at."""
    roots = list(roots)
    names = {expr: f"%{index}" for index, expr in enumerate(ordered(roots))}
    lines = []
    for expr, name in names.items():
        parts = [names[arg] for arg in expr.args]
        if expr.op not in PRIMITIVES:
            parts += [] if expr.value is None else [repr(expr.value)]
            parts += [] if expr.op == "const" else [f"in {expr.bounds}"]
        lines.append(f"  {name} = {expr.op} {expr.type} {' '.join(parts)}")
    return "\n".join([*lines, f"  give {' '.join(names[root] for root in roots)}"])
