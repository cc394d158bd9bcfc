"""One sample's inputs and parameters, and the reference's answer to them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from augsuite.cases import Case, Params, Sample, Subvariant, resolve
from augsuite.domains import Domain
from augsuite.errors import UsageError
from augsuite.jobs import Item
from augsuite.references import Answer, Array

_T = TypeVar("_T")


class Cache(Generic[_T]):
    """Keeps the most recently used values that fit in a number of bytes."""

    def __init__(self, capacity: int, size: Callable[[_T], int]) -> None:
        self._room = capacity
        self._size = size
        self._values: dict[Hashable, _T] = {}

    def get(self, key: Hashable, make: Callable[[], _T]) -> _T:
        if key in self._values:
            value = self._values[key] = self._values.pop(key)
            return value
        value = self._values[key] = make()
        self._room -= self._size(value)
        while self._room < 0 and len(self._values) > 1:
            self._room += self._size(self._values.pop(next(iter(self._values))))
        return value


@dataclass(frozen=True)
class Question:
    item: Item
    reading: str
    sources: tuple[Array, ...]  # in plain form
    params: Params
    fingerprint: str  # of sources and parameters, as JSON: questions that share it share their answer


class Examiner:
    """Asks questions and answers them, decoding each file and running each reference once."""

    def __init__(self, domain: Domain, decoder: str) -> None:
        self._domain = domain
        self._decoder = decoder
        self._samples: Cache[tuple[Array, str]] = Cache(1 << 30, lambda entry: entry[0].nbytes)
        self._answers: Cache[Answer] = Cache(1 << 29, lambda answer: answer.nbytes)

    def ask(self, case: Case, subvariant: Subvariant, params: Params, item: Item, reading: str) -> Question:
        entries = [self._read(item.path, reading)]
        if case.inputs == 2:
            entries.append(self._second(item, reading, *entries[0]))
        sources, digests = zip(*entries, strict=True)
        resolved = resolve({**params, **subvariant.params}, Sample(item.number, sources[0].shape))
        fingerprint = json.dumps({"inputs": digests, "params": resolved}, sort_keys=True, default=_digest)
        return Question(item, reading, sources, resolved, fingerprint)

    def answer(self, case: Case, question: Question, rounded_to: str | None = None) -> Answer:
        """`rounded_to` is a depth too coarse for the inputs: the reference then sees them as a kernel does."""

        def compute() -> Answer:
            try:
                regions = [self._domain.region(source, question.params) for source in question.sources]
                result = case.reference(*(as_seen(region) for region, _ in regions), **regions[0][1])
            except (ValueError, TypeError) as error:
                raise UsageError(f"{case.name} cannot take {question.item.path}: {error}") from None
            return result if isinstance(result, Answer) else Answer(result)

        def as_seen(sample: Array) -> Array:
            if rounded_to is None:
                return sample.astype(np.float64)
            return self._domain.from_depth(self._domain.to_depth(sample, rounded_to).astype(dtype_of(rounded_to)))

        return self._answers.get((case.number, question.fingerprint, rounded_to), compute)

    def _read(self, path: Path, reading: str) -> tuple[Array, str]:
        def decode() -> tuple[Array, str]:
            sample = self._domain.read(path, reading, self._decoder)
            return sample, _digest(sample)

        return self._samples.get((path, reading), decode)

    def _second(self, item: Item, reading: str, first: Array, digest: str) -> tuple[Array, str]:
        if item.second_path is None:
            return first[::-1], f"{digest} reversed"
        second = self._read(item.second_path, reading)
        if second[0].shape != first.shape:
            raise UsageError(
                f"{item.second_path} has the shape {second[0].shape}, but is paired with {item.path}, "
                f"which has {first.shape}"
            )
        return second


def dtype_of(depth: str) -> np.dtype[np.generic]:
    """The type that a depth's name, such as "U8", stands for."""
    return np.dtype(f"{depth[0].lower()}{int(depth[1:]) // 8}")


def _digest(array: Array) -> str:
    content = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    content.update(np.ascontiguousarray(array).data)
    return content.hexdigest()[:16]
