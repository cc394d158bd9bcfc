"""The base class of audio, nd and volume ops, which are planned sample by sample, on plain integers.

An op checks its formats and options and traces its kernels once, which gives a `Planner`. That one's rule takes the
shapes of a sample, and says what the result's shape is and which kernels make it. The same rule serves a plain array,
a Batch, `out=` and every back end, and words the errors. A large batch goes through it at once, in `columns`.
"""

from __future__ import annotations

import abc
import functools
import itertools
import math
import operator
import pickle
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim import backends
from augprim.batches import devices, size_limits, storage
from augprim.batches.devices import CPU
from augprim.batches.formats import MOST_CHANNELS, ONE_CHANNEL
from augprim.batches.placement import ALIGNMENT, Ints, Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands
from augprim.calls.op import Op, Plan, cache_plan, packer, recorder
from augprim.calls.parameters import Choice, Number
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece, Preparer, ShapedWork
from augprim.compiler.kernel.columns import Each, clamped
from augprim.compiler.kernel.work import Launch

OUT = -1  # in place of an input's number

Array: TypeAlias = NDArray[Any]
Arguments: TypeAlias = tuple[Any, ...]
Shape: TypeAlias = tuple[int, ...]
Reader: TypeAlias = Callable[[Any, int], list[Any]]  # checks a setting, and gives a hashable value for each sample
# Takes the first input's shapes and all settings. It gives a list for each value that a rule takes after the shapes.
Reading: TypeAlias = Callable[[Sequence[Shape] | Ints, Arguments], Sequence[Any]]


class Pass:
    """A kernel, launched once on the pieces of all samples. `picks` are its operands, by default all of the call's."""

    order = 0  # a pass of a lower one runs earlier

    def __init__(self, kernel: Any, picks: tuple[int, ...] | None = None) -> None:
        self.kernel, self.pick = kernel, None if picks is None else _picker(picks)
        self._on_host: Preparer | None = None

    def prepare(self, pieces: Sequence[Piece], device: str) -> Launch:
        if device == CPU and backends.override.get() is None:
            self._on_host = self._on_host or backends.host_preparer(self.kernel)
            launch = self._on_host(pieces)
        else:
            launch = backends.prepare(self.kernel, ShapedWork(self.kernel, pieces), device)
        if (pick := self.pick) is None:
            return launch
        return lambda bases, packed_params, count: launch(pick(bases), packed_params, count)


def _picker(picks: tuple[int, ...]) -> Callable[[Any], Any]:
    """Make a function that gives a tuple of these entries of a tuple."""
    return operator.itemgetter(*picks) if len(picks) > 1 else operator.itemgetter(slice(picks[0], picks[0] + 1 or None))


Step: TypeAlias = tuple[Pass, Sequence[int] | None, Any]
"""One piece of a sample: its pass, the bytes from the sample's start in each operand or None for 0, and its form."""

Made: TypeAlias = tuple[Shape, Sequence[Step]]  # the steps of an empty result are dropped


class Planner(NamedTuple):
    """All of a call that its formats, its number of samples and the settings that do not vary decide."""

    rule: Callable[..., Made]  # takes the index of a sample, its shape in each input, and each varying setting
    dtype: np.dtype[Any]  # of the result
    rank: int
    layout: str | None = None
    read: Reading | None = None  # by default, the op's `reading`
    checks: Sequence[Launch] = ()  # of the run-time parameters


class SampleOp(Op):
    varying: tuple[str, ...] = ()  # the settings that choose no kernel, and may be new in every call

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, **options)
        self._planners: dict[tuple[Any, ...], Planner] = {}
        self._plain_launches: dict[tuple[Any, ...], tuple[Shape, list[Launch]]] = {}

    @abc.abstractmethod
    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        """Check the inputs' formats, and the settings that do not vary. The result serves inputs of any shapes."""

    def reader(self, name: str) -> Reader:
        (parameter,) = (each for each in self.parameters if each.name == name)
        assert isinstance(parameter, Number | Choice)
        return parameter.each

    def reading(self, **own: Reader) -> Reading:
        """Read each varying setting as its parameter says, or by its `own` reader."""
        readers = [(own.get(name) or self.reader(name), self.settings.index(name)) for name in self.varying]
        return lambda shapes, settings: [read(settings[index], len(shapes)) for read, index in readers]

    def each(self, name: str, settings: dict[str, Any], count: int) -> Each:
        """Check a choice or a planned number, and return each sample's."""
        return Each(self.reader(name)(settings[name], count))

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        count, device, values = sources[0].count, sources[0].device, tuple(settings.values())
        formats = [(each.dtype, each.layout, each.rank, each.device, each.count) for each in sources]
        if (planner := self._planners.get(key := (self._frozen(values), *formats))) is None:
            planner = self.planner(sources, settings)
            if planner.read is None and self.varying:
                planner = planner._replace(read=self.reading())
            cache_plan(self._planners, key, planner)
        if count >= columns.MANY:
            return _plan_in_columns(planner, sources, values, out)
        shapes, offsets = zip(*[_listed(source, count) for source in sources], strict=True)
        varied = planner.read(shapes[0], values) if planner.read else ()
        made = list(map(planner.rule, range(count), *shapes, *varied))
        result, starts = _place([shape for shape, _ in made], planner, device, out)
        return Plan(
            result,
            _launches(planner, zip(range(count), zip(*offsets, starts, strict=True), made, strict=True), device),
            1,
        )

    def plain_arguments(self, numbers: Arguments, settings: Arguments) -> tuple[Arguments, Arguments] | None:
        """Return the numbers and the settings as `run` would get them, or None if the call needs batches."""
        return numbers, settings

    def plain_table(self, table: Array) -> tuple[Array, str | None]:
        """Return a lookup table as its batch would hold it, and the layout."""
        return table, None

    def _call_on_arrays(self, sources: Arguments, numbers: Arguments, settings: Arguments, out: Any) -> Any:
        if recorder.get() is None and backends.override.get() is None:
            arguments = self.plain_arguments(numbers, settings)
            if arguments and (result := self._without_batches(sources, *arguments, out)) is not None:
                return result
        return super()._call_on_arrays(sources, numbers, settings, out)

    def _without_batches(self, sources: Arguments, numbers: Arguments, settings: Arguments, out: Any) -> Array | None:
        """Run a call on host arrays whose planner is known. Give None for what is rare, or wrong with an operand."""
        arrays, shapes, formats = [], [], []
        for index, value in enumerate(sources):
            if value is None and index >= len(self.inputs):  # a table that is left out
                continue
            if (array := _on_host(value)) is None:
                return None
            shape, layout = array.shape, None
            if index >= len(self.inputs):
                array, layout = self.plain_table(array)
            elif len(shape) == self.rank:
                layout = operands.image_layout(min(shape[0], MOST_CHANNELS + 1), min(shape[-1], MOST_CHANNELS + 1))
            elif len(shape) + 1 == self.rank:
                shape, layout = (1, *shape), ONE_CHANNEL
            arrays.append(array)
            shapes.append(shape)
            formats.append((array.dtype, layout, len(shape), CPU, 1))
        if (planner := self._planners.get((self._frozen(settings), *formats))) is None:
            return None

        if planner.read:
            shapes += [each for (each,) in planner.read(shapes[:1], settings)]
        known = self._plain_launches.get(key := (planner.rule, *shapes))
        shape = known[0] if known else (made := planner.rule(0, *shapes))[0]
        sides = shape
        if arrays[0].ndim < len(shapes[0]):  # then the result has no axis for its one channel either
            if planner.layout != ONE_CHANNEL:
                return None
            sides = shape[1:]
        if (result := _plain_result(sides, planner.dtype, arrays, out)) is None:
            return None
        if known is None:
            try:
                launches = _launches(planner, [(0, (0,) * (len(arrays) + 1), made)], CPU)
            except size_limits.LimitError:  # which a plan explains
                return None
            known = cache_plan(self._plain_launches, key, (shape, launches))
        if type(packed_params := self.shared_packer(1)(numbers)) is int:
            packed_params, _ = packer(self._codes, 1).pack(self.slots(numbers, 1, 1))
        for launch in known[1]:
            launch((*arrays, result), packed_params, 1)  # type: ignore[arg-type]
        return result

    def key(self, sources: tuple[Batch, ...], settings: Arguments, out: Batch | None) -> tuple[Any, ...]:
        return super().key(sources, tuple(map(_quick_to_pickle, settings)), out)

    def _frozen(self, settings: Arguments) -> object:
        """Make a key of the settings that do not vary. A pickle tells 1 from 1.0 and True."""
        if not self._fixed:
            return ()
        fixed = self._fixed(settings)
        try:
            return pickle.dumps([*map(_quick_to_pickle, fixed)] if np.ndarray in map(type, fixed) else fixed)
        except (pickle.PicklingError, TypeError, AttributeError):
            return object()  # matches no planner; making one will name the argument

    @functools.cached_property
    def _fixed(self) -> Callable[[Arguments], Arguments] | None:
        places = tuple(index for index, name in enumerate(self.settings) if name not in self.varying)
        return _picker(places) if places else None

    @functools.cached_property
    def _codes(self) -> tuple[str, ...]:
        return tuple(self.slot_codes(1))


def window(side: int, anchor: int, wanted: int, pads: bool) -> tuple[int, int, int, int]:
    """Find where the window of a `slice` op meets one axis.

    Return the result's extent, where the copied part starts in the input and in the result, and that part's extent.
    """
    start = clamped(anchor, 0, side)
    copied = clamped(anchor + wanted, 0, side) - start
    return (wanted, start, clamped(-anchor, 0, wanted - copied), copied) if pads else (copied, start, 0, copied)


def _plan_in_columns(planner: Planner, sources: list[Placement], settings: Arguments, out: Placement | None) -> Plan:
    def rule(*arguments: Any) -> Made:
        shape, steps = planner.rule(*arguments)
        return shape, steps if math.prod(shape) else ()  # while the samples can still be parted

    count, device = sources[0].count, sources[0].device
    shapes = [each.shapes if each.count == count else each.shapes.repeat(count, 0) for each in sources]
    varied = planner.read(shapes[0], settings) if planner.read else ()
    found = columns.apply(rule, count, list(map(Each, (*shapes, *varied))))
    results = columns.in_order([(sample, *shape) for sample, (shape, _) in found], planner.rank)
    result = operands.place(results, planner.dtype, planner.layout, device, out)
    starts = [each.offsets if each.count == count else each.offsets.repeat(count) for each in (*sources, result)]
    offsets = [Each(own) for own in starts]
    samples = [(sample, tuple([each[sample] for each in offsets]), ((), steps)) for sample, (_, steps) in found]
    return Plan(result, _launches(planner, samples, device), 1)


def _launches(planner: Planner, samples: Iterable[tuple[int, Sequence[int], Made]], device: str) -> list[Launch]:
    """Gather the steps of all samples by pass. Each comes with its offset in every operand."""
    passes: dict[Pass, list[Piece]] = {}
    for sample, own, (shape, steps) in samples:
        if 0 not in shape:
            for pass_, starts, form in steps:
                at = own if pass_.pick is None else pass_.pick(own)
                piece = sample, at if starts is None else tuple(map(operator.add, at, starts)), form
                passes.setdefault(pass_, []).append(piece)
    launches = list(planner.checks)
    for pass_ in passes if len(passes) < 2 else sorted(passes, key=operator.attrgetter("order")):
        launches.append(pass_.prepare(passes[pass_], device))
    return launches


def _quick_to_pickle(value: Any) -> Any:
    is_numbers = type(value) is np.ndarray and value.dtype.kind in "iuf"
    return (value.dtype.str, value.shape, value.tobytes()) if is_numbers else value


def _listed(where: Placement, count: int) -> tuple[list[Shape], Sequence[int]]:
    """Return the shapes and the offsets of `count` samples. One table may serve them all."""
    numbers, end = struct.unpack(f"{len(where.table) // 8}q", where.table), where.count * where.rank
    shapes: list[Shape] = list(zip(*[iter(numbers[:end])] * where.rank, strict=True)) or [()] * where.count
    return (shapes, numbers[end:]) if where.count == count else (shapes * count, numbers[end:] * count)


@functools.cache
def _result_limit() -> Callable[[], int]:
    from augprim.host import geometry

    return geometry.result_limit()


def _place(shapes: list[Shape], planner: Planner, device: str, out: Placement | None) -> tuple[Placement, list[int]]:
    """Do as `operands.place`, which takes over for what is wrong or rare. Return the offsets too."""
    dtype, count, layout = planner.dtype, len(shapes), planner.layout
    sizes = [math.prod(shape) * dtype.itemsize for shape in shapes]
    table = struct.pack(f"{count * planner.rank}q", *itertools.chain.from_iterable(shapes))
    if out is None and count and sizes[-1] and sum(sizes) <= _result_limit()():
        steps = sizes if shapes.count(shapes[0]) == count else [-(-size // ALIGNMENT) * ALIGNMENT for size in sizes]
        offsets = [0, *itertools.accumulate(steps[:-1])]
        table += struct.pack(f"{count}q", *offsets)
        return Placement.of_table(table, offsets[-1] + sizes[-1], dtype, layout, device, planner.rank), offsets
    if out is not None and (out.dtype, out.layout, out.device, out.writable) == (dtype, layout, device, True):
        offsets = out.offsets.tolist()
        in_order = all(map(operator.le, map(operator.add, offsets, sizes), offsets[1:]))
        if in_order and (out.count, out.rank) == (count, planner.rank) and out.table.startswith(table):
            return out, offsets
    result = operands.place(np.array(shapes, np.int64).reshape(count, planner.rank), dtype, layout, device, out)
    return result, result.offsets.tolist()


def _plain_result(shape: Shape, dtype: np.dtype[Any], inputs: Sequence[Array], out: Any) -> Array | None:
    """Allocate a result that is neither empty nor over the limit, or take an `out` that is sure to pass its checks."""
    size = math.prod(shape) * dtype.itemsize
    if out is None:
        return storage.host_array(shape, dtype, size) if 0 < size <= _result_limit()() else None
    if not (size and type(out) is np.ndarray and out.shape == shape and out.dtype == dtype and out.flags.carray):
        return None
    for array in inputs:
        if np.may_share_memory(out, array):
            return None
    return out


def _on_host(value: Any) -> Array | None:
    """Return an input as a dense NumPy array, if it is on the host and holds something."""
    array = value
    if type(value) is not np.ndarray:
        if isinstance(value, Batch) or not devices.is_array(value) or devices.is_on_a_gpu(value):
            return None
        if type(array := devices.import_array(value)) is not np.ndarray:
            return None
    flags = array.flags
    dense: Array = array if flags.c_contiguous and flags.aligned else array.copy()
    return dense if dense.size else None
