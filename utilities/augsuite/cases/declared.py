"""Turns what `@augsuite.case` was told into a row like those of our tables."""

from __future__ import annotations

import inspect
import itertools
import math
import numbers
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from augprim.batches.formats import DEPTHS
from augsuite.cases import audio, misc
from augsuite.cases.case import Case, Edges, Floats, Formats, Pairs, Sources, Storage, Subvariant, Tolerance
from augsuite.cases.image.common import arithmetic, of_any_size
from augsuite.cases.own_reference import OwnReference
from augsuite.cases.parameters import Draw, Params, between, each, one_of, several, shared, whole
from augsuite.decorators import Declaration
from augsuite.errors import UsageError
from augsuite.references import Array, strips

FIRST_NUMBER = 1000  # those below are ours
_BY_NAME = range(100_000, 1_000_000)
_RESERVED = ("out", "roi", "layout", "dtype", "rpp_compat", "seed")  # they mean something else to a kernel
_FLOAT_SHARE = 1e-5  # of the range: what some dozens of float32 operations, exp and pow among them, may lose
_ROUNDING = {"F16": 2.0**-11, "F32": 2.0**-24}
_SMALLEST = {"F16": 2.0**-25, "F32": 2.0**-126}
_MOST_VARIANTS = 64
_FLOATS = {"levels": Floats.LEVELS, "usual": Floats.USUAL, "finite": Floats.FINITE, "any": Floats.ANY}
_ARRAY_DEPTHS = tuple((depth, depth) for depth in ("F32", "F16", "U8", "I8"))


class SuiteFormats(Protocol):
    """The part of a `Domain` that says which formats it has."""

    layouts: Pairs
    depths: Pairs
    more_depths: Pairs

    @property
    def depth_names(self) -> list[str]: ...

    def has_layout(self, name: str) -> bool: ...


def to_case(declared: Declaration, formats: SuiteFormats) -> Case:
    """Raises UsageError."""
    try:
        return _case(declared, formats)
    except ValueError as error:
        raise UsageError(f"{declared.place}: the case {declared.name}: {error}") from None


def _case(declared: Declaration, formats: SuiteFormats) -> Case:
    all_layouts, all_depths = formats.layouts, formats.depths
    name, suite = declared.name, declared.suite
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError("its name goes into those of C functions and files: give name= in ASCII letters, digits and _")
    count, defaults = _inputs_and_defaults(declared)
    values = {key: value for key, value in {**defaults, **declared.params}.items() if key not in declared.variants}
    params = {key: _parameter(key, value) for key, value in values.items()}
    if unknown := declared.fuzz.keys() - params.keys():
        raise ValueError(f"fuzz has {min(unknown)}, which is not one of its params")
    if suite == "misc":  # an array's depth changes only where the case says so
        all_depths = [(source, source) for source, _ in all_depths]
    layouts = _chosen("layouts", declared.layouts, all_layouts, formats.has_layout)
    depths = _chosen("depths", declared.depths, [*all_depths, *formats.more_depths], formats.depth_names.__contains__)
    more_depths = () if depths else formats.more_depths
    depths = depths or (_ARRAY_DEPTHS if suite == "misc" else all_depths)
    if declared.floats not in _FLOATS:
        raise ValueError(f"floats must be one of {', '.join(_FLOATS)}, not {declared.floats!r}")
    reference = OwnReference(declared, layouts or all_layouts)
    return Case(
        _number(declared),
        name,
        "own_cases",
        _tolerance(declared, [target for _, target in (*depths, *more_depths)]),
        strips.pointwise(reference) if declared.pointwise and suite == "image" else reference,
        params=params,
        fuzz={key: _draw(key, spec, values[key]) for key, spec in declared.fuzz.items()},
        subvariants=_subvariants(declared, count),
        formats=Formats(layouts, depths, implied=["dtype"] if suite == "misc" else [], more_depths=more_depths),
        sources=Sources(count, takes_roi=suite in ("image", "voxel")),
        storage=Storage(raw=suite == "misc", keeps_range=declared.keeps_range and suite == "image"),
        edges=Edges(floats=_FLOATS[declared.floats]),
        declared_at=declared.place,
    )


def _number(declared: Declaration) -> int:
    """Histories and sweeps go by the number, so it must not depend on which other cases there are."""
    if declared.number is None:
        return _BY_NAME[zlib.crc32(declared.name.encode()) % len(_BY_NAME)]
    if not _is_whole(declared.number) or declared.number < FIRST_NUMBER:
        raise ValueError(f"number must be a whole number from {FIRST_NUMBER} up, not {declared.number!r}")
    return declared.number


def _inputs_and_defaults(declared: Declaration) -> tuple[int, Params]:
    signature, given = inspect.signature(declared.function), [*declared.params, *declared.variants]
    named = [own for own in signature.parameters.values() if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)]
    defaults = {own.name: own.default for own in named if own.default is not own.empty}
    needed = [own for own in named if own.name not in (*given, *defaults)]
    if clash := [key for key in (*given, *defaults, *(own.name for own in needed)) if key in _RESERVED]:
        raise ValueError(f"a parameter cannot be called {clash[0]}, which the suite passes to kernels itself")
    inputs = [own for own in needed if own.kind is not own.KEYWORD_ONLY]
    if lacking := [own.name for own in needed if own not in inputs[:2]]:
        raise ValueError(f"params has no value for {lacking[0]}")
    if not inputs:
        raise ValueError("its function must take a sample, or two, before its parameters")
    try:
        signature.bind(*inputs, **dict.fromkeys(given))
    except TypeError as error:
        raise ValueError(f"its function does not take what it is to be given: it {error}") from None
    return len(inputs), defaults


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        return tuple(_plain(key, part) for part in value)
    if isinstance(value, str | int | float | None) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf"):
        return value
    raise ValueError(f"{key} is {value!r}, but must be a number, a string, a tuple of those, or a NumPy array")


def _parameter(key: str, value: Any) -> Any:
    if callable(value):
        raise ValueError(f"{key} is a function, but must be a value, or a list of them that the samples take in turn")
    if isinstance(value, list) and value:
        return each(*(_plain(key, own) for own in value))
    return _plain(key, value)


def _draw(key: str, spec: Any, value: Any) -> Draw:
    usual = value if isinstance(value, list) else [value]
    if isinstance(spec, list | range) and spec:
        choices = [_plain(key, own) for own in spec]
        if any(isinstance(own, np.ndarray) for own in choices):
            return Draw(lambda rng, _: choices[rng.integers(len(choices))], edges=choices)
        # As in our ops, an option that is no number is one for the whole batch.
        return shared(one_of(*choices)) if isinstance(choices[0], str | bool) else one_of(*choices)
    if not (isinstance(spec, tuple) and len(spec) == 2 and all(map(_is_number, spec)) and spec[0] <= spec[1]):
        raise ValueError(f"fuzz has {key}={spec!r}, but takes a pair (lowest, highest) or a list of choices")
    if isinstance(usual[0], np.ndarray | str | bool) or len({np.shape(own) for own in usual}) > 1:
        raise ValueError(f"fuzz has a range for {key}, which is neither a number nor a tuple: give a list of choices")
    is_whole = all(map(_is_whole, spec)) and np.asarray(usual).dtype.kind == "i"
    draw = whole(*map(int, spec)) if is_whole else between(*map(float, spec))
    for length in reversed(np.shape(usual[0])):
        draw = several(*[draw] * length)
    return draw


def _chosen(what: str, words: Sequence[str] | None, pairs: Pairs, is_known: Callable[[str], bool]) -> Pairs | None:
    """Names select the suite's pairs among them. "A>B" is one pair, which the suite need not have."""
    if words is None:
        return None
    known = list(dict.fromkeys(name for pair in pairs for name in pair if name))
    parts = [tuple(part.strip().upper() for part in word.split(">")) for word in words]
    for word, own in zip(words, parts, strict=True):
        if len(own) > 2 or not all(name and is_known(name) for name in own):
            raise ValueError(f"{what} has {word!r}, but this suite has {', '.join(known) or 'none'}")
    alone = [own[0] for own in parts if len(own) == 1]
    changes = [pair for pair in pairs if set(pair) <= set(alone)]
    if not parts:
        raise ValueError(f"{what} is empty")
    return list(dict.fromkeys([*((own[0], own[-1]) for own in parts), *changes]))


def _tolerance(declared: Declaration, depths: Sequence[str]) -> Tolerance:
    given = declared.within if isinstance(declared.within, Mapping) else dict.fromkeys(depths, declared.within)
    if unknown := given.keys() - set(depths):
        raise ValueError(f"within has {min(unknown)!r}, but its results are {', '.join(dict.fromkeys(depths))}")
    if wrong := [limit for limit in given.values() if limit is not None and not (_is_number(limit) and limit >= 0)]:
        raise ValueError(f"within must be a number from 0 up, or such numbers by depth, not {wrong[0]!r}")
    stated = {depth: float(limit) for depth, limit in given.items() if limit is not None}
    why, leans = "the case's own limit", any(limit > 1 for depth, limit in stated.items() if depth not in _ROUNDING)
    if declared.suite == "image":
        limits = {**arithmetic(why, float32=_FLOAT_SHARE).limits}
        for depth, levels in stated.items():
            if depth in _ROUNDING:
                limits[depth] = arithmetic(why, float32=levels / 255 + 2.0**-23).limits[depth]
            else:
                limits[depth] = levels * DEPTHS[depth].span / 255
        tolerance = Tolerance(limits, why, leans=leans)
        return of_any_size(tolerance) if declared.keeps_range else tolerance
    limits = {depth: max(stated.get(depth, depth not in _ROUNDING), _SMALLEST.get(depth, 0)) for depth in depths}
    # Golden or not, a float is rounded twice at most. Without a stated limit, terms as large as the peak may cancel.
    relative = {depth: 2 * share for depth, share in _ROUNDING.items()}
    is_stated = all(depth in stated for depth in depths if depth in _ROUNDING)
    return Tolerance(limits, why, relative=relative, by_value=None if is_stated else _share_of_peak, leans=leans)


def _share_of_peak(expected: Array, _: Params) -> Array:
    return np.asarray(_FLOAT_SHARE * np.abs(expected[np.isfinite(expected)]).max(initial=0))


def _subvariants(declared: Declaration, count: int) -> list[Subvariant]:
    for key, choices in declared.variants.items():
        if not isinstance(choices, list | tuple | range) or not choices:
            raise ValueError(f"variants has {key}={choices!r}, but takes a list of values")
    if math.prod(map(len, declared.variants.values())) > _MOST_VARIANTS:
        raise ValueError(f"variants gives over {_MOST_VARIANTS} combinations: move some to fuzz")
    columns = [[(key, _plain(key, value)) for value in choices] for key, choices in declared.variants.items()]
    settings = [dict(pairs) for pairs in itertools.product(*columns)]
    names = ["_".join(key + _word(value) for key, value in own.items()) for own in settings]
    if len({name.lower() for name in names}) < len(names):
        raise ValueError("variants has values that are alike, or that differ only in letter case or punctuation")

    def operands(sample: Array) -> tuple[Array, ...]:
        first = audio.mono(sample) if declared.suite == "audio" else sample
        return (first, np.flip(first))[:count]

    if declared.suite == "misc":
        pairs = itertools.product(misc.RANKS, zip(names, settings, strict=True))
        return [misc.at(rank, name and f"_{name}", params=own, operands=operands) for rank, (name, own) in pairs]
    made = operands if declared.suite == "audio" or (declared.suite == "voxel" and count == 2) else None
    return [Subvariant(name, own, operands=made) for name, own in zip(names, settings, strict=True)]


def _word(value: Any) -> str:
    text = str(value).replace("-", "m").replace(".", "p")
    return "x".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", text))
