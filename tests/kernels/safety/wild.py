"""Seeded arguments at the ends of what an op declares, and beyond them."""

import itertools
import math

import numpy as np

from augprim.calls.array_parameters import Array, Grid, Lookup
from augprim.calls.parameters import FLOAT_MAX, Choice, IntegerChoice, Number
from augprim.compiler.expr.primitives import FLOAT
from every_op import VALUES, declared, inputs, keywords, required

_ENDS = [sign * (2**bits - less) for bits in (8, 15, 16, 24, 30, 31, 32, 63, 64) for less in (0, 1) for sign in (1, -1)]
_REALS = [math.nan, math.inf, -math.inf, FLOAT_MAX, -FLOAT_MAX, 1e300, 1e19, -1e19, 1e-9, 1e-38, 1e-45, 5e-324, -0.0]
_SIDES = [1, 1, 2, 3, 4, 6, 8, 15, 16, 17, 33, 64, 66]
_LONG_SIDES = [255, 1030, 4099, 32768, 65538]


def pick(rng, options):
    return options[rng.integers(len(options))]


def number(rng, parameter, like):
    """Mostly one that the parameter takes, since those reach the kernel."""
    is_number = isinstance(parameter, Number)
    low, high = (parameter.low, parameter.high) if is_number else (-(2**31), 2**31)
    is_real = parameter.type == FLOAT if is_number else isinstance(like, float)
    small = [int(n) for n in rng.integers(-3, 70, 12)] + [0, 1, 2, -1]
    options = [*_ENDS, *small, *[low, high] * 4]
    if is_real:
        options += [*_REALS * 2, *(rng.normal(size=12) * 10.0 ** rng.integers(-3, 12, 12)).tolist()]
    return pick(rng, [n for n in options if low <= n <= high] if rng.random() < 0.9 else [*options, math.nan])


def changed(rng, parameter, value):
    """`value`, with some of its numbers replaced."""
    if isinstance(value, np.ndarray | list | tuple):
        entries = value.tolist() if isinstance(value, np.ndarray) else value
        sure = rng.integers(max(len(entries), 1))
        return [changed(rng, parameter, v) if n == sure or rng.random() < 0.3 else v for n, v in enumerate(entries)]
    return number(rng, parameter, value)


def array(rng, shape, dtype):
    """Any bits at all, or small numbers with extremes among them."""
    size, dtype = math.prod(shape), np.dtype(dtype)
    if dtype.kind != "f" or rng.random() < 0.2:
        return rng.integers(0, 256, size * dtype.itemsize, np.uint8).view(dtype).reshape(shape)
    values = rng.uniform(-1, pick(rng, [1, 9, 70]), size)
    values = np.where(
        rng.random(size) < pick(rng, [0, 0.02, 0.5]), rng.choice([*_REALS, *map(float, _ENDS)], size), values
    )
    with np.errstate(over="ignore"):
        return values.astype(dtype).reshape(shape)


def sides(rng, count):
    """Of few values in all, but perhaps with one side very long, or none at all."""
    found, luck = [pick(rng, _SIDES[: 13 if count < 3 else 9 if count < 4 else 4]) for _ in range(count)], rng.random()
    if luck < 0.2:
        found = [pick(rng, [1, 2]) for _ in found]
    if luck < 0.27:
        found[rng.integers(count)] = pick(rng, _LONG_SIDES) if luck < 0.2 else 0
    return found


def shape(rng, layout, rank):
    return _with_channels(layout, sides(rng, rank - bool(layout)))


def roomy(layout, rank, side):
    return _with_channels(layout, [side] * (rank - bool(layout)))


def _with_channels(layout, sides):
    return (*sides,) if layout is None else (*sides, 3) if layout == "PKD3" else (int(layout[-1]), *sides)


def kinds(rng, name):
    """Layouts, ranks and types that the op may take; the last is one that it does."""
    usual = inputs(name, [1])[0]
    layouts = ["PKD3", "PLN3", "PLN1"] if usual.layout else [None]
    ranks = [usual.ndim] if usual.layout else [1, 2, 3, 5]
    dtypes = ["u1", "i1", "f2", "f4"] if usual.layout else ["u1", "i1", "i2", "u4", "f2", "f4"]
    every = list(itertools.product(layouts, ranks, dtypes))
    return [*(every[n] for n in rng.permutation(len(every))), (usual.layout, usual.ndim, usual.dtype)]


def usual(name, rank):
    return required(name) | ({"perm": tuple(range(rank))[::-1]} if "perm" in keywords(name) else {})


def options(rng, name):
    """Those that are compiled in. One set serves many calls, since each costs a kernel."""
    fixed = {key: p for key, p in declared(name).items() if type(p) is Choice and key != "mode"}
    return {key: pick(rng, p.options) for key, p in fixed.items()}


def parameters(rng, name, values, count):
    """`values`, with a few of the op's parameters made wild."""
    known = declared(name)
    free = [key for key in keywords(name) if key not in ("out", "layout", "dtype")]
    free = [key for key in free if type(known.get(key)) is not Choice or key == "mode"]
    values = dict(values)
    for key in rng.permutation(free)[: pick(rng, [0, 1, 1, 1, 2, 2, 3, 9])].tolist():
        parameter, start = known.get(key), values.get(key, keywords(name)[key])
        if start is None and key == "roi":
            start = (0, 0, 0, 1, 1, 1) if name.startswith("voxel") else (0, 0, 1, 1)
        if start is None and key == "size" and name.startswith("voxel"):
            start = (2, 5, 7)
        each = [_value(rng, parameter, VALUES.get(key, 1) if start is None else start) for _ in range(count)]
        values[key] = each if rng.random() < 0.3 else each[0]
    if values.keys() & {"resize_shorter", "resize_longer"}:
        del values["size"]
    return values


def _value(rng, parameter, start):
    if isinstance(parameter, Lookup):
        open_ = iter(sides(rng, 3) if isinstance(parameter, Grid) else [*sides(rng, 2), pick(rng, [1, 3])])
        extents = [next(open_) if n is None else n for n in parameter.shape]
        dtype = parameter.dtype or getattr(start, "dtype", "f4")
        return array(rng, getattr(start, "shape", extents) if rng.random() < 0.6 else extents, dtype)
    if isinstance(parameter, Array):
        return array(rng, (pick(rng, [0, 1, 512, 512]),), "f8")
    if isinstance(parameter, IntegerChoice):
        return pick(rng, [start, start, 0, 2**24, 2**31 - 1, 2**31])
    if isinstance(parameter, Choice):
        return pick(rng, parameter.options)
    if isinstance(parameter, Number) and parameter.size not in (None, -1) and np.ndim(start) == 0:
        start = [start] * parameter.size
    return changed(rng, parameter, start)
