"""Answers in which a value has a lowest and a highest that is right, as after a step in coarse arithmetic."""

from collections.abc import Callable, Iterable

import numpy as np

from augsuite.references import Answer, Array, Ties


def spanning(exact: Answer, others: Iterable[Array]) -> Answer:
    """Make all right that lies between an answer, its ties and the `others`."""
    low, high = _ends(exact)
    for values in others:
        low, high = np.minimum(low, values.ravel()), np.maximum(high, values.ravel())
    return _between(exact.values, low, high)


def undefined_at(exact: Answer, pixels: Array) -> Answer:
    """Make anything right at these pixels, even NaN."""
    if not pixels.any():
        return exact
    return spanning(exact, (np.where(pixels[..., None], end, exact.values) for end in (-np.inf, np.inf)))


def after_storing(first: Answer, next_step: Callable[[Array], Array]) -> Answer:
    """A rising `next_step` on levels that were stored as bytes, and so may be off by one as any result may."""
    low, high = _ends(first)
    values, low, high = (
        next_step(np.rint(levels).clip(0, 255).reshape(first.shape)) for levels in (first.values, low - 1, high + 1)
    )
    return _between(values, low.ravel(), high.ravel())


def _ends(answer: Answer) -> tuple[Array, Array]:
    low, high = answer.values.flatten(), answer.values.flatten()
    if ties := answer.ties:
        low[ties.at] = np.minimum(low[ties.at], ties.options.min(axis=0))
        high[ties.at] = np.maximum(high[ties.at], ties.options.max(axis=0))
    return low, high


def _between(values: Array, low: Array, high: Array) -> Answer:
    at = np.flatnonzero(low < high)
    return Answer(values, Ties(at, np.stack([low[at], high[at]]), span=True) if at.size else None)
