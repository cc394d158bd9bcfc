"""The base class of ops that take plain NumPy pictures straight to their kernels, with no Batch and no plan.

The first call of a kind, which is its formats and options, leaves a function that serves it. Generated code finds that
function again, and reads the arrays' shapes for it.
"""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from augprim import backends
from augprim.batches import devices
from augprim.batches.formats import LAYOUTS, MOST_CHANNELS, ONE_CHANNEL, Format
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands
from augprim.calls.op import Op, recorder

if TYPE_CHECKING:
    from augprim.host.arguments import ArrayKind

_KINDS_KEPT = 64  # they are tried in turn

Arguments: TypeAlias = tuple[Any, ...]

Serve: TypeAlias = Callable[[tuple[bytes, ...], Arguments, Arguments, Arguments, Any], Any]
"""Takes the `Placement.table` of each source, and then the arguments of `Op.call`. No source is empty.

It gives None for all that is wrong or rare. The call is then planned, so only the planners word errors.
"""


class CallKind(NamedTuple):
    """All that the calls which one `Shortcut` serves have in common, and one's values of the other settings."""

    source: Format
    ndim: int
    tables: tuple[Format, ...]
    settings: Arguments
    out: np.dtype[Any] | None


class Shortcut(NamedTuple):
    serve: Serve
    varying: Collection[int]  # the settings that it reads in each call. It takes the others for granted


class ShortcutOp(Op):
    rank = 3

    def __init__(self, function: Callable[..., Any], *options: Any, **more: Any) -> None:
        super().__init__(function, *options, **more)
        self._kinds: Arguments = ()
        self._match: Callable[..., Any] = lambda *_: 0

    @abc.abstractmethod
    def shortcut(self, kind: CallKind) -> Shortcut | None:
        """Serve all calls of this kind, unless it is wrong or rare. Nothing in it has been checked."""

    def entry(self) -> Callable[..., Any]:
        planned, overridden, recorded = super().entry(), backends.override.get, recorder.get

        def enter(sources: Arguments, numbers: Arguments, settings: Arguments, out: Any) -> Any:
            # A deferred op may yet read `out`.
            if type(sources[0]) is np.ndarray and not overridden() and (not (recording := recorded()) or out is None):
                found = self._match(self._kinds, sources, settings, out, "dtype") or self._learn(sources, settings, out)
                if found and (result := found[0](found[1], sources, numbers, settings, out)) is not None:
                    if recording:
                        recording.note(self)
                    return result
            elif not isinstance(sources[0], (Batch, np.ndarray)) and _is_on_host(sources[0]):  # such as a tensor
                arrays = [devices.import_array(each) if _is_on_host(each) else each for each in sources]
                if type(arrays[0]) is np.ndarray:
                    return enter(tuple(arrays), numbers, settings, out)
            return planned(sources, numbers, settings, out)

        return enter

    def _learn(self, sources: Arguments, settings: Arguments, out: Any) -> Any:
        """Add the kind of this call to those that are known, and return its match."""
        from augprim.host import arguments

        first, given = sources[0], sources[len(self.inputs) :]
        if (layout := _layout_of(first.shape)) is None or not (out is None or type(out) is np.ndarray):
            return None
        for other in sources[: len(self.inputs)]:
            if (
                type(other) is not np.ndarray
                or (other.shape, other.dtype) != (first.shape, first.dtype)
                or not other.size
            ):
                return None
        arrays: list[ArrayKind | None] = [arguments.ArrayKind(first.dtype, _axes(layout, first.ndim))] * len(
            self.inputs
        )
        for lookup, table in zip(self.lookups, given, strict=True):
            if table is None and lookup.default is None:
                arrays.append(None)
            elif type(table) is np.ndarray and lookup.takes_as_it_is(table, first.dtype):
                axes = [arguments.EXTENTS if extent is None else extent for extent in lookup.shape]
                arrays.append(arguments.ArrayKind(table.dtype, [*axes[:2], *table.shape[2:]]))
            else:
                return None
        tables = tuple(lookup.format_of(table) for lookup, table in zip(self.lookups, given) if table is not None)  # noqa: B905
        out_dtype = None if out is None else out.dtype
        if (
            shortcut := self.shortcut(CallKind(Format(layout, first.dtype), first.ndim, tables, settings, out_dtype))
        ) is None:
            return None
        fixed = (arguments.ANY if n in shortcut.varying and v is not None else v for n, v in enumerate(settings))
        kind, self._match = arguments.kind(shortcut.serve, fixed, arrays, out_dtype), arguments.matcher()
        if found := self._match((kind,), sources, settings, out, "dtype"):
            self._kinds = (kind, *self._kinds[: _KINDS_KEPT - 1])
        return found


def _is_on_host(value: Any) -> bool:
    return hasattr(value, "__dlpack__") and not devices.is_on_a_gpu(value)


def _layout_of(shape: tuple[int, ...]) -> str | None:
    if len(shape) != 3:
        return ONE_CHANNEL if len(shape) == 2 else None
    return operands.image_layout(min(shape[0], MOST_CHANNELS + 1), min(shape[2], MOST_CHANNELS + 1))


@functools.cache
def _axes(layout: str, ndim: int) -> list[Any]:
    """List the extents along each axis of the plain arrays that are taken to have this layout."""
    from augprim.host.arguments import EXTENTS

    if ndim == 2:
        return [EXTENTS, EXTENTS]
    channels, is_packed = LAYOUTS[layout]
    if is_packed:
        return [[n for n in EXTENTS if operands.image_layout(n, channels) == layout], EXTENTS, channels]
    return [channels, EXTENTS, [n for n in EXTENTS if operands.image_layout(channels, n) == layout]]
