"""The random numbers of a user's function: each use of the seed is a stream of its own."""

from __future__ import annotations

from collections.abc import Callable

from augprim.calls.own.errors import Mistake
from augprim.calls.own.values import Value, count, tracing
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.leaves import SAMPLE, X, Y
from augprim.compiler.expr.random_numbers import Key


class Seed:
    """What the function gets for its parameter `seed`."""

    def __init__(self, start: Expr, step: Expr) -> None:
        self.key, self.tracing = Key(start, step), tracing.get()


def drawn(distribution: Callable[[Expr], Expr], seed: object, per: str) -> Value:
    state = tracing.get()
    if not isinstance(seed, Seed) or state is None or seed.tracing is not state:
        raise Mistake("random numbers need the op's own seed: give the function a parameter seed=None, and pass it on")
    if per not in ("value", "pixel", "sample"):
        raise Mistake(f'per must be "value", "pixel" or "sample", not {per!r}')
    state.draws += 1
    count(state.channels)
    stream = seed.key.split(SAMPLE).split(state.draws)
    if per == "sample":
        return Value([distribution(stream.bits(0))])
    row = stream.split(Y)
    return Value([distribution(row.bits(X, channel)) for channel in range(state.channels if per == "value" else 1)])
