"""Takes out of a batch the files that cannot be read and the samples that a case cannot take, and keeps the rest."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from augsuite.engine.inputs.sample_inputs import UnreadableSample, UnsuitableSample
from augsuite.plan.jobs import Item

_T = TypeVar("_T")


class Sieve:
    """For one batch and one sub-variant, whose layouts and depths so get the same samples and share references."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._size = len(items)
        self._kept = list(items)
        self.bad_files: dict[str, str] = {}  # causes by path
        self.left_out: dict[int, str] = {}  # by the sample's number: its name, and why

    def sift(self, attempt: Callable[[tuple[Item, ...]], _T]) -> _T | None:
        """What `attempt` makes of the samples that it can take, or None if there are none.

        The last of them is repeated in place of the others, since times are for a batch of the run's size.
        """
        while self._kept:
            filler = dataclasses.replace(self._kept[-1], preview_stem=None)
            try:
                return attempt((*self._kept, *[filler] * (self._size - len(self._kept))))
            except UnreadableSample as bad:
                self.bad_files[bad.path] = bad.cause
                self._kept = [rest for item in self._kept if (rest := _without(item, bad.sample))]
            except UnsuitableSample as unsuitable:
                self.left_out[unsuitable.number] = str(unsuitable)
                self._kept = [item for item in self._kept if item.number != unsuitable.number]
        return None


def _without(item: Item, path: Path) -> Item | None:
    """Of a pair, the other file goes on alone."""
    if item.path != path:
        return dataclasses.replace(item, second_path=None) if item.second_path == path else item
    if item.second_path is None:
        return None
    return dataclasses.replace(item, path=item.second_path, second_path=None, name=str(item.second_path))
