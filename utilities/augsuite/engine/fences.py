"""Batches with guard bytes around every sample, so that a stray write shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import augprim as ap
from augsuite.backends import ALIGNMENT, Backend
from augsuite.references import Array

# Unlike each other, or a kernel that ran off the end of both would copy one fence onto the other unseen.
INPUT_GUARD, OUTPUT_GUARD = 0x3C, 0xA5
_GUARD_BYTES = 4 * ALIGNMENT


class Fenced:
    def __init__(self, backend: Backend, samples: Sequence[Array], dtype: Any, layout: str | None, guard: int) -> None:
        self._backend = backend
        self._dtype = np.dtype(dtype)
        self._shapes = [sample.shape for sample in samples]
        self._spans = []
        start = _GUARD_BYTES
        for sample in samples:
            stop = start + sample.size * self._dtype.itemsize
            self._spans.append((start, stop))
            start = stop + -stop % ALIGNMENT + _GUARD_BYTES
        self._initial = np.full(start, guard, np.uint8)
        laid: dict[int, Array] = {}  # a repeat is copied from its first, which is already in order and of the type
        for view, sample in zip(self.samples(self._initial), samples, strict=True):
            view[...] = laid.get(id(sample), sample)
            laid[id(sample)] = view
        self._guard = bytes([guard])
        self._held = backend.hold(self._initial)
        self._buffer = backend.allocate(start)
        self.batch = ap.as_batch(self.samples(self._buffer), layout=layout)
        self.reset()

    def reset(self) -> None:
        self._backend.restore(self._buffer, self._held)

    def is_untouched(self) -> bool:
        return self._backend.same(self._buffer, self._held)

    def download(self) -> Array:
        return self._backend.download(self._buffer)

    def samples(self, contents: Any) -> list[Array]:
        spans = zip(self._spans, self._shapes, strict=True)
        return [contents[start:stop].view(self._dtype).reshape(shape) for (start, stop), shape in spans]

    def breach(self, contents: Array) -> tuple[int, str] | None:
        """The sample nearest to the first changed guard byte, and where that byte lies from it."""
        edges = [0, *(edge for span in self._spans for edge in span), len(contents)]
        for gap, (start, stop) in enumerate(zip(edges[::2], edges[1::2], strict=True)):
            if contents[start:stop].tobytes() == self._guard * (stop - start):
                continue
            changed = np.flatnonzero(contents[start:stop] != self._initial[start:stop])
            past, before = int(changed[0]) + 1, stop - start - int(changed[-1])
            if gap == len(self._spans) or (gap > 0 and past <= before):
                return gap - 1, f"from byte {past} after its end"
            return gap, f"up to byte {before} before its start"
        return None

    def first_changed(self, contents: Array) -> int:
        """The first sample that is not as it was given. There must be one."""
        spans = (slice(*span) for span in self._spans)
        return next(i for i, span in enumerate(spans) if not np.array_equal(contents[span], self._initial[span]))
