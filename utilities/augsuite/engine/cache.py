"""A cache whose limit is in bytes."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Cache(Generic[_T]):
    """Keeps the most recently used values whose sizes fit in a capacity, and no more than `most` of them."""

    def __init__(self, capacity: int, size: Callable[[_T], int]) -> None:
        self.most = math.inf
        self._room = capacity
        self._size = size
        self._values: dict[Hashable, _T] = {}

    def get(self, key: Hashable, make: Callable[[], _T]) -> _T:
        if key in self._values:
            value = self._values[key] = self._values.pop(key)
            return value
        value = self._values[key] = make()
        self._room -= self._size(value)
        while (self._room < 0 or len(self._values) > self.most) and len(self._values) > 1:
            self._room += self._size(self._values.pop(next(iter(self._values))))
        return value

    def clear(self) -> None:
        self._room += sum(map(self._size, self._values.values()))
        self._values.clear()
