"""Sorting networks on traced values. A comparison whose result is not used never reaches the kernel."""

from __future__ import annotations

from collections.abc import Sequence

from augprim.compiler.expr import Expr, maximum, minimum


def merged(runs: Sequence[Sequence[Expr]]) -> list[Expr]:
    """Ascending runs as one."""
    if len(runs) == 1:
        return list(runs[0])
    return _merge(merged(runs[: len(runs) // 2]), merged(runs[len(runs) // 2 :]))


def ascending(values: Sequence[Expr]) -> list[Expr]:
    return merged([[value] for value in values])


def _merge(a: list[Expr], b: list[Expr]) -> list[Expr]:
    """Batcher's odd-even merge, for runs of any length."""
    if not a or not b:
        return a or b
    if len(a) == len(b) == 1:
        return [minimum(*a, *b), maximum(*a, *b)]
    (first, *evens), odds = _merge(a[::2], b[::2]), _merge(a[1::2], b[1::2])
    pairs = [extreme(odd, even) for odd, even in zip(odds, evens, strict=False) for extreme in (minimum, maximum)]
    return [first, *pairs, *odds[len(evens) :], *evens[len(odds) :]]
