"""Bounds on what a call may ask for, so that a slip in a size is an error and does not fill the memory."""

from __future__ import annotations

import os

import numpy as np

from augprim.batches.placement import Ints

RESULT_VARIABLE, MOST_RESULT_BYTES = "AUGPRIM_MAX_RESULT_BYTES", 64 << 30
_COUNT_VARIABLE, _MOST_SAMPLES = "AUGPRIM_MAX_SAMPLES", 2**24  # each takes a few hundred bytes of a plan
# Then a count of taps, and a position with a window's margin, fit in 31 bits with room to spare.
LONGEST_STAGED_SIDE = 2**24


class LimitError(ValueError):
    pass


def setting(variable: str, default: int) -> int:
    """Read a limit from an environment variable."""
    text = os.environ.get(variable, "").strip()
    if not text:
        return default
    if not text.isdecimal() or int(text) == 0:
        raise ValueError(f"{variable} must be a positive whole number, not {text!r}")
    return int(text)


def check_result(shapes: Ints, value_bytes: int) -> None:
    sizes = shapes.prod(axis=1, dtype=np.float64) * value_bytes
    if (total := float(sizes.sum())) > (limit := setting(RESULT_VARIABLE, MOST_RESULT_BYTES)):
        raise LimitError(
            f"the result, with a sample of shape {tuple(shapes[sizes.argmax()].tolist())}, would have {total:.4g} "
            f"bytes, over the limit of {limit:,}; set {RESULT_VARIABLE} to raise it"
        )


def check_staged_sides(*sides: Ints) -> None:
    """Limit the sides of what is resampled or filtered, and those of the result."""
    if (longest := max(int(each.max(initial=0)) for each in sides)) > LONGEST_STAGED_SIDE:
        raise LimitError(f"a side of {longest:,} pixels is over {LONGEST_STAGED_SIDE:,}, the most for this op")


def check_count(count: int, noun: str) -> None:
    """Limit the number of samples in a batch, or of planes in its volumes."""
    if count > (limit := setting(_COUNT_VARIABLE, _MOST_SAMPLES)):
        raise LimitError(f"{count:,} {noun} are over the limit of {limit:,}; set {_COUNT_VARIABLE} to raise it")
