"""Where a kernel reads and writes in one launch: a table of pieces, each a rectangle of some sample."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

from augprim.compiler.kernel import Kernel
from augprim.placement import Ints

Table: TypeAlias = np.ndarray[Any, np.dtype[np.void]]

# A rectangle of pixels. Value (x, y, c) lies `offset + y * pitch + x * pixel_bytes` bytes from the batch's base
# address, plus `c * plane` in a planar layout or c values in a packed one. `left` and `top` give its corner in the
# whole sample. Only the rectangle may be written, and nothing outside the sample may be read. Addresses are aligned to
# one value and no further.
VIEW = np.dtype([(name, np.int64) for name in ("offset", "pitch", "plane", "width", "height", "left", "top")])

# One axis of a resampling. Output i has `taps` taps, from input j = floor(first + step * i) on; each reads input
# clamp(j, 0, limit) and lies at the distance (j - (centre + step * i)) * sharpness. Positions need float64, and `first`
# holds a margin that settles exact ties alike on every device. A negative step mirrors.
AXIS = np.dtype(
    [(name, np.float64) for name in ("first", "step", "centre", "sharpness")]
    + [(name, np.int64) for name in ("taps", "limit")]
)


@dataclasses.dataclass(frozen=True)
class Work:
    """One row in each table for each piece. A back end gets at least one piece, and no view that is empty.

    Heights fit in 31 bits. So do widths, but for the merged rows of a kernel that does not use its position. Inputs
    that are gathered from or that feed a stage are smaller than 2 GiB a sample.
    """

    sample: Ints
    target: Table
    sources: tuple[Table, ...]
    axes: Table | None = None  # (pieces, 2): horizontal, then vertical

    def __len__(self) -> int:
        return len(self.sample)

    @property
    def views(self) -> tuple[Table, ...]:
        """The inputs, then the target, so that `leaves.TARGET` indexes it."""
        return (*self.sources, self.target)

    def pick(self, pieces: Any) -> Work:
        """A copy of some pieces, by any NumPy index but a slice."""
        axes = None if self.axes is None else self.axes[pieces]
        return Work(self.sample[pieces], self.target[pieces], tuple(view[pieces] for view in self.sources), axes)


class Launch(Protocol):
    def __call__(self, bases: tuple[int, ...], words: bytes, count: int) -> None:
        """Run the kernel. It may be called from several threads at once.

        `bases` are the base addresses of the inputs, then of the output. `words` holds the 32-bit parameters, slot
        after slot: `count` words for each, which is 1 where all samples share them, else one for each sample.
        """


# A back end: compiles the kernel and lays the work out for the named device, once for many launches.
Prepare: TypeAlias = Callable[[Kernel, Work, str], Launch]
