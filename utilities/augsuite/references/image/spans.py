"""Answers in which every value has a lowest and a highest that is right, as after a step in coarse arithmetic."""

from collections.abc import Callable, Iterable

import numpy as np

from augsuite.references import Answer, Array, Ties


def spanning(exact: Answer, others: Iterable[Array] = ()) -> Answer:
    """Make all right that lies between an answer, its ties and the `others`."""
    low, high = exact.values.flatten(), exact.values.flatten()
    if ties := exact.ties:
        low[ties.at] = np.minimum(low[ties.at], ties.options.min(axis=0))
        high[ties.at] = np.maximum(high[ties.at], ties.options.max(axis=0))
    for values in others:
        low, high = np.minimum(low, values.ravel()), np.maximum(high, values.ravel())
    return Answer(exact.values, Ties(np.arange(low.size), np.stack([low, high]), span=True))


def after_storing(first: Answer, next_step: Callable[[Array], Array]) -> Answer:
    """A rising `next_step` on levels that were stored as bytes, and so may be off by one as any result may."""
    stored = spanning(first.map(np.rint))
    assert stored.ties is not None
    stored.ties.options[...] += [[-1], [1]]
    return stored.map(lambda levels: next_step(levels.clip(0, 255)))
