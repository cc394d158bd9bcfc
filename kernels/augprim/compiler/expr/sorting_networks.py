"""Sorting networks on traced values. A comparison whose result is not used never reaches the kernel."""

from __future__ import annotations

from collections.abc import Sequence

from augprim.compiler.expr.expression import Expr, maximum, minimum


def merged(runs: Sequence[Sequence[Expr]]) -> list[Expr]:
    """Merge ascending runs into one."""
    if len(runs) == 1:
        return list(runs[0])
    # Cut between pairs, which overlapping windows then have in common.
    half = (len(runs) + 2) // 4 * 2 if len(runs) > 2 else 1
    return _merge(merged(runs[:half]), merged(runs[half:]))


def ascending(values: Sequence[Expr]) -> list[Expr]:
    return merged([[value] for value in values])


def sliding(runs: Sequence[Sequence[Expr]], size: int, rank: int) -> list[Expr]:
    """Pick the value of that `rank` from every `size` consecutive ascending runs.

    What neighbouring windows have in common is merged once, and cut down to the values that may still have the rank.
    """

    def narrowed(windows: range, known: list[Expr], taken: range, rank: int) -> list[Expr]:
        common = range(windows[-1], windows[0] + size)
        fresh = [runs[n] for n in common if n not in taken]
        known = _merge(known, merged(fresh)) if fresh else known
        below = max(rank - (size - len(common)) * len(runs[0]), 0)
        known = known[below : rank + 1]
        if len(windows) == 1:
            return known
        halves = windows[: len(windows) // 2], windows[len(windows) // 2 :]
        return [value for half in halves for value in narrowed(half, known, common, rank - below)]

    return narrowed(range(len(runs) - size + 1), [], range(0), rank)


def _merge(a: list[Expr], b: list[Expr]) -> list[Expr]:
    """Batcher's odd-even merge, for runs of any length."""
    if not a or not b:
        return a or b
    if len(a) == len(b) == 1:
        return [minimum(*a, *b), maximum(*a, *b)]
    (first, *evens), odds = _merge(a[::2], b[::2]), _merge(a[1::2], b[1::2])
    pairs = [extreme(odd, even) for odd, even in zip(odds, evens, strict=False) for extreme in (minimum, maximum)]
    return [first, *pairs, *odds[len(evens) :], *evens[len(odds) :]]
