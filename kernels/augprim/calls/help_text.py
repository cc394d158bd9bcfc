"""The text of `help(op)`: the op's own docstring, and then what its declarations say of each argument."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable
from typing import Any

from augprim.batches.formats import PICTURE_DEPTHS
from augprim.calls.array_parameters import Array, Lookup, Rows
from augprim.calls.op import Op
from augprim.calls.parameters import (
    FLOAT_MAX,
    INT_MAX,
    PER_CHANNEL,
    RPP_COMPAT,
    Choice,
    IntegerChoice,
    Number,
    Seed,
    Switch,
    TextChoice,
)
from augprim.compiler.expr.primitives import BOOL, FLOAT

_CALLING = """A Batch gives a Batch; a plain array is one sample, and gives an array. Unless said otherwise,
a parameter is one value for the batch, or a sequence or Batch with one for each sample."""
_LEVELS = """A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
An integer result is rounded to the nearest, ties to even, and saturates."""
_SEED = "an integer in 0..2^64 - 1 repeats its draws, and None draws anew in each call. Each sample gets its own"
_OUT = "a Batch or array like the result, to write into and return; it must not overlap an input"
_ROI = {
    3: "(x, y, w, h): the op sees this rectangle as its whole image",
    4: "(x, y, z, w, h, d): the op sees this box as its whole volume",
}


def of(op: Op, common: bool = True) -> str:
    """Write the op's help. Without `common`, leave out what holds for all ops."""
    first, *others = op.inputs
    rows = {first: _source(op)} | dict.fromkeys(others, f"likewise, with as many samples as `{first}`")
    rows |= {parameter.name: _takes(op, parameter) for parameter in op.parameters}
    if common:
        meanings = {
            "roi": _ROI.get(op.rank or 0, ""),
            "layout": '"PKD<n>" or "PLN<n>": that of the result, which keeps its number of channels',
            "dtype": f"{_either([*_quoted(PICTURE_DEPTHS), 'the NumPy type'])}: the result's; usually that of `src`",
        }
        rows |= {name: meanings[name] for name in op.common} | {"out": _OUT}
    width = max(map(len, rows))
    table = "\n".join(f"    {name:<{width}}  {text}" for name, text in rows.items())
    storing = [f"{_LEVELS}\n{_floats(op)}"] if op.rank == 3 and "dtype" in op.common else []
    own = inspect.cleandoc(op.function.__doc__ or "")
    return "\n\n".join([*[own] * bool(own), *storing, f"Arguments:\n{table}", *[_CALLING] * common])


def accepted(op: Op, what: str) -> tuple[Any, ...]:
    """Return the "layouts", "depths" or "ranks" that an op declares for its inputs, if it does."""
    return getattr(op, what, None) or ()


def has_open_shape(op: Op, parameter: Number) -> bool:
    """Tell whether the count of numbers depends on the input's axes. The op then annotates the parameter as `Any`."""
    return bool(op.function.__annotations__.get(parameter.name) == "Any")


def _floats(op: Op) -> str:
    """Say what becomes of a float picture's range. Only a function that returns a pixel in levels has it cut."""
    declares = getattr(op, "keeps_range", False) or getattr(op, "only_moves", False)
    if declares or op.function.__annotations__.get("return") != "Expr":
        return "A float result keeps its range: it is not cut to 0..1."
    return "A float result is cut to 0..1, but for values that are only copied."


def _source(op: Op) -> str:
    ranks = accepted(op, "ranks")
    kinds = [_either(accepted(op, "layouts")), _either(accepted(op, "depths")), f"rank {_either(ranks)}" * bool(ranks)]
    return "; ".join(filter(None, ["a Batch or an array", *kinds]))


def _takes(op: Op, parameter: Number | Choice | Lookup | Rows | Array) -> str:
    if isinstance(parameter, Switch) and parameter.name != RPP_COMPAT.name:
        return "a bool"
    if isinstance(parameter, TextChoice):
        return "a string"
    if isinstance(parameter, Switch) and getattr(op, "only_moves", False):
        return "a bool, which changes nothing here"
    if isinstance(parameter, Switch):
        return "a bool: RPP's maths" + ", which cuts floats to 0..1" * getattr(op, "keeps_range", False)
    if isinstance(parameter, Seed):
        return _SEED
    if isinstance(parameter, IntegerChoice):
        return "an integer" + _range(parameter.options[0], parameter.options[-1], INT_MAX)
    if isinstance(parameter, Choice):
        return _either(_quoted(parameter.options))
    if isinstance(parameter, Lookup):
        return f"an array of shape [{', '.join(str(extent or 'any') for extent in parameter.shape)}]"
    if isinstance(parameter, Rows):
        nouns = "integers" if parameter.whole else "numbers"
        each = f"{nouns}, one for each channel" if parameter.width == PER_CHANNEL else f"{parameter.width} {nouns}"
        return f"any number of rows of {each}"
    if isinstance(parameter, Array):
        return "an array of numbers" + _range(parameter.low, math.inf, FLOAT_MAX)
    return _numbers(parameter, has_open_shape(op, parameter))


def _numbers(number: Number, is_open: bool) -> str:
    if number.type == BOOL:
        one, noun, bounds = "a bool", "bools", ""
    elif number.type == FLOAT:
        one, noun, bounds = "a number", "numbers", _range(number.low, number.high, FLOAT_MAX, number.excludes_low)
    else:
        one, noun, bounds = "an integer", "integers", _range(number.low, number.high, INT_MAX)
    if is_open and number.type != BOOL:
        return f"{noun}{bounds}, as described above"
    if number.size is None:
        return one + bounds
    if number.size == PER_CHANNEL:
        return f"{one}{bounds}, or one for each channel"
    count = f"{number.rows} rows of {number.size // number.rows}" if number.rows else number.size
    return f"{count} {noun}{bounds}"


def _range(low: float, high: float, most: float, excludes_low: bool = False) -> str:
    """Describe a range. A bound at `most` is only that of the type, and is left out."""
    low = math.nextafter(low, -math.inf) if excludes_low else low
    lower, upper = (str(end) if isinstance(end, int) else f"{end:g}" for end in (low, high))
    has_low, has_high = low > -most, high not in (most, math.inf)
    if has_low and has_high and not excludes_low:
        return f" in {lower}..{upper}"
    ends = [f" above {lower}" if excludes_low else f" from {lower} up"] * has_low + [f" at most {upper}"] * has_high
    return " and".join(ends)


def _quoted(options: Iterable[object]) -> list[object]:
    return [f'"{option}"' if isinstance(option, str) else option for option in options]


def _either(options: Iterable[object]) -> str:
    *most, last = [str(option) for option in options] or [""]
    return f"{', '.join(most)} or {last}" if most else last
