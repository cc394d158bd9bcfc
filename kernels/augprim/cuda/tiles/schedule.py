"""The choices that shape a kernel's code: which steps a block takes, and how much a thread does at a time."""

from __future__ import annotations

import collections
import dataclasses
import functools

from augprim.batches.formats import F32, Format
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import LEVELS, Expr, clamp, node, to_float, to_int
from augprim.compiler.expr.math_functions import lerp
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Ranking, Stencil, Window, in_words
from augprim.cuda.tiles.pixel_map import Mapping, mapping_of

THREADS = 128
POINTS = 4  # pixels that a thread gathers for at once
WARP = 32
MEMBERS = 8  # outputs that share a window in a product of matrices
_PATCH_WIDTH = 8
_STENCIL_ROWS = 8
_PRODUCT_BLOCKS = 4
_WARP_BLOCKS = 7
_LONG = 48  # nodes, beyond which more copies of an expression cost compile time and save nothing
# What the run of a map without a stage may take, unless it is the shortest.
_UNROLLED = 800  # nodes
_RUN_COLUMN_WORDS, _RUN_HELD_WORDS, _RUN_STRIP_BYTES = 64, 16, 72


class InFloats(Resample):
    """A resampling that may not go through products of bytes."""

    def __str__(self) -> str:
        return f"in floats, {super().__str__()}"


def _is_paired(stage: Resample) -> bool:
    return stage.taps == 1 or (stage.taps == 2 and stage.weight is None)


def is_multiplied(kernel: Kernel) -> bool:
    """Whether its stage resamples by products of byte matrices, which are fine enough for a result in levels."""
    stage = kernel.stage
    return (
        type(stage) is Resample
        and not _is_paired(stage)
        and not (kernel.inputs[0].is_float or kernel.loaded[0].is_float)
    )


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
    def mapping(self) -> Mapping:
        return Mapping(self.kernel.values) if self.paired else mapping_of(self.kernel)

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
        return sorted({(leaf.value.source, leaf.value.size) for leaf in graph.find(self.mapping.values, "gather")})

    @property
    def warps_levels(self) -> bool:
        """Whether all that it gathers is blocks of 2 x 2 levels of the first input, at computed positions."""
        kernel = self.kernel
        return self.gathered == [(0, 2)] and not (self.paired or kernel.stage or kernel.inputs[0].is_float)

    @property
    def boxed(self) -> bool:
        """Whether a tile fetches the box that it gathers from. Positions from tables may lie anywhere."""
        return self.warps_levels and self.kernel.inputs[0].interleave == 1 and not self.loaded

    def by_words(self, source: int, size: int) -> bool:
        """Whether a row of such a block has so many values in use that aligned words take fewer instructions."""
        format_ = self.kernel.inputs[source]
        used = collections.Counter(
            (*map(id, leaf.args), leaf.value.dy, leaf.value.channel // format_.interleave)
            for leaf in graph.find(self.mapping.values, "gather")
            if (leaf.value.source, leaf.value.size) == (source, size)
        )
        return format_.dtype != F32 and max(used.values()) > 2

    @functools.cached_property
    def shown(self) -> Expr | None:
        """The condition on a position without which the map gives a constant in place of what it gathers."""
        gathered = set(graph.dependents(self.mapping.values, "gather"))
        never = gathered.union(graph.uniform(self.mapping.values))
        choices = (choice.args for choice in graph.find(self.mapping.values, "select"))
        return next((a for a, b, c in choices if a not in never and b in gathered and c.op == "const"), None)

    @functools.cached_property
    def parameter_slots(self) -> int:
        return graph.parameter_slots(self.roots)

    @property
    def roots(self) -> list[Expr]:
        stage = self.kernel.stage
        staged = stage.roots if isinstance(stage, Window | Blocks) else ()
        return [*self.kernel.moves, *staged, *self.kernel.values]

    @functools.cached_property
    def run(self) -> int:
        """Pixels of a row that a thread maps at once."""
        if self.gathered:
            return 1
        formats = (*self.kernel.loaded, self.kernel.output)
        if self.kernel.stage is None:
            return self._plain_run
        narrow = all(f.channels == 1 and f.dtype != F32 for f in formats)
        return 8 if narrow and _length(self.kernel.values) <= _LONG else 4

    @property
    def _plain_run(self) -> int:
        """Without a stage: 16 bytes of each channel, which meet no bank twice, if the code and the registers allow."""
        kernel, mapping = self.kernel, self.mapping
        strips = [kernel.inputs[strip.source] for strip in mapping.strips]
        formats = (*(kernel.inputs[n] for n in self.loaded), *strips, kernel.output)
        varying = _length(mapping.values) - sum(1 for expr in graph.uniform(mapping.values) if expr.args)
        # What each pixel of a run takes, and how much of that there is.
        needs = (
            (max(f.dtype.itemsize for f in formats), 16),
            (varying, _UNROLLED),
            (len(mapping.columns), _RUN_COLUMN_WORDS),
            (len(mapping.held), _RUN_HELD_WORDS),
            (sum(f.pixel_bytes for f in strips), _RUN_STRIP_BYTES),
        )
        return next((run for run in (16, 8) if all(run * each <= most for each, most in needs)), 4)

    @property
    def tabled_width(self) -> int:
        """The widest tile of a map that keeps values of its columns: a warp takes a row."""
        return WARP * self.run

    @property
    def has_large_stencil(self) -> bool:
        """Whether it is bound by arithmetic, so that wide borders cost more than few resident blocks do."""
        stage = self.kernel.stage
        return isinstance(stage, Window) and stage.size > 9

    @property
    def resident_blocks(self) -> int:
        """How many blocks should fit a processor's registers. Untold, the assembler saves them by waiting on loads."""
        if isinstance(self.kernel.stage, Blocks):
            return 8  # its expressions are long, but only one of them is live at a time
        if self.kernel.stage is None and not self.gathered:
            return 5 if len(self.mapping.held) * self.run > _RUN_HELD_WORDS or len(self.mapping.strips) > 2 else 6
        if self.has_large_stencil or _length(tuple(self.roots)) > 4 * _LONG:
            return 3
        if is_multiplied(self.kernel):
            return _PRODUCT_BLOCKS
        if isinstance(self.kernel.stage, Resample) and self.kernel.inputs[0].is_float:
            return 5
        if self.warps_levels and not self.boxed and not self.kernel.output.is_float:
            return _WARP_BLOCKS
        return 8 if isinstance(self.kernel.stage, Window) else 6

    @property
    def patch_width(self) -> int:
        """Of the pixels that a warp gathers for. A resampling keeps rows level."""
        return WARP if self.paired else _PATCH_WIDTH

    @property
    def tapped(self) -> Format:
        """What a window's taps read."""
        return Format(self.kernel.loaded[0].layout, self.kernel.inputs[0].dtype)

    @functools.cached_property
    def has_pairs(self) -> bool:
        """Whether a window's first step keeps two values in each word."""
        stage = self.kernel.stage
        assert isinstance(stage, Window)
        results = stage.columns if isinstance(stage, Stencil) else stage.row
        return in_words(results).issuperset(results)

    @functools.cached_property
    def window_rows(self) -> int:
        """Rows of a column that a thread takes at once."""
        stage = self.kernel.stage
        assert isinstance(stage, Window)
        if isinstance(stage, Ranking):
            return len(stage.values)
        if _length(stage.columns) > 2 * _LONG:
            return 1
        few = len(stage.columns) > 2 or (stage.size > 9 and not self.tapped.is_float)
        return _STENCIL_ROWS // 2 if few else _STENCIL_ROWS

    @functools.cached_property
    def stencil_run(self) -> int:
        """Values of a row that a thread finishes at once. An odd count of 16-byte chunks spreads over all banks."""
        stage = self.kernel.stage
        assert isinstance(stage, Stencil)
        return (4 if _length((stage.value,)) > _LONG or len(stage.columns) > 3 else 12) * (1 + self.has_pairs)

    @property
    def rows(self) -> int:
        """The height of a tile is a multiple of this, and the rows past its end hold anything."""
        rows = POINTS * WARP // self.patch_width if self.gathered else 1
        if isinstance(self.kernel.stage, Blocks):
            return max(rows, self.kernel.stage.span)
        if isinstance(self.kernel.stage, Window):
            return max(rows, self.window_rows)
        if is_multiplied(self.kernel):
            return max(rows, MEMBERS)
        return rows if self.kernel.stage is None else max(rows, 4)


@functools.cache
def schedule_of(kernel: Kernel) -> Schedule:
    stage = kernel.stage
    if not isinstance(stage, Resample) or stage.taps is None or not _is_paired(stage):
        return Schedule(kernel)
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
