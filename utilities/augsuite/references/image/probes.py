"""Inputs that make a random op show its draws. Those depend on the seed, sample and position, never on the values."""

from typing import Any

import numpy as np

from augsuite.references import Array, Evidence
from augsuite.references.judging import Objection

SAMPLES = 3


def on_flat(evidence: Evidence, level: float, **changes: Any) -> list[Array]:
    """The op's outputs for flat images of the inputs' shapes."""
    return evidence.run([np.broadcast_to(float(level), source.shape) for source in evidence.sources], **changes)


def cards(evidence: Evidence, size: tuple[int, int], levels: Array | float) -> list[Array]:
    """A batch that is large enough for statistics, whatever the inputs are."""
    return [np.full((*size, evidence.sources[0].shape[-1]), levels, np.float64)] * SAMPLES


def card_params(evidence: Evidence, name: str) -> list[Any]:
    """A parameter's value for each test card."""
    return [evidence.params[n % len(evidence.params)][name] for n in range(SAMPLES)]


def expect_own_draws(evidence: Evidence, **changes: Any) -> None:
    """Two equal samples with equal parameters come out unlike. `changes` must leave much to chance."""
    first, second = evidence.run(cards(evidence, (32, 32), 100)[:2], **{**evidence.params[0], **changes})
    if np.array_equal(first, second):
        raise Objection("samples 0 and 1 get the same draws")
