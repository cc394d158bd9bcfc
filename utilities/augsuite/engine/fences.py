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
_LARGEST_HELD_BYTES = 1 << 25  # on the host; a larger batch is laid out again from its samples, to spare a copy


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
        edges = [0, *(edge for span in self._spans for edge in span), start]
        self._gaps = list(zip(edges[::2], edges[1::2], strict=True))
        self._guard, self._given, self._held = guard, samples, None
        if backend.launches or start <= _LARGEST_HELD_BYTES or any(sample.dtype != dtype for sample in samples):
            initial = np.empty(start, np.uint8)
            self._lay_out(initial)
            self._given, self._held = self.samples(initial), backend.hold(initial)
        self._buffer = backend.allocate(start)
        self.batch = ap.as_batch(self.samples(self._buffer), layout=layout)
        self.reset()

    def reset(self) -> None:
        if self._held is None:
            self._lay_out(self._buffer)
        else:
            self._backend.restore(self._buffer, self._held)

    def is_untouched(self) -> bool:
        if self._held is None:
            return self.breach(self._buffer) is None and self.first_changed(self._buffer) is None
        return self._backend.same(self._buffer, self._held)

    def download(self) -> Array:
        return self._backend.download(self._buffer)

    def samples(self, contents: Any) -> list[Array]:
        spans = zip(self._spans, self._shapes, strict=True)
        return [contents[start:stop].view(self._dtype).reshape(shape) for (start, stop), shape in spans]

    def breach(self, contents: Array) -> tuple[int, str] | None:
        """The sample nearest to the first changed guard byte, and where that byte lies from it."""
        for gap, (start, stop) in enumerate(self._gaps):
            if contents[start:stop].tobytes() == bytes([self._guard]) * (stop - start):
                continue
            changed = np.flatnonzero(contents[start:stop] != self._guard)
            past, before = int(changed[0]) + 1, stop - start - int(changed[-1])
            if gap == len(self._spans) or (gap > 0 and past <= before):
                return gap - 1, f"from byte {past} after its end"
            return gap, f"up to byte {before} before its start"
        return None

    def first_changed(self, contents: Array) -> int | None:
        """The first sample whose bits are not as it was given."""
        bits = f"u{self._dtype.itemsize}"
        for index, (now, given) in enumerate(zip(self.samples(contents), self._given, strict=True)):
            if not all(np.array_equal(now[part].view(bits), given[part].view(bits)) for part in _parts(given)):
                return index
        return None

    def _lay_out(self, contents: Array) -> None:
        for start, stop in self._gaps:
            contents[start:stop] = self._guard
        laid: dict[int, Array] = {}  # a repeat is copied from its first, which is already in order and of the type
        for view, sample in zip(self.samples(contents), self._given, strict=True):
            source = laid.get(id(sample), sample)
            for part in _parts(source):
                view[part] = source[part]
            laid[id(sample)] = view


def _parts(sample: Array) -> list[tuple[Any, ...]]:
    """Indices that cover a sample. NumPy packs a planar volume several times faster by plane and channel."""
    if sample.ndim == 4 and sample.shape[3] == 3 and sample.strides[3] > sample.strides[0]:
        return [(plane, ..., channel) for plane in range(len(sample)) for channel in range(3)]
    return [(...,)]
