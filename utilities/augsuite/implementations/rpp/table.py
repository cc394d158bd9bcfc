"""What a row of the adapter's tables says: one function of RPP's, its arguments, and where its results are not ours."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augsuite.cases import Params, Roi
from augsuite.conventions import Choices, Mark
from augsuite.implementations.contract import is_packed
from augsuite.implementations.peers import Limit
from augsuite.implementations.rpp.definitions import RpptImageBorderType
from augsuite.implementations.rpp.library import Layout, Tensor, describe_generic
from augsuite.references import Array

Depths: TypeAlias = Sequence[tuple[str, str]]
Layouts: TypeAlias = tuple[str | None, str | None]
Condition: TypeAlias = Callable[[Params], object]
"""Is given a sample's parameters, with "op", "dtype", "out_dtype", "size_changes" and "is_2_0"."""


def kept(*dtypes: str) -> tuple[tuple[str, str], ...]:
    return tuple((dtype, dtype) for dtype in dtypes)


FOUR_DEPTHS = kept("uint8", "float16", "float32", "int8")
FLOAT_ONLY = kept("float32")


class Sample(NamedTuple):
    sources: Sequence[Array]
    target: Array
    params: Params
    roi: Roi = ()
    place: int = 0  # in the batch


@dataclass(frozen=True)
class Part:
    """The samples of one call, packed."""

    sources: Sequence[Tensor]
    target: Tensor
    params: Sequence[Params]
    rois: Sequence[Roi]
    layouts: Layouts
    places: Sequence[int]
    # Arguments that the function overwrites, each with the contents that any caller must put back for the next call.
    overwritten: list[tuple[Array, Array]] = field(default_factory=list)

    @property
    def source(self) -> Tensor:
        return self.sources[0]

    def values(self, name: str) -> list[Any]:
        return [params[name] for params in self.params]


Argument: TypeAlias = Callable[[Part], Any]
"""Gives an array, which is passed by address, a ctypes value, an int, or a tuple of several arguments."""


def each(name: str, dtype: type = np.float32) -> Argument:
    """A parameter that RPP takes for each sample."""
    return lambda part: integers(part.values(name)) if dtype is int else np.array(part.values(name), dtype)


def floats(*names: str) -> tuple[Argument, ...]:
    return tuple(map(each, names))


def integers(values: Any) -> Array:
    return np.ascontiguousarray(values, np.int32)


def constant(value: object) -> Argument:
    return lambda _: value


@dataclass(frozen=True)
class Once:
    """A parameter that RPP takes once for the batch. Samples that differ in it go into separate calls."""

    name: str
    convert: Callable[[Any], object] = ctypes.c_float
    default: Any = None

    def __call__(self, part: Part) -> object:
        return self.convert(part.params[0].get(self.name, self.default))


def choice(name: str, members: type[IntEnum], words: Sequence[str], default: str | None = None) -> Once:
    """An enumeration, and our word for each of its members."""
    return Once(name, dict(zip(words, members, strict=True)).__getitem__, default)


def _border(border: str) -> RpptImageBorderType:
    if border != "replicate":
        raise NotImplementedError("RPP's filters take no border but replicate")
    return RpptImageBorderType.REPLICATE


BORDER = Once("border", _border, "replicate")  # left out where the function has none


def _seed(seed: int) -> ctypes.c_uint32:
    if not 0 <= seed < 2**32:
        raise NotImplementedError("RPP's seeds have 32 bits")
    return ctypes.c_uint32(seed)


SEED = Once("seed", _seed)


@dataclass(frozen=True)
class Remark:
    why: str
    when: Condition = lambda _: True  # one sample decides for a batch


@dataclass(frozen=True)
class Difference:
    """The same work by other maths, and the convention or the limit by which a sample is then checked."""

    why: str
    when: Condition = lambda _: True
    convention: Choices | None = None
    within: float | Callable[[Params], float] | None = None  # a function is given what `when` is

    def mark(self, facts: Params) -> Mark:
        return Mark.of(self.why, self.convention, self.within(facts) if callable(self.within) else self.within, {})


OWN_STREAM = Difference("its draws follow the order of memory", convention={"draws": "by_layout"})


@dataclass(frozen=True)
class Op:
    arguments: Sequence[Argument]  # all but the handle and the back end
    depths: Depths = FOUR_DEPTHS
    function: str = ""  # after "rppt_", if that is not the op's name
    known_with_host: bool = True  # whether the arguments also hold for a function whose name ends in "_host"
    before: Op | None = None  # a call on the same tensors that it needs, and is timed with
    limits: Sequence[Remark] = ()  # what it cannot be asked
    differences: Sequence[Difference] = ()  # beyond the preset "rpp"
    # These two are the faults of 2.0, and are not said of another version.
    fault: str = ""  # one that leaves the work the same. It fails QA as any other does, but the op is still a baseline
    unfit: Sequence[Remark] = ()  # those that change the work, so that it is no baseline
    more_work: Sequence[Remark] = ()  # where its interface makes it no baseline, in any version
    shared: Sequence[str] = ()  # parameters that it takes once for the batch, beyond those of `Once` arguments
    # Of each input of a sample, and its output: what else the samples of one call must have in common.
    alike: Callable[[Array, Array], object] = lambda source, target: None
    # What RPP is handed of a sample.
    pieces: Callable[[Sample, Layouts], Iterable[Sample]] = lambda sample, layouts: [sample]
    equal_slots: Sequence[str] = ()  # layouts in which input and output get slots of one size


def same_shapes(source: Array, target: Array) -> object:
    return source.shape, target.shape


def width_axis(layout: str | None) -> int | None:
    """Of a picture or a volume. A reduction's result has no layout, and gets no padding."""
    return None if layout is None else -2 if is_packed(layout) else -1


@dataclass(frozen=True)
class Suite:
    ops: Mapping[str, Op | Callable[[Params], Op]]  # a parameter may choose between functions
    padded_axis: Callable[[str | None], int | None] = lambda layout: None
    differences: Sequence[Difference] = ()  # of all its ops
    limits: Sequence[Limit] = ()


def slice_op(layout_of: Callable[[str | None], Layout], **fields: Any) -> Op:
    def arguments(part: Part) -> tuple[object, ...]:
        layout = part.layouts[0]
        if layout != part.layouts[1]:
            raise NotImplementedError("RPP's slice does not change the layout")
        sizes = np.array([sample.shape for sample in part.source.samples])
        anchors, shapes = np.zeros_like(sizes), sizes.copy()
        first = int(layout is not None and not is_packed(layout))
        for lists, name in ((anchors, "anchor"), (shapes, "shape")):
            given = np.reshape(part.values(name), (len(sizes), -1))
            lists[:, first : first + given.shape[1]] = given
        params, source, target = part.params[0], part.source.array, part.target.array
        return (
            *(source, describe_generic(source, layout_of(layout))),
            *(target, describe_generic(target, layout_of(layout))),
            *(integers(anchors), integers(shapes)),
            np.full(1, params.get("fill_value", 0), target.dtype),
            ctypes.c_bool(params.get("enable_padding", False)),
            part.source.boxes(),
        )

    return Op(
        [arguments],
        kept("uint8", "float32"),
        shared=["fill_value"],
        fault="its padding leaves out the last value",
        unfit=[Remark("it reads before its input for a negative anchor", lambda facts: np.min(facts["anchor"]) < 0)],
        **fields,
    )
