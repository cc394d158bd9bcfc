"""Batches with guard bytes around every sample, so that a stray write shows.

The buffer is a row of *cells*: one of guard bytes alone, and then each sample with the guard that follows it. A sample
that is repeated is converted and uploaded once. Its other cells are copied and compared where the buffer lies.
Where rows are padded, the padding is guard bytes too.
"""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import augprim as ap
from augprim.batches import devices
from augsuite.backends import ALIGNMENT, Backend
from augsuite.cases import Shape
from augsuite.implementations.contract import Strided, is_packed
from augsuite.references import Array, strips

# Unlike each other, or a kernel that ran off the end of both would copy one guard onto the other unseen.
INPUT_GUARD, OUTPUT_GUARD = 0x3C, 0xA5
_GUARD_BYTES = 4 * ALIGNMENT
_PACKED_CHANNELS = {3}
_LARGEST_HELD_BYTES = 1 << 25  # on the host; larger samples are laid out again as they were given, to spare a copy


class Placement(enum.Enum):
    """Where the samples lie."""

    ALIGNED = enum.auto()
    ODD = enum.auto()  # an odd number of values past an aligned address
    PAGE_END = enum.auto()  # each ends where an unmapped page starts
    PAGE_START = enum.auto()
    PADDED = enum.auto()  # with room after each row and each plane of a picture or a volume. Only a library takes that


class GuardedBuffer:
    def __init__(
        self,
        backend: Backend,
        samples: Sequence[Array],
        dtype: Any,
        layout: str | None,
        guard: int,
        diverges: bool = False,
        placement: Placement = Placement.ALIGNED,
        reused: GuardedBuffer | None = None,
        operand: int = 0,
    ) -> None:
        """Repeats are the same object in `samples`. With `diverges`, they are not expected to stay alike.

        It takes over the memory of `reused`, if that has the right size. Each `operand` of a call is padded otherwise.
        """
        self._buffer: Any
        self._backend, self._dtype, self._guard = backend, np.dtype(dtype), guard
        given = [np.empty(0, dtype), *samples]
        self._shapes = [sample.shape for sample in given]
        first_of: dict[int, int] = {}
        self._firsts = [first_of.setdefault(id(sample), cell) for cell, sample in enumerate(given)]
        self._given = {cell: given[cell] for cell in first_of.values()}
        self._row_axes = 1 + is_packed(layout)
        self._rooms = {  # of the padded cells
            cell: _room(shape, self._row_axes, first, operand)
            for cell, (shape, first) in enumerate(zip(self._shapes, self._firsts, strict=True))
            if placement is Placement.PADDED and layout and math.prod(shape)
        }
        counts = (math.prod(self._rooms.get(cell, shape)) for cell, shape in enumerate(self._shapes))
        lengths = [count * self._dtype.itemsize for count in counts]
        sizes = [length + -length % ALIGNMENT + _GUARD_BYTES for length in lengths]
        leads = [0] * len(given)
        if placement is Placement.ODD:
            leads = [(2 * first - 1) % 16 * self._dtype.itemsize for first in self._firsts]
        elif placement is Placement.PAGE_END:
            leads = [size - length for size, length in zip(sizes, lengths, strict=True)]
        self._spans = [slice(lead, lead + length) for lead, length in zip(leads, lengths, strict=True)]  # in a cell

        initial: dict[int, Array] = {}
        small = sum(sizes[cell] for cell in self._given) <= _LARGEST_HELD_BYTES
        if backend.launches or small or any(sample.dtype != dtype for sample in samples):
            initial = {cell: self._laid_out(cell, np.empty(sizes[cell], np.uint8)) for cell in self._given}
            self._given = {cell: self._sample(cell, contents) for cell, contents in initial.items()}
        # A download into untouched pages takes several times as long, and others may be waiting for the device.
        expected = range(len(given)) if diverges else self._given
        wanted = backend.launches and guard == OUTPUT_GUARD
        self._landings = {cell: np.full(sizes[cell], 0, np.uint8) for cell in expected if wanted}

        with backend.turn():
            self._held = {cell: backend.hold(contents) for cell, contents in initial.items()}
            self._buffer, self._starts = _memory(backend, sizes, placement, reused and reused._buffer)
            self._cells = [self._buffer[start : start + size] for start, size in zip(self._starts, sizes, strict=True)]
            gaps = [
                np.arange(start + low, start + high)
                for start, span, size in zip(self._starts, self._spans, sizes, strict=True)
                for low, high in ((0, span.start), (span.stop, size))
                if high > low
            ]
            gaps += [self._starts[cell] + self._padding(cell) for cell in self._rooms]
            self._guard_places = np.sort(np.concatenate(gaps), kind="stable")  # quick where they are in order
            self._held_places = backend.hold(self._guard_places.view(np.uint8)).view(np.int64)
            self.reset()
            self.views = self.samples(self._cells)
            self.batch = ap.as_batch(self.views, layout=layout)  # it has copies of padded samples

    def strided(self) -> list[Strided]:
        """Say where each sample lies."""
        places = []
        for cell, shape in list(enumerate(self._shapes))[1:]:
            place = Strided.dense(devices.address_of(self._cells[cell]) + self._spans[cell].start, shape)
            if room := self._rooms.get(cell):
                outer = Strided.dense(0, room).strides[:-1]
                place = place._replace(strides=(*outer, *place.strides[len(outer) :]))
            places.append(place)
        return places

    def reset(self) -> None:
        if not self._held:
            for cell in self._given:
                self._laid_out(cell, self._cells[cell])
        originals = self._held or self._cells
        pairs = ((cell, originals[first]) for cell, first in zip(self._cells, self._firsts, strict=True))
        self._backend.restore([(cell, original) for cell, original in pairs if cell is not original])

    def is_untouched(self) -> bool:
        if not self._held:
            return self.stray_write() is None and self.first_changed(self._cells) is None
        return all(self._backend.same([(self._cells[cell], self._held[at]) for cell, at in enumerate(self._firsts)]))

    def snapshot(self) -> Any:
        """Copy all its bytes, for `load` and `equals`."""
        copy = self._backend.allocate(self._buffer.size)
        self._backend.restore([(copy, self._buffer)])
        return copy

    def load(self, snapshot: Any) -> None:
        self._backend.restore([(self._buffer, snapshot)])

    def equals(self, snapshot: Any) -> bool:
        return self._backend.same([(self._buffer, snapshot)])[0]

    def download(self) -> list[Array]:
        """Fetch the cells, which last until the next download. A repeat that equals its first is the same object."""
        repeats = [cell for cell, first in enumerate(self._firsts) if cell != first]
        same = self._backend.same([(self._cells[cell], self._cells[self._firsts[cell]]) for cell in repeats])
        alike = set(itertools.compress(repeats, same))
        contents: list[Array] = []
        for cell, (buffer, first) in enumerate(zip(self._cells, self._firsts, strict=True)):
            contents.append(
                contents[first] if cell in alike else self._backend.download(buffer, self._landings.get(cell))
            )
        return contents

    def samples(self, cells: Sequence[Any]) -> list[Array]:
        """View the sample in each cell. Cells that are one object give one object."""
        views = {id(contents): self._sample(cell, contents) for cell, contents in enumerate(cells)}
        return [views[id(contents)] for contents in cells[1:]]

    def stray_write(self) -> tuple[int, str] | None:
        """Find the sample nearest to a changed guard byte, and where that byte lies from it.

        Only the guards are read, so this is cheap enough to call between timed calls.
        """
        is_changed = self._backend.download(self._buffer.take(self._held_places), None) != self._guard
        if not is_changed.any():
            return None
        changed, found = self._guard_places[is_changed], []
        for cell in self._rooms:
            offsets = changed - self._starts[cell]
            if (inside := offsets[(offsets >= 0) & (offsets < self._spans[cell].stop)]).size:
                return cell - 1, self._in_padding(cell, int(inside[0]))
        for index, (start, span) in enumerate(zip(self._starts[1:], self._spans[1:], strict=True)):
            if (past := changed[changed >= start + span.stop] - (start + span.stop) + 1).size:
                found.append((past[0], index, f"from byte {past[0]} after its end"))
            if (before := start + span.start - changed[changed < start + span.start]).size:
                found.append((before[-1], index, f"up to byte {before[-1]} before its start"))
        return min(found)[1:]

    def first_changed(self, cells: Sequence[Array]) -> int | None:
        """Find the first sample whose bits are not as it was given."""
        bits = f"u{self._dtype.itemsize}"
        for index, (now, first) in enumerate(zip(self.samples(cells), self._firsts[1:], strict=True)):
            given = self._given[first]
            if not all(np.array_equal(now[part].view(bits), given[part].view(bits)) for part in _parts(given)):
                return index
        return None

    def _sample(self, cell: int, contents: Any) -> Any:
        values = contents[self._spans[cell]].view(self._dtype)
        if room := self._rooms.get(cell):
            values = values.reshape(room)[tuple(map(slice, self._rows(cell)))]
        return values.reshape(self._shapes[cell])  # this only splits the last axis, so it makes no copy

    def _rows(self, cell: int) -> Shape:
        """Return the sample's shape with each row as one axis."""
        shape = self._shapes[cell]
        return *shape[: -self._row_axes], math.prod(shape[-self._row_axes :])

    def _padding(self, cell: int) -> Array:
        """List the bytes of padding, counted from the start of the cell."""
        is_padding = np.ones((*self._rooms[cell], self._dtype.itemsize), bool)
        is_padding[tuple(map(slice, self._rows(cell)))] = False
        return np.flatnonzero(is_padding)

    def _in_padding(self, cell: int, offset: int) -> str:
        room, (*_, height, length) = self._rooms[cell], self._rows(cell)
        row = int(np.unravel_index(offset // self._dtype.itemsize, room)[-2])
        return (
            f"into the padding after {f'row {row}' if row < height else 'the last row'}: a row has {length} values, "
            f"but the next starts {room[-1]} on, so go by the strides and stop at each row's end"
        )

    def _laid_out(self, cell: int, contents: Array) -> Array:
        contents[: self._spans[cell].start] = contents[self._spans[cell].stop :] = self._guard
        if cell in self._rooms:
            contents[self._spans[cell]] = self._guard
        view, given = self._sample(cell, contents), self._given[cell]
        for part in _parts(given):
            view[part] = given[part]
        return contents


def _room(shape: Shape, row_axes: int, cell: int, operand: int) -> Shape:
    """Return the shape that holds a padded sample, with each row as one axis.

    The output, as the last operand, has the most, so a kernel that gives it the strides of an input stays inside it.
    """
    *planes, height = shape[:-row_axes]
    return *planes, height + 1 + operand, math.prod(shape[-row_axes:]) + 1 + cell % 3 + 4 * operand


def _memory(backend: Backend, sizes: Sequence[int], placement: Placement, spare: Any) -> tuple[Any, list[int]]:
    """Return a buffer, and where cells of these sizes start in it."""
    if placement in (Placement.ALIGNED, Placement.ODD, Placement.PADDED):
        *starts, size = itertools.accumulate(sizes, initial=0)
        return spare if spare is not None and spare.size == size else backend.allocate(size), starts
    buffer, parts = backend.allocate_fenced(len(sizes), max(sizes))
    at_end = placement is Placement.PAGE_END
    return buffer, [part.stop - size if at_end else part.start for part, size in zip(parts, sizes, strict=False)]


def _parts(sample: Array) -> list[tuple[Any, ...]]:
    """Split a sample for copying. NumPy packs a planar volume several times faster by plane and channel."""
    is_planar_volume = isinstance(sample, np.ndarray) and sample.ndim == 4 and sample.strides[3] > sample.strides[0]
    if is_planar_volume and sample.shape[3] in _PACKED_CHANNELS:
        return [(plane, ..., channel) for plane in range(len(sample)) for channel in range(sample.shape[3])]
    if sample.size <= strips.STRIP_VALUES:
        return [(...,)]
    axis = next((axis for axis, length in enumerate(sample.shape) if length * strips.STRIP_VALUES >= sample.size), 0)
    return [(*[strips.ALL] * axis, part) for part in strips.split(sample.shape[axis], sample.size)]
