"""Work on arrays of any rank, and how such an array is covered with boxes of one size."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from augprim.batches.placement import Ints
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.work import VIEW, Kind, Launch, Table, Work

# Its sample, where it starts in each input and in the target, and its form: a hashable value that says all the rest.
# One whose sample is a `columns.Column` stands for a piece of each, and may hold more columns. Such pieces come first.
Piece: TypeAlias = tuple[int, Sequence[int], Any]
Preparer: TypeAlias = Callable[[Sequence[Piece]], Launch]  # of one kernel, on the host

_ORIGIN = np.frombuffer(bytes(8), np.int64)  # read-only, since it is shared


class ShapedKind(Kind, Protocol):
    def tabulate(self, pieces: Sequence[Piece]) -> Work: ...


class ShapedWork(Work):
    """Work whose pieces are plain Python values, which are quicker to make and read than small NumPy tables.

    Each kind says what its forms are. The host needs nothing else, so the tables are made only if they are asked for.
    """

    kernel: ShapedKind
    given: Sequence[Piece]

    def __init__(self, kernel: ShapedKind, pieces: Sequence[Piece]) -> None:
        self.__dict__.update(kernel=kernel, given=pieces)

    def __len__(self) -> int:
        return len(self.sample)

    @functools.cached_property
    def pieces(self) -> Sequence[Piece]:
        return columns.one_by_one(self.given)

    @functools.cached_property
    def tables(self) -> Work:
        return self.kernel.tabulate(self.given)

    @property
    def sample(self) -> Ints:
        return self.tables.sample

    @property
    def target(self) -> Table:
        return self.tables.target

    @property
    def sources(self) -> tuple[Table, ...]:
        return self.tables.sources

    @functools.cached_property
    def forms(self) -> list[Any]:
        return [form for _, _, form in self.pieces]


def by_form(pieces: Sequence[Piece]) -> dict[Any, list[int]]:
    """Group the numbers of the pieces by form, so that a back end lays each form out once."""
    members: dict[Any, list[int]] = {}
    for piece, (_, _, form) in enumerate(pieces):
        members.setdefault(form, []).append(piece)
    return members


def dense_work(kernel: Kind, pieces: Sequence[Piece], sides: Sequence[Sequence[int]]) -> Work:
    """Tabulate pieces whose views have no gaps. Each has in `sides` the height and width of one view after another."""
    table = columns.table([(sample, *at, *own) for (sample, at, _), own in zip(pieces, sides, strict=True)]).T
    end = 2 + len(kernel.inputs)
    return _work_of(kernel, table[0], table[1:end], table[end::2], table[end + 1 :: 2])


def summary_work(kernel: Kind, row: int, pieces: Sequence[Piece]) -> Work:
    """Tabulate pieces whose form is the pitch, plane, width and height of input 0. Other views are `row` values."""
    table = columns.table([(sample, *at, *form) for sample, at, form in pieces]).T
    height, width = np.empty((2, 1 + len(kernel.inputs), table.shape[1]), np.int64)
    height[0], height[1:], width[0], width[1:] = table[-1], 1, table[-2], row
    work = _work_of(kernel, table[0], table[1:-4], height, width)
    work.sources[0]["pitch"], work.sources[0]["plane"] = table[-4], table[-3]
    return work


def _work_of(kernel: Kind, samples: Ints, offset: Ints, height: Ints, width: Ints) -> Work:
    pitch = width * np.array([[each.dtype.itemsize] for each in (*kernel.inputs, kernel.output)])
    views = np.zeros(width.shape, VIEW)
    views["offset"], views["pitch"], views["plane"] = offset, pitch, pitch * height
    views["width"], views["height"] = width, height
    return Work(samples, views[-1], tuple(views[:-1]))


def strides_of(extents: Sequence[int], order: Iterable[int]) -> list[int]:
    """Return each axis's stride in a dense array of the axes in `order`, outermost first; 0 for other axes."""
    strides, stride = [0] * len(extents), 1
    for axis in reversed(list(order)):
        strides[axis], stride = stride, stride * extents[axis]
    return strides


class Box:
    """A tile of an N-D array. The last along an axis is moved back, so none is cut short and some values repeat.

    Axes are always listed outermost first.
    """

    def __init__(self, extents: Sequence[int]) -> None:
        self.extents = extents
        self.sides = [1] * len(extents)

    def volume(self, axes: Iterable[int] | None = None) -> int:
        volume, sides = 1, self.sides
        for axis in range(len(sides)) if axes is None else axes:
            volume *= sides[axis]
        return volume

    def grow(self, axes: Sequence[int], volume: int) -> None:
        """Lengthen `axes` from the innermost on, as far as their sides hold at most `volume` values together."""
        for axis in reversed(axes):
            extent, room = self.extents[axis], max(volume * self.sides[axis] // self.volume(axes), 1)
            self.sides[axis] = max(self.sides[axis], -(-extent // -(-extent // room)))
            if self.sides[axis] < extent:
                break

    def inside(self, axes: Iterable[int], strides: Sequence[int]) -> Ints:
        """Return the offsets from a box's corner, over some of its axes."""
        sums = _ORIGIN
        for axis in axes:
            if (side := self.sides[axis]) > 1:
                sums = _spread(sums, np.arange(0, side * strides[axis], strides[axis]))
        return sums

    def corners(self, axes: Iterable[int], strides: Sequence[int]) -> Ints:
        sums = _ORIGIN
        for axis in axes:
            if (side := self.sides[axis]) < (extent := self.extents[axis]):
                starts = np.arange(0, extent * strides[axis], side * strides[axis])
                starts[-1] = (extent - side) * strides[axis]
                sums = _spread(sums, starts)
        return sums


def _spread(sums: Ints, terms: Ints) -> Ints:
    return terms if sums is _ORIGIN else (sums[:, None] + terms).ravel()
