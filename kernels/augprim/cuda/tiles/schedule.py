"""The choices that shape a kernel's code: which steps a block takes, and how much a thread does at a time."""

from __future__ import annotations

import collections
import dataclasses
import functools

from augprim.batches.formats import Format
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Ranking, Stencil, Window, in_words
from augprim.cuda.source.launchable import WARP
from augprim.cuda.tiles import resize_nearest_bilinear
from augprim.cuda.tiles.pixel_map import Mapping, mapping_of

THREADS = 128
POINTS = 4  # pixels that a thread gathers for at once
MEMBERS = 8  # outputs that share a window in a product of matrices
GROUP = 4  # output rows that a resize in floats sums together
BLOCKS_PER_PROCESSOR = 8  # small work is cut finer, to give each this many
# By the count of planes: the pixels across and down of a box that holds a warp's tile at any angle.
BOXES = {1: (129, 120), 3: (97, 80)}
_PATCH_WIDTH = 8
_STENCIL_ROWS = 8
_PRODUCT_BLOCKS = 4
_WARP_BLOCKS = 7
_LONG = 48  # nodes, beyond which more copies of an expression cost compile time and save nothing
# What the run of a map without a stage may take, unless it is the shortest.
_UNROLLED = 800  # nodes
_RUN_COLUMN_WORDS, _RUN_HELD_WORDS, _RUN_STRIP_BYTES = 64, 16, 72


def is_multiplied(kernel: Kernel) -> bool:
    """Whether its stage resamples by products of byte matrices, which are fine enough for a result in levels."""
    stage = kernel.stage
    return (
        type(stage) is Resample
        and not resize_nearest_bilinear.applies(stage)
        and kernel.inputs[0].is_byte
        and kernel.loaded[0].is_byte
        and kernel.inputs[0].channels in (1, 3)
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
        return self.gathered == [(0, 2)] and kernel.inputs[0].is_byte and not (self.paired or kernel.stage)

    @property
    def boxed(self) -> bool:
        """Whether a tile fetches the box that it gathers from. Positions from tables may lie anywhere."""
        source = self.kernel.inputs[0]
        return self.warps_levels and source.interleave == 1 and source.planes in BOXES and not self.loaded

    def by_words(self, source: int, size: int) -> bool:
        """Whether a row of such a block has so many values in use that aligned words take fewer instructions."""
        format_ = self.kernel.inputs[source]
        used = collections.Counter(
            (*map(id, leaf.args), leaf.value.dy, leaf.value.channel // format_.interleave)
            for leaf in graph.find(self.mapping.values, "gather")
            if (leaf.value.source, leaf.value.size) == (source, size)
        )
        return format_.dtype.itemsize < 4 and max(used.values()) > 2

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
        narrow = all(f.channels == 1 and f.dtype.itemsize < 4 for f in formats)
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
        if isinstance(self.kernel.stage, Resample) and not self.kernel.inputs[0].is_byte:
            return 5
        if self.warps_levels and not self.boxed and self.kernel.output.is_byte:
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
        return self.tapped.is_byte and in_words(results).issuperset(results)

    @functools.cached_property
    def window_rows(self) -> int:
        """Rows of a column that a thread takes at once."""
        stage = self.kernel.stage
        assert isinstance(stage, Window)
        if isinstance(stage, Ranking):
            return len(stage.values)
        if _length(stage.columns) > 2 * _LONG:
            return 1
        few = len(stage.columns) > 2 or (stage.size > 9 and self.tapped.is_byte)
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
        return rows if self.kernel.stage is None else max(rows, GROUP)


@functools.cache
def schedule_of(kernel: Kernel) -> Schedule:
    stage = kernel.stage
    if not isinstance(stage, Resample) or stage.taps is None or not resize_nearest_bilinear.applies(stage):
        return Schedule(kernel)
    return Schedule(resize_nearest_bilinear.as_gathers(kernel, stage, stage.taps), stage)


def _length(roots: tuple[Expr, ...]) -> int:
    return sum(1 for expr in graph.ordered(roots) if expr.args)
