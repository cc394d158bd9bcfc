"""Routes: all of an image op's call that does not depend on shapes, so that generated code can do the rest.

A route is made once for an op, its formats and its options. Generated code only ever refuses a call. The op's NumPy
planner then takes it, and says what is wrong, if anything is.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches import storage
from augprim.batches.devices import CPU
from augprim.batches.formats import LAYOUTS, Format
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import regions
from augprim.calls.op import PackedParams
from augprim.compiler.kernel.work import VIEW
from augprim.compiler.passes.flatten import Flattening
from augprim.compiler.tracer import Resizing

if TYPE_CHECKING:
    from augprim.host.launch.pixel_launch import Launcher

# What may be part of a route's key. In a tuple, 1 would pass for True, and it may hold a choice for each sample.
OPTION_TYPES = (str, int, float, type(None), type, np.dtype, np.generic)

_VIEW_WORDS = VIEW.itemsize // 8
_TABLE = struct.Struct("4q")  # the `Placement.table` of one image
_pack_table, _unpack_shape = _TABLE.pack, struct.Struct("3q").unpack_from


class Variant(NamedTuple):
    flattening: Flattening
    resizing: Resizing | None
    samples_input: bool  # whether it reads at computed positions, which are 32-bit offsets


class Geometry(NamedTuple):
    """Where the result of a call goes, and the records of each kernel's pieces."""

    output: Placement
    parts: list[tuple[Variant, bytes]]
    crops: bool


class Route:
    """`find` and `recipe` are from `host.geometry`. There is a variant for each group of pieces that it gives."""

    def __init__(
        self,
        find: Callable[..., Any],
        recipe: bytes,
        variants: Sequence[Variant],
        slot_codes: Sequence[str],
        gpu_recipe: bytes | None = None,
    ) -> None:
        self._gpu_recipe = gpu_recipe or recipe
        self._find, self._recipe, self._variants = find, recipe, variants
        kernel = variants[0].flattening.original
        self.output: Format = kernel.output
        self.channels = kernel.inputs[0].channels
        self.slot_codes = tuple(slot_codes)
        self._pack = PackedParams(slot_codes, 1).pack
        layout = LAYOUTS[self.output.layout]
        # Picks the height and width out of the shape of a result that has one channel.
        self._sides = None if layout.channels > 1 else slice(2) if layout.is_packed else slice(1, 3)

    def geometry(
        self, sources: Sequence[Placement], out: Placement | None, where: Sequence[Any], lookups: Sequence[Placement]
    ) -> Geometry | None:
        """Lay a call on batches out. `where` is its `roi`, `size` and `mirror`."""
        tables, given = tuple([source.table for source in sources]), None if out is None else out.table
        recipe = self._recipe if sources[0].device == CPU else self._gpu_recipe
        found = self._find(recipe, tables, given, *where) or self._find_again(recipe, tables, given, where)
        if not found:
            return None
        table, end, pieces, plain_pieces, crops = found
        if out is None:
            out = Placement.of_table(table, end, self.output.dtype, self.output.layout, sources[0].device)
        if lookups:
            pieces = _with_lookups(pieces, len(sources[0].offsets), lookups)
        parts = [(self._variants[-1], plain_pieces)] if plain_pieces else []
        if pieces:
            parts.append((self._variants[0], pieces))
        return Geometry(out, parts, bool(crops))

    def on_arrays(
        self,
        sources: tuple[Any, ...],
        shape: tuple[int, ...],
        where: Sequence[Any],
        slots_of: Callable[..., list[Any]],
        numbers: tuple[Any, ...],
        out: Any,
    ) -> Any:
        """Run a call on NumPy arrays of one shape and type, or return None. `shape` has an axis for the channels."""
        tables = (_pack_table(*shape, 0),) * len(sources)
        found = self._find(self._recipe, tables, None, *where) or self._find_again(self._recipe, tables, None, where)
        if not found or (launcher := self._launchers[-1 if found[3] else 0]) is None:
            return None
        made = _unpack_shape(found[0])
        if out is None:
            if self._sides and sources[0].ndim == 2:
                made = made[self._sides]
            out = storage.host_array(made, self.output.dtype, found[1])
        elif out.shape != made and not (self._sides and out.shape == made[self._sides]):
            return None
        packed_params, _ = self._pack(slots_of(numbers, 1, self.channels))
        pieces = found[2] or found[3]
        if launcher.run(pieces, (*sources, out), packed_params):
            return out
        # Such as a crop by slicing. What else is in the way is refused again.
        return out if launcher.run(pieces, (*map(np.ascontiguousarray, sources), out), packed_params) else None

    @functools.cached_property
    def _launchers(self) -> list[Launcher | None]:
        return [backends.host_launcher(variant.flattening) for variant in self._variants]

    def _find_again(self, recipe: bytes, tables: tuple[bytes, ...], out: bytes | None, where: Sequence[Any]) -> Any:
        if not any(isinstance(value, np.ndarray | Batch) for value in where):
            return 0
        return self._find(recipe, tables, out, *map(_listed, where, (1, 1, 0)))


def probe(format_: Format) -> Placement:
    """Place one pixel. To plan a call on it checks all of the call but its geometry, and traces its kernel."""
    return Placement.in_one_buffer(format_.shapes(np.ones((1, 2), np.int64)), format_.dtype, format_.layout, CPU)


def _with_lookups(pieces: bytes, count: int, lookups: Sequence[Placement]) -> bytes:
    """Put a view of each whole table before the target of each piece. One table may serve all samples."""
    words = np.frombuffer(pieces, np.int64).reshape(count, -1)
    tables = [regions.whole(lookup).view(np.int64).reshape(-1, _VIEW_WORDS) for lookup in lookups]
    views = [table if len(table) == count else table.repeat(count, axis=0) for table in tables]
    return np.concatenate([words[:, :-_VIEW_WORDS], *views, words[:, -_VIEW_WORDS:]], axis=1).tobytes()


def _listed(value: Any, rank: int) -> Any:
    """Convert an array, or a Batch that has a value of that rank for each sample, to lists."""
    if isinstance(value, Batch):
        return [sample.tolist() for sample in value] if value.device == CPU and value.ndim == rank else value
    return value.tolist() if type(value) is np.ndarray and value.ndim else value
