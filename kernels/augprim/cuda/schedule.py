"""The choices that shape a kernel's code: which steps a block takes, and how much a thread does at a time."""

from __future__ import annotations

import dataclasses
import functools

from augprim.compiler import graph, leaves
from augprim.compiler.blocks import Blocks
from augprim.compiler.expr import LEVELS, Expr, clamp, node, to_float, to_int
from augprim.compiler.kernel import Kernel, Resample, Stencil
from augprim.compiler.maths import lerp
from augprim.compiler.primitives import FLOAT, INT
from augprim.formats import F16, F32

THREADS = 128
POINTS = 4  # pixels that a thread gathers for at once
WARP = 32
_PATCH_WIDTH = 8
_STENCIL_ROWS = 4
_LONG = 48  # nodes, beyond which more copies of an expression cost compile time and save nothing


@dataclasses.dataclass(frozen=True, eq=False)
class Schedule:
    """A block fetches a tile of what is loaded, runs the stage, runs the map and writes the tile out."""

    kernel: Kernel
    # A resampling of one tap or two, which `kernel` has as gathers instead of a stage: those skip the unused rows.
    paired: Resample | None = None

    @property
    def resampling(self) -> Resample | None:
        return self.kernel.stage if isinstance(self.kernel.stage, Resample) else self.paired

    @functools.cached_property
    def has_map(self) -> bool:
        return not self.kernel.stage_is_output

    @functools.cached_property
    def loaded(self) -> list[int]:
        """The inputs that the map loads, be it through the stage."""
        return sorted({load.value.source for load in graph.find(self.kernel.values, "load")}) if self.has_map else []

    @property
    def fetched(self) -> list[int]:
        """The inputs that the map loads as they are."""
        return [source for source in self.loaded if source or self.kernel.stage is None]

    @functools.cached_property
    def gathered(self) -> list[tuple[int, int]]:
        """Each input and block size that the map gathers."""
        return sorted({(leaf.value.source, leaf.value.size) for leaf in graph.find(self.kernel.values, "gather")})

    @functools.cached_property
    def parameter_slots(self) -> int:
        """How many of the first slots hold all that the kernel reads."""
        return max((leaf.value + 1 for leaf in graph.find(self.roots, "parameter")), default=0)

    @property
    def roots(self) -> list[Expr]:
        stage = self.kernel.stage
        staged = (*stage.columns, stage.value) if isinstance(stage, Stencil) else ()
        staged = stage.roots if isinstance(stage, Blocks) else staged
        return [*self.kernel.moves, *staged, *self.kernel.values]

    @functools.cached_property
    def run(self) -> int:
        """Pixels of a row that a thread maps at once."""
        if self.gathered:
            return 1
        formats = (*self.kernel.loaded, self.kernel.output)
        narrow = all(f.channels == 1 and f.dtype != F32 for f in formats)
        return 8 if narrow and _length(self.kernel.values) <= _LONG else 4

    @property
    def has_large_stencil(self) -> bool:
        """Whether it is bound by arithmetic, so that wide borders cost more than few resident blocks do."""
        stage = self.kernel.stage
        return isinstance(stage, Stencil) and stage.size * len(stage.columns) > 9

    @property
    def resident_blocks(self) -> int:
        """How many blocks should fit a processor's registers. Untold, the assembler saves them by waiting on loads."""
        if isinstance(self.kernel.stage, Blocks):
            return 8  # its expressions are long, but only one of them is live at a time
        if self.has_large_stencil or _length(tuple(self.roots)) > 4 * _LONG:
            return 3
        if isinstance(self.kernel.stage, Resample) and self.kernel.inputs[0].is_float:
            return 5
        return 8 if isinstance(self.kernel.stage, Stencil) else 6

    @property
    def patch_width(self) -> int:
        """Of the pixels that a warp gathers for. A resampling keeps rows level."""
        return WARP if self.paired else _PATCH_WIDTH

    @functools.cached_property
    def stencil_rows(self) -> int:
        stage = self.kernel.stage
        assert isinstance(stage, Stencil)
        if _length(stage.columns) > 2 * _LONG:
            return 1
        return _STENCIL_ROWS * (2 if self.kernel.inputs[0].is_float else 1)

    @functools.cached_property
    def stencil_run(self) -> int:
        """Values of a row that a thread finishes at once."""
        stage = self.kernel.stage
        assert isinstance(stage, Stencil)
        if _length((stage.value,)) > _LONG:
            return 4
        return 12 if self.kernel.inputs[0].interleave > 1 else 8

    @property
    def rows(self) -> int:
        """The height of a tile is a multiple of this, and the rows past its end hold anything."""
        rows = POINTS * WARP // self.patch_width if self.gathered else 1
        if isinstance(self.kernel.stage, Blocks):
            return max(rows, self.kernel.stage.span)
        if isinstance(self.kernel.stage, Stencil):
            return max(rows, self.stencil_rows)
        return rows if self.kernel.stage is None else max(rows, 4)


@functools.cache
def schedule_of(kernel: Kernel) -> Schedule:
    stage = kernel.stage
    if not isinstance(stage, Resample) or not (stage.taps == 1 or (stage.taps == 2 and stage.weight is None)):
        return Schedule(kernel)
    if stage.result == F16 and (stage.taps, kernel.inputs[0].dtype) != (1, F16):
        return Schedule(kernel)  # no expression rounds to F16
    return Schedule(_as_gathers(kernel, stage, stage.taps), stage)


def _as_gathers(kernel: Kernel, stage: Resample, taps: int) -> Kernel:
    dtype = kernel.inputs[0].dtype
    corner = node("pair_start", INT, (), 0), node("pair_start", INT, (), 1)
    across, down = node("pair_share", FLOAT, (), 0), node("pair_share", FLOAT, (), 1)

    def is_staged(leaf: Expr) -> bool:
        return leaf.op == "load" and leaf.value.source == 0

    def resampled(load: Expr) -> Expr:
        places = [leaves.Gather(0, load.value.channel, taps, dx, dy) for dy in range(taps) for dx in range(taps)]
        block = [leaves.gather(place, corner, dtype) for place in places]
        if taps == 1:
            return block[0]
        a, b, c, d = map(to_float, block)
        return lerp(lerp(a, b, across), lerp(c, d, across), down)

    def replace(leaf: Expr) -> Expr:
        if not is_staged(leaf):
            return leaf
        value = resampled(leaf)
        return to_float(value) if leaf.type == FLOAT else to_int(clamp(value, 0, LEVELS))

    # Where the stage's level is stored as a level, the store does the rounding.
    values = tuple(
        resampled(value) if is_staged(value) and value.type == INT and not kernel.output.is_float else replaced
        for value, replaced in zip(kernel.values, graph.substitute(kernel.values, replace), strict=True)
    )
    return dataclasses.replace(kernel, values=values, stage=None)


def _length(roots: tuple[Expr, ...]) -> int:
    return sum(1 for expr in graph.ordered(roots) if expr.args)
