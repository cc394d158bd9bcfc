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
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW
from augprim.compiler.passes.flatten import Flattening
from augprim.compiler.tracer import Resizing

if TYPE_CHECKING:
    from augprim.host.launch.pixel_launch import Launcher
    from augprim.host.launch.usual_call import Steps

# What may be part of a route's key. In a tuple, 1 would pass for True, and it may hold a choice for each sample.
OPTION_TYPES = (str, int, float, type(None), type, np.dtype, np.generic)

pack_table, _unpack_shape = struct.Struct("4q").pack, struct.Struct("3q").unpack_from  # of one image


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
        layout = LAYOUTS[self.output.layout]
        # Picks the height and width out of the shape of a result that has one channel.
        self._sides = None if layout.channels > 1 else slice(2) if layout.is_packed else slice(1, 3)
        self._dtype = self.output.dtype

    def find(
        self, tables: tuple[bytes, ...], out: bytes | None, roi: Any, size: Any, mirror: Any, device: str = CPU
    ) -> Any:
        """Give what `host.geometry` does, for arrays and Batches of parameters too."""
        recipe = self._recipe if device == CPU else self._gpu_recipe
        if found := self._find(recipe, tables, out, roi, size, mirror):
            return found
        if not any(isinstance(value, np.ndarray | Batch) for value in (roi, size, mirror)):
            return 0
        return self._find(recipe, tables, out, listed(roi, 1), listed(size, 1), listed(mirror, 0))

    def geometry(self, sources: Sequence[Placement], out: Placement | None, where: Sequence[Any]) -> Geometry | None:
        """Lay a call on batches out. Lookups follow the inputs. `where` is its `roi`, `size` and `mirror`."""
        (roi, size, mirror), tables = where, tuple([source.table for source in sources])
        found = self.find(tables, None if out is None else out.table, roi, size, mirror, sources[0].device)
        if not found:
            return None
        table, end, pieces, plain_pieces, crops = found
        if out is None:
            out = Placement.of_table(table, end, self._dtype, self.output.layout, sources[0].device)
        parts = [(self._variants[-1], plain_pieces)] if plain_pieces else []
        if pieces:
            parts.append((self._variants[0], pieces))
        return Geometry(out, parts, bool(crops))

    def result(self, table: bytes, size: int, first: Any, out: Any) -> Any:
        """Allocate the plain result of a `table` and of `size` bytes. Return `out` instead, or None if it is unfit."""
        shape = _unpack_shape(table)
        if out is not None:
            return out if out.shape == shape or (self._sides and out.shape == shape[self._sides]) else None
        return storage.host_array(shape[self._sides] if self._sides and first.ndim == 2 else shape, self._dtype, size)

    def run(self, found: Any, sources: tuple[Any, ...], packed_params: bytes, out: Any) -> Any:
        """Run what `find` has found on NumPy arrays. Return the result, or None."""
        table, size, pieces, plain_pieces, _ = found
        launcher = self._launchers[-1 if plain_pieces else 0]
        if launcher is None or (out := self.result(table, size, sources[0], out)) is None:
            return None
        if launcher.run(pieces or plain_pieces, (*sources, out), packed_params):
            return out
        return out if launcher.run(pieces or plain_pieces, (*dense(sources), out), packed_params) else None

    def usual_steps(
        self, serve: Callable[..., Any], places: Sequence[int], pack: Callable[..., Any], ndim: int
    ) -> Steps | None:
        """Describe to generated code a function that does `find`, `pack` and `run` on arrays of this rank."""
        from augprim.host.launch.usual_call import Steps

        if len(launchers := [each for each in self._launchers if each]) < len(self._variants):
            return None
        axes = range(3)[self._sides if self._sides and ndim == 2 else slice(None)]
        find = functools.partial(self._find, self._recipe)
        return Steps(serve, find, places, pack, launchers, self._dtype, axes, storage.LEAST_ALIGNED, storage.host_array)

    @functools.cached_property
    def _launchers(self) -> list[Launcher | None]:
        return [backends.host_launcher(variant.flattening) for variant in self._variants]


def dense(arrays: Sequence[Any]) -> list[Any]:
    """Copy those that a kernel cannot address, such as a crop by slicing."""
    return [array if array.flags.c_contiguous and array.flags.aligned else array.copy() for array in arrays]


def probe(format_: Format, size: tuple[int, int] = (1, 1)) -> Placement:
    """Place one pixel. To plan a call on it checks all of the call but its geometry, and traces its kernel."""
    return Placement.in_one_buffer(format_.shapes(np.array([size])), format_.dtype, format_.layout, CPU)


@functools.cache
def regions_in(inputs: int) -> Callable[[bytes], Any]:
    """Return what goes through the records of pieces, and gives the (width, height, left, top) of their first input."""
    return struct.Struct(f"{PIECE_HEAD + 24}x4q{(inputs + 1) * VIEW.itemsize - 56}x").iter_unpack


def listed(value: Any, rank: int) -> Any:
    """Convert an array, or a Batch that has a value of that rank for each sample, to lists."""
    if isinstance(value, Batch):
        return [sample.tolist() for sample in value] if value.device == CPU and value.ndim == rank else value
    return value.tolist() if type(value) is np.ndarray and value.ndim else value
