"""Works out a case's C function and its `params` struct from the values that its row can give.

Libraries are built against these, so they rest on the row alone: not on a run's inputs, and not on the edge inputs.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from augsuite.cases import Case, Draw, Params, PerSample, SampleInfo, Shape, Units
from augsuite.implementations import modules

DECLINED = -77  # not -1, which many a function returns for an error
MOST_LISTED = 16
PREFIXES = {"image": "image", "voxel": "voxel", "audio": "audio", "misc": "nd"}
STAMP = "augsuite.h declares "  # then a function's name and its signature's digest

TENSOR = np.dtype(
    [
        *(("data", "uintp"), ("device_type", "i4"), ("device_id", "i4"), ("ndim", "i4")),
        *(("code", "u1"), ("bits", "u1"), ("lanes", "u2"), ("shape", "uintp"), ("strides", "uintp")),
        ("byte_offset", "u8"),
    ],
    align=True,
)
NUMBERS = {"float": "f4", "int32_t": "i4", "int64_t": "i8", "uint64_t": "u8"}
LISTS = {"float": "aug_floats", "int32_t": "aug_ints"}

# They differ in all that the length of a parameter may depend on.
_PROBES: dict[str, Sequence[Shape]] = {
    "image": ((48, 64, 3), (90, 36, 1)),
    "voxel": ((12, 16, 20, 3), (18, 10, 8, 1)),
    "audio": ((4000,), (900, 2)),
    "misc": ((5, 6), (3, 4, 7), (2, 3, 4, 8)),
}
_DRAWS = 12
_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return
    co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default delete do
    double dynamic_cast else enum errno explicit export extern false float for friend goto i386 if imaginary inline int
    linux long mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected public
    register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast stderr
    stdin stdout struct switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual
    union unix unsigned using virtual void volatile while xor xor_eq"""
# Also what may be a type or a macro of some header: size_t, M_PI, NULL, I, __host__, aug_tensor.
_RESERVED = re.compile("|".join([*_KEYWORDS.split(), r"\w+_t", r"[A-Z][A-Z0-9_]+", "I", r"_[_A-Z]\w*", r"aug_\w*"]))


class NoSignature(Exception):
    """The case has a parameter that no field can hold."""


class Form(enum.Enum):
    FIXED = enum.auto()  # a number, or an array of them in the struct
    LIST = enum.auto()  # a count and up to `MOST_LISTED` numbers
    TENSOR = enum.auto()


class Field(NamedTuple):
    parameter: str
    name: str  # in C
    form: Form
    number: str  # of `NUMBERS`, or "" for a tensor in the type of the input or the output
    shape: Shape = ()  # of a fixed one
    choices: Sequence[str] = ()  # numbered from 1
    default: Any = None  # where a call lacks the parameter. With None, the field is all zeros
    tried: Sequence[Sequence[Any]] = ()  # for each probe, the values that were seen

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.form is Form.LIST:
            return np.dtype([("count", "i4"), ("values", NUMBERS[self.number], MOST_LISTED)])
        return TENSOR if self.form is Form.TENSOR else np.dtype((NUMBERS[self.number], self.shape))

    @property
    def declaration(self) -> str:
        if self.form is Form.FIXED:
            return f"{self.number} {self.name}{''.join(f'[{length}]' for length in self.shape)}"
        return f"{LISTS[self.number] if self.form is Form.LIST else 'aug_tensor'} {self.name}"


@dataclass(frozen=True)
class Signature:
    function: str
    inputs: int
    fields: Sequence[Field]
    origin: Field | None  # where the ROI starts, for an op whose result depends on that

    @property
    def members(self) -> list[Field]:
        return [*self.fields, *([self.origin] if self.origin else [])]

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        """The struct. C has no empty one."""
        members = [(each.name, each.dtype) for each in self.members]
        return np.dtype(members or [("unused", np.dtype("i4"))], align=True)

    @functools.cached_property
    def digest(self) -> str:
        facts = self.inputs, [(each.declaration, each.number, list(each.choices)) for each in self.members]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def function_name(suite: str, case: str) -> str:
    return f"{PREFIXES[suite]}_{in_ascii(case)}"


def in_ascii(text: str) -> str:
    return re.sub(r"\W", lambda found: "_" if found[0].isascii() else f"u{ord(found[0]):04x}", text, flags=re.ASCII)


def unlike(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def leaves(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [leaf for each in value for leaf in leaves(each)]
    if isinstance(value, np.ndarray):  # its ends and its type say enough
        return [value.min().item(), value.max().item()] if value.size else []
    return [] if value is None else [value.item() if isinstance(value, np.generic) else value]


def signature_of(suite: str, case: Case) -> Signature:
    """Raises NoSignature."""
    probes = _PROBES[suite]
    tried: dict[str, list[list[Any]]] = collections.defaultdict(lambda: [[] for _ in probes])
    for probe, shape in enumerate(probes):
        for name, value in _values(case, shape):
            tried[name][probe].append(value)

    rows, defaults = [subvariant.over(case.params) for subvariant in case.subvariants], _defaults(suite, case)
    named = dict.fromkeys([*case.params, *(name for row in rows for name in row), *case.fuzz, *tried])
    fields: list[Field] = []
    for name in (name for name in named if name not in ("roi", "rpp_compat")):
        default = [defaults[name]] if name in defaults and any(name not in row for row in rows) else []
        own = in_ascii(name)
        own = unlike(own + "_" * bool(_RESERVED.fullmatch(own)), {*named.keys() - {name}, *(f.name for f in fields)})
        field = _field(case, name, [*(value for values in tried[name] for value in values), *default])
        fields.append(field._replace(name=own, default=next(iter(default), None), tried=tried[name]))
    if case.sources.takes_roi and (case.sources.cut or not case.sources.crops):  # so it cannot be given as strides
        fields.append(Field("roi", "roi", Form.LIST, "int32_t" if case.sources.crops else "float"))
    origin = None
    if "origin" in case.needs and suite in ("image", "voxel"):
        name = unlike("origin", {each.name for each in fields})
        origin = Field("", name, Form.FIXED, "int32_t", (len(probes[0]) - 1,))
    return Signature(function_name(suite, case.name), case.sources.count, fields, origin)


def python_form(suite: str, case: Case) -> Callable[..., Any]:
    """Return what defines the op for a caller in Python: augprim's op for a case of ours, or else its maths."""
    maths = case.reference or case.judge
    assert maths is not None
    return (not case.declared_at and modules.augprim_op(f"{suite}_{case.name}")) or maths


def _defaults(suite: str, case: Case) -> dict[str, Any]:
    """A struct cannot leave a parameter out, as a call in Python can."""
    parameters = inspect.signature(python_form(suite, case)).parameters
    of_op = {name: each.default for name, each in parameters.items() if each.default is not None}
    known = (pair for own in (of_op, case.keywords, case.optional) for pair in own.items())
    return {name: value for name, value in known if value is not inspect.Parameter.empty}


def _values(case: Case, shape: Shape) -> Iterator[tuple[str, Any]]:
    """Yield the names of parameters, each with a value for a sample of this shape."""
    rng = np.random.default_rng(shape)
    depths = (case.formats.depths or [("U8", "U8")])[0]
    for subvariant in case.subvariants:
        draws = {**case.fuzz, **subvariant.fuzz}
        edges = [{name: edge} for name, draw in draws.items() for edge in draw.edges]
        further = [*edges, *case.edges.params, *case.edges.long, *subvariant.edges, case.optional]
        for number in range(_DRAWS):
            known: dict[str, Any] = {}
            info = SampleInfo(number, shape, shape, (0,) * len(shape), known, 0, [shape], depths)
            for name, value in _worked_out(subvariant.over(case.params), info, rng):
                known[name] = value
                yield name, value
            for setting in [draws] if number else [draws, *further]:
                yield from _worked_out(setting, info, rng)


def _worked_out(params: Params, info: SampleInfo, rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
    for name, value in params.items():
        with contextlib.suppress(Exception):  # a parameter may raise anything for a sample that it cannot take
            value = value.value(rng, info) if isinstance(value, Draw) else value
            yield name, value.value(info) if isinstance(value, PerSample) else value


def _field(case: Case, name: str, values: Sequence[Any]) -> Field:
    given = [value for value in values if value is not None]
    found = [leaf for value in given for leaf in leaves(value)]
    choices = sorted({leaf for leaf in found if isinstance(leaf, str)})
    if not given:
        raise NoSignature(f"its row gives no value of {name}, from which to tell the type")
    if not all(isinstance(leaf, str if choices else int | float) for leaf in found):
        raise NoSignature(f"the values of {name} are neither all numbers nor all strings")
    try:
        shapes = {np.shape(value) for value in given}
    except ValueError:
        raise NoSignature(f"{name} has rows of different lengths") from None
    number = "int32_t" if choices else _number(case, name, found)
    if name not in case.storage.tables and number and not any(isinstance(value, np.ndarray) for value in given):
        if len(shapes) == 1 and (choices or len(given) == len(values)) and all(shape := min(shapes)):
            return Field(name, name, Form.FIXED, number, shape, choices)
        if number in LISTS and all(len(shape) <= 1 and sum(shape) <= MOST_LISTED for shape in shapes):
            return Field(name, name, Form.LIST, number, (), choices)
    return Field(name, name, Form.TENSOR, number, (), choices)


def _number(case: Case, name: str, found: Sequence[float]) -> str:
    units = case.storage.units.get(name)
    if units in (Units.INPUT_ARRAY, Units.OUTPUT_ARRAY):
        return ""
    maths = case.reference or case.judge
    assert maths is not None
    parameter = inspect.signature(maths).parameters.get(name)
    # A row may happen to give only whole values of a real parameter.
    is_real = parameter and {"float", "int"} & set(re.findall(r"\w+", str(parameter.annotation))) == {"float"}
    if units or is_real or any(isinstance(leaf, float) for leaf in found):
        return "float"
    low, high = min(found, default=0), max(found, default=0)
    if low >= 0 and (high >= 2**31 or (case.judge and name == "seed")):
        return "uint64_t"
    return "int32_t" if low >= -(2**31) and high < 2**31 else "int64_t"
