"""Launches that hand their results on through a buffer of the call's own."""

from __future__ import annotations

from collections.abc import Sequence

from augprim.batches import ragged_batch
from augprim.batches.placement import Placement
from augprim.compiler.kernel.work import Launch


def relay(pairs: Sequence[tuple[Launch, Launch]], between: Placement) -> Launch:
    """The first of each pair writes `between`, and the second reads it. The pairs take turns with one buffer."""

    def launch(bases: tuple[int, ...], words: bytes, count: int) -> None:
        buffer = ragged_batch.allocate(between)
        for first, second in pairs:
            first((bases[0], buffer._base), words, count)
            second((buffer._base, bases[1]), words, count)

    return launch
