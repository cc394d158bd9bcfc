"""What a back end is given and gives back: `Work`, a table of pieces that are rectangles of samples, and `Launch`."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim.batches.formats import Format
from augprim.batches.placement import Ints
from augprim.compiler.kernel.pixel_kernel import Kernel

Table: TypeAlias = np.ndarray[Any, np.dtype[np.void]]

# A rectangle of pixels. Value (x, y, c) lies `offset + y * pitch + x * pixel_bytes` bytes from the batch's base
# address, plus `c * plane` in a planar layout or c values in a packed one. `left` and `top` give its corner in the
# whole sample. Only the rectangle may be written, and nothing outside the sample may be read. Addresses are aligned to
# one value and no further.
# In a volume, the rectangle lies in slice `front`. A box is `depth` of them, each `slice_pitch` bytes after the last.
_RECTANGLE, _BOX = ("offset", "pitch", "plane", "width", "height", "left", "top"), ("front", "depth", "slice_pitch")
VIEW = np.dtype([(name, np.int64) for name in (*_RECTANGLE, *_BOX)])

# One axis of a resampling. Output i has `taps` taps, from input j = floor(first + step * i) on; each reads input
# clamp(j, 0, limit) and lies at the distance (j - (centre + step * i)) * sharpness. Positions need float64, and `first`
# holds a margin that settles exact ties alike on every device. A negative step mirrors. The stage's weight sees
# `filter` as `leaves.FILTER`, so that axes of one launch can differ in their filters.
AXIS = np.dtype(
    [(name, np.float64) for name in ("first", "step", "centre", "sharpness")]
    + [(name, np.int64) for name in ("taps", "limit", "filter")]
)


PIECE_HEAD = 8 + 2 * AXIS.itemsize  # the bytes of a `piece_record` before its views


@functools.cache
def piece_record(inputs: int) -> np.dtype[np.void]:
    """Return the type of one piece of a `Work`, as generated code reads and writes it. The target's view is last."""
    return np.dtype([("sample", np.int64), ("axes", AXIS, (2,)), ("views", VIEW, (inputs + 1,))])


@dataclasses.dataclass(frozen=True)
class Work:
    """One row in each table for each piece. A back end gets at least one piece, and no view that is empty
    unless its `Kind` allows that.

    Heights fit in 31 bits. So do widths, but for the merged rows of a kernel that does not use its position. Inputs
    that are gathered from or that feed a stage are smaller than 2 GiB a sample. An input of which a kernel uses only
    the fields may have no memory behind it.
    """

    sample: Ints
    target: Table
    sources: tuple[Table, ...]
    axes: Table | None = None  # (pieces, 2): horizontal, then vertical

    @classmethod
    def of_records(cls, records: bytes, inputs: int, has_axes: bool) -> Work:
        pieces = np.frombuffer(records, piece_record(inputs))
        *sources, target = pieces["views"].T.copy()
        return cls(pieces["sample"].copy(), target, tuple(sources), pieces["axes"].copy() if has_axes else None)

    def records(self) -> Table:
        pieces = np.zeros(len(self), piece_record(len(self.sources)))
        pieces["sample"] = self.sample
        for index, view in enumerate(self.views):
            pieces["views"][:, index] = view
        if self.axes is not None:
            pieces["axes"] = self.axes
        return pieces

    def __len__(self) -> int:
        return len(self.sample)

    @property
    def views(self) -> tuple[Table, ...]:
        """The inputs, then the target, so that `leaves.TARGET` indexes it."""
        return (*self.sources, self.target)

    def pick(self, pieces: Any) -> Work:
        """Copy some pieces, chosen by any NumPy index but a slice."""
        at = np.arange(len(self))[pieces]  # `take` copies records whole, where indexing goes field by field
        axes = None if self.axes is None else self.axes.take(at, axis=0)
        return Work(self.sample[at], self.target.take(at), tuple(view.take(at) for view in self.sources), axes)


def extent_of(views: Table, format_: Format) -> Ints:
    """Count the bytes from the first of each view to its last."""
    last_row = (format_.planes - 1) * views["plane"] + (views["height"] - 1) * views["pitch"]
    extents: Ints = last_row + views["width"] * format_.pixel_bytes
    return extents


class Launch(Protocol):
    def __call__(self, bases: tuple[int, ...], packed_params: bytes, count: int, /) -> None:
        """Run the kernel. It may be called from several threads at once.

        `bases` are the base addresses of the inputs, then of the output. `packed_params` holds the 32-bit parameters,
        slot after slot: `count` values for each, which is 1 where all samples share them, else one for each sample.
        The host also takes a NumPy array in place of an address.
        """


def in_turn(launches: Sequence[Launch]) -> Launch:
    def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        for each in launches:
            each(bases, packed_params, count)

    return launches[0] if len(launches) == 1 else launch


class Kind(Protocol):
    """A kernel of another kind than `Kernel`. It has the formats and the `text` that one has."""

    schedule: ClassVar[str]  # the name of its module in each back end

    @property
    def inputs(self) -> tuple[Format, ...]: ...
    @property
    def output(self) -> Format: ...
    @property
    def text(self) -> str: ...
    def __hash__(self) -> int: ...


def module_of(kernel: Kind, package: str) -> ModuleType:
    """Import the module that serves this kind of kernel, from whichever folder of the package holds it."""
    return _module(package, kernel.schedule)


@functools.cache
def _module(package: str, name: str) -> ModuleType:
    (path,) = (Path(__file__).parents[2] / package).glob(f"*/{name}.py")
    return importlib.import_module(f"augprim.{package}.{path.parent.name}.{name}")


AnyKernel: TypeAlias = Kernel | Kind

Prepare: TypeAlias = Callable[[AnyKernel, Work, str], Launch]
"""A back end: compiles the kernel and lays the work out for the named device, once for many launches.

Each serves a `Kind` from the modules that its `schedule` names, so a new kind changes no dispatch:

- `compiler/kinds/<schedule>.py` has `interpret(kernel, work, piece, bases, packed_params)`: one piece, on NumPy.
  The kind's `tabulate` makes the tables of its `ShapedWork`.
- `host/*/<schedule>.py` has `source(kernel, target)` and `preparer(kernel, target)`, which gives a `Preparer`.
- `cuda/kinds/<schedule>.py` has `source(kernel)` and `tables(kernel, work, processors)`, which gives a
  `Launchable`. CuPy and the tests' shim both launch from that.
"""


def even_part(extent: Ints, about: NDArray[np.floating[Any]] | float, step: int) -> Ints:
    """Find a multiple of `step`, near `about`, that cuts `extent` into nearly equal parts."""
    parts = np.ceil(extent / np.maximum(about, 1))
    return np.array(np.ceil(extent / parts / step) * step, np.int64)


def rectangles(width: Ints, height: Ints, columns: Ints, rows: Ints) -> Ints:
    """List the tiles as rows of (piece, x0, x1, y0, y1), piece after piece, each at most `columns` by `rows`."""
    across, down = -(-width // columns), -(-height // rows)
    counts = across * down
    of_piece = np.array((np.arange(len(width)), counts.cumsum() - counts, down, width, height, columns, rows))
    piece, first, down, width, height, columns, rows = of_piece.repeat(counts, axis=1)
    # A stage keeps its tables while it goes down a column of tiles.
    column, row = np.divmod(np.arange(len(piece)) - first, down)
    x0, y0 = column * columns, row * rows
    return np.array((piece, x0, np.minimum(x0 + columns, width), y0, np.minimum(y0 + rows, height))).T.copy()
