"""Makes guesses of a constant gain and offset, by fitting a line to the outputs."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from augsuite.domains.layouts_and_depths import PictureValues
from augsuite.engine.check.failed_batch import FailedBatch
from augsuite.engine.check.guesses import Guess
from augsuite.references import Array

_NAMED_GAINS = {"255": 255, "1/255": 1 / 255, "255/256": 255 / 256, "256/255": 256 / 255}
_DIGITS = (1, 2, 3, 4, 6)
_FEWEST_LEVELS = 8  # a line can be laid through fewer by luck


def gains_and_offsets(batch: FailedBatch, exact: Array, got: Array) -> Iterator[list[Guess]]:
    """Fit a line to the plain values of a part. Yield the simplest first, in lists of equally simple ones."""
    ends = batch.plain(batch.stored(np.array([-np.inf, np.inf]), batch.expectation.choices[0]).astype(batch.dtype))
    is_free = np.isfinite(exact) & np.isfinite(got) & ~np.isin(got, ends) & (exact > ends[0]) & (exact < ends[1])
    x, y = exact[is_free].astype(np.float64), got[is_free]
    if min(np.unique(x).size, np.unique(y).size) < _FEWEST_LEVELS:
        return
    unit = " levels" if isinstance(batch.domain.values, PictureValues) and not batch.case.storage.raw else ""
    is_float = batch.dtype.kind == "f"

    def line(gain: float, offset: float, named: str = "") -> list[Guess]:
        parts = [f"a gain of {named or f'{gain:.10g}'}"] * (gain != 1) + [f"an offset of {offset:+.10g}{unit}"] * bool(
            offset
        )
        before = Guess(" and ".join(parts), plain=lambda plain: gain * plain + offset, gain=gain)

        def saturated_first(plain: Array) -> Array:
            return np.asarray(gain * plain.clip(*ends) + offset)

        # Floats need not saturate again.
        after = dataclasses.replace(before, plain=saturated_first, store=batch.numbers if is_float else None)
        return [before, after] if parts else []

    def rounded(value: float, digits: int, about: float = 0) -> float:
        return about + float(f"{value - about:.{digits}g}")

    def rounded_gain(value: float, digits: int) -> float:
        return rounded(value, digits, 1 if abs(value - 1) < 0.5 else 0)

    gain, offset, (slope, intercept) = float(x @ y / (x @ x)), float((y - x).mean()), np.polyfit(x, y, 1)
    yield from (line(value, 0, name) for name, value in _NAMED_GAINS.items() if abs(gain / value - 1) < 5e-4)
    yield from (line(1, rounded(offset, digits)) + line(rounded_gain(gain, digits), 0) for digits in _DIGITS)
    yield from (line(rounded_gain(slope, digits), rounded(intercept, digits)) for digits in _DIGITS)
