"""The N-dimensional cases. A sub-variant's name starts with its rank, such as "3d", and that is also its read mode."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from augsuite.cases.case import Case, Edges, Floats, Formats, Pairs, RppGolden, Sources, Storage, Subvariant, Tolerance
from augsuite.cases.parameters import Draw, Params, PerSample, SampleInfo, between, each, one_of, shared
from augsuite.errors import GoldenError
from augsuite.references import Array, nd, strips

RANKS = range(1, 7)
GIVEN = "_given"  # in the names of normalize's sub-variants that do not compute both statistics
TO_CHW = "_toCHW"
# By the number that `--broadcast` takes. RPP names the operand that keeps its shape; the last is our own.
BROADCASTS = ("", "_broadcast_input2", "_broadcast_input1", "_broadcast_both")

_INTEGERS = ("U8", "I8", "U16", "I16", "U32", "I32")
# F32 comes first, as it does in RPP's QA: a case's first depth is that of its goldens and of performance QA.
_FLOATS = ("F32", "F16")
_KEPT = tuple((depth, depth) for depth in (*_FLOATS, "U8", "I8"))
_TO_FLOAT = (("F32", "F32"), ("F16", "F16"), ("U8", "F32"), ("I8", "F32"))

_MOVED = Tolerance(dict.fromkeys(("U8", "I8", *_FLOATS), 0), "values are only moved", moves=True)
_BITWISE = Tolerance(dict.fromkeys(_INTEGERS, 0), "integers are exact")
_ONE_ROUNDING = Tolerance(
    dict.fromkeys(_INTEGERS, 0) | {"F16": 2.0**-25, "F32": 2.0**-149},
    "integers are exact, and a float is rounded once, to the nearest",
    relative={"F16": 2.0**-11, "F32": 2.0**-24},
)
_QUOTIENT = Tolerance(
    {"F16": 2.0**-24, "F32": 2.0**-149},
    "a quotient of integers is rounded three times, and one that comes from a reciprocal twice",
    relative={"F16": 2.0**-11 + 2.0**-22, "F32": 2.0**-22},
)
_LOGARITHM = Tolerance(
    {"F16": 2.0**-24, "F32": 2.0**-126},
    "four units in the last place, or one of F16, also where the result is near 0",
    relative={"F16": 2.0**-10, "F32": 2.0**-21},
)
_FLAG = shared(one_of(False, True))
_SIX_DIGITS = Tolerance({"F32": 1e-5}, "RPP's goldens were rounded to six digits")
_SIX_DIGITS_OF_FLOAT32 = Tolerance(
    {"F32": 5e-6}, "RPP's goldens were worked out in float32, and rounded to six digits", relative={"F32": 5e-6}
)
_PAIRWISE = 2.0**-20  # the error of a pairwise float32 sum, as a share of the sum of its terms' sizes


def _running_terms(params: Params) -> int:
    """Count the terms of each of a sample's running sums, if it has those. Each may round it by 2^-24."""
    shape = params["source"].shape
    terms = math.prod(shape[axis] for axis in nd.reduced_axes(params["axis_mask"], len(shape)))
    return terms if params.get("sums") == "running" else 0


def _drift(params: Params) -> Array:
    """How far each group's results move with a float32 mean, and with the rounding of a sum that holds `shift`."""
    x, mask = params["source"], params["axis_mask"]
    centre, gain = nd.centre_and_gain(x, mask, params["mean"], params["std_dev"], params["scale"])
    size = nd.average(x, mask, lambda values, _: np.abs(values)) if params["mean"] is None else np.abs(centre)
    terms = _running_terms(params) if params["mean"] is None else 0
    # If equal values do not add up exactly, the mean's error is all of their deviation, and is scaled to 1.
    is_noise = (terms > 2) & (gain == 0) & ((centre % 1 != 0) | (size * terms > 2**24))
    moved = (_PAIRWISE + terms * 2.0**-24) * np.nan_to_num(size * np.abs(gain), posinf=0)
    return np.asarray(moved + is_noise * abs(params["scale"]) * (1 + _PAIRWISE) + _PAIRWISE * abs(params["shift"]))


def _is_checked_in_strips(params: Params) -> bool:
    """A strip does not say which groups it holds, so each of its values is allowed what the worst group is."""
    return bool(params["source"].size > strips.STRIP_VALUES)


def _limits_of_values(expected: Array, params: Params) -> Array:
    """The root halves the error of a running sum of squares."""
    share = _running_terms(params) * 2.0**-25 if params["std_dev"] is None else 0
    stretch = np.nan_to_num(np.abs(expected - params["shift"]), posinf=0) * share if share else 0
    return np.asarray(stretch + (0 if _is_checked_in_strips(params) else _drift(params)))


_NORMALIZED = Tolerance(
    {"F16": 2.0**-24, "F32": 2.0**-126},
    "pairwise float32 sums: the mean may be off by 2^-20 of its terms' size, which a small deviation magnifies",
    relative={"F16": 2.0**-10, "F32": _PAIRWISE},
    extra=lambda params: float(_drift(params).max()) if _is_checked_in_strips(params) else 0,
    by_value=_limits_of_values,
)


def rank_of(read_mode: str) -> int:
    return int(read_mode[0])


def at(rank: int, suffix: str = "", **fields: Any) -> Subvariant:
    name = f"{rank}d{suffix}"
    return Subvariant(name, title=name, read_mode=f"{rank}d", **fields)


def _permutations(rank: int) -> Iterator[Subvariant]:
    """RPP's exchange two neighbours. Like a reversal, that is its own inverse, which a rotation is not."""
    axes = tuple(range(rank))
    for order in range(1, rank):
        perm = (*axes[: order - 1], order, order - 1, *axes[order + 1 :])
        yield at(rank, f"_permOrder{order}", params={"perm": perm})
    if rank != 2:
        yield at(rank, "_reversed", params={"perm": axes[::-1]})
    if rank > 2:
        rotations = each(*((*axes[by:], *axes[:by]) for by in (-1, 1)))
        any_order = Draw(lambda rng, _: tuple(rng.permutation(rank).tolist()))
        yield at(rank, "_rotated", params={"perm": rotations}, fuzz={"perm": any_order})


def _masks(rank: int) -> Iterator[Subvariant]:
    """The case's own `mean` and `std_dev` serve where a sub-variant does not set them."""
    computed = {"mean": None, "std_dev": None}
    for mask in range(1, 2**rank):
        yield at(rank, f"_axisMask{mask}", params={"axis_mask": mask, **computed})
    if rank == 3:
        yield at(rank, f"_axisMask3{TO_CHW}", params={"axis_mask": 3, **computed}, output_axes=(2, 0, 1))
    for mask in range(1, 2**rank):
        yield at(rank, f"_axisMask{mask}{GIVEN}MeanStddev", params={"axis_mask": mask})
    yield at(rank, f"_axisMask1{GIVEN}Mean", params={"axis_mask": 1, **computed, "mean": each(7.0, -20.5, 90.25)})
    yield at(rank, f"_axisMask1{GIVEN}Stddev", params={"axis_mask": 1, **computed, "std_dev": each(40.5, 0.0, 3.0)})


def _statistic(low: float, high: float) -> PerSample:
    """An array that holds a 0. Every other mask's has the reduced axes dropped."""

    def value(sample: SampleInfo) -> Array:
        mask = sample.params["axis_mask"]
        rng = np.random.default_rng((sample.number, mask, round(high)))
        values = rng.uniform(low, high, nd.statistics_shape(sample.shape, mask)).astype(np.float32)
        values.flat[1:2] = 0
        return values.squeeze(nd.reduced_axes(mask, values.ndim)) if mask % 2 else values

    return PerSample(value)


def _rpp_statistic(half: int) -> PerSample:
    """RPP's file holds the means and then the deviations, each for one mask after another."""

    def value(sample: SampleInfo) -> Array:
        assert sample.path is not None
        rank, mask = len(sample.shape), sample.params["axis_mask"]
        path = sample.path.with_name(f"{rank}d_mean_std.bin")
        sizes = [math.prod(nd.statistics_shape(sample.shape, other)) for other in range(1, 2**rank)]
        if not path.is_file() or path.stat().st_size != 2 * 4 * sum(sizes):
            raise GoldenError(f"{path} is missing or damaged: it should hold {2 * sum(sizes)} float32 values")
        values = np.fromfile(path, "<f4", sizes[mask - 1], offset=4 * (half * sum(sizes) + sum(sizes[: mask - 1])))
        return values.reshape(nd.statistics_shape(sample.shape, mask))

    return PerSample(value)


def _squarable(x: Array) -> Array:
    """Statistics may be kept in float32, whose range does not hold the squares of its own ends."""
    return np.where(np.abs(x) < 2.0**-50, 0, np.clip(x, -(2.0**50), 2.0**50))


def _joined(x: Array, axis: int) -> tuple[Array, Array]:
    """The second input has the values in reverse, and another size on the axis."""
    size = x.shape[axis] + 1 if x.shape[axis] < 3 else x.shape[axis] // 2 + 1
    return x, np.resize(x.ravel()[::-1], (*x.shape[:axis], size, *x.shape[axis + 1 :]))


def _axes(rank: int) -> Iterator[Subvariant]:
    for axis in range(rank):
        yield at(rank, f"_axisMask{axis}", params={"axis": axis}, operands=functools.partial(_joined, axis=axis))


def _broadcast(x: Array, kind: int) -> tuple[Array, Array]:
    """As in RPP, the operand that is cut down is the flat input from its second value on."""

    def cut(axes: Sequence[int]) -> Array:
        return np.resize(np.roll(x, -1), [1 if axis in axes else size for axis, size in enumerate(x.shape)])

    if kind == 3:
        return cut(range(0, x.ndim, 2)), cut(range(1, x.ndim, 2))
    other = cut([x.ndim - 1] if kind else [])
    return (other, x) if kind == 1 else (x, other)


def _broadcasts(rank: int) -> Iterator[Subvariant]:
    for kind, suffix in enumerate(BROADCASTS):
        yield at(rank, suffix, operands=functools.partial(_broadcast, kind=kind))


def _every_rank(subvariants: Callable[[int], Iterator[Subvariant]]) -> list[Subvariant]:
    return [subvariant for rank in RANKS for subvariant in subvariants(rank)]


def _case(number: int, name: str, depths: Pairs, inputs: int = 1, source: Any = None, **fields: Any) -> Case:
    fields.setdefault("subvariants", [at(rank) for rank in RANKS])
    fields.setdefault("edges", Edges(floats=Floats.ANY))
    formats, sources = Formats(depths=depths, implied=("dtype",)), Sources(inputs, source, takes_roi=False)
    return Case(number, name, "", formats=formats, sources=sources, storage=Storage(raw=True), **fields)


def _operator(number: int, name: str, function: np.ufunc, types: Sequence[str]) -> Case:
    return _case(
        number,
        f"tensor_{name}_tensor",
        reference=nd.operator(function),
        inputs=2,
        subvariants=_every_rank(_broadcasts),
        depths=[(depth, "F32" if function is np.divide and depth in _INTEGERS else depth) for depth in types],
        needs=("depths",),
        tolerance=_BITWISE if types == _INTEGERS else _QUOTIENT if function is np.divide else _ONE_ROUNDING,
    )


CASES = (
    _case(
        0,
        "transpose",
        reference=nd.transpose,
        subvariants=_every_rank(_permutations),
        depths=_KEPT,
        rpp=RppGolden(tolerance=_SIX_DIGITS),
        tolerance=_MOVED,
    ),
    _case(
        1,
        "normalize",
        reference=nd.normalize,
        subvariants=_every_rank(_masks),
        source=_squarable,
        edges=Edges(),
        depths=_TO_FLOAT,
        needs=("depths",),
        params={
            "mean": _statistic(-30, 120),
            "std_dev": _statistic(2, 80),
            "scale": each(1.0, 2.5, 0.375),
            "shift": each(0.0, -1.25, 3.0),
        },
        fuzz={"scale": between(-4, 4), "shift": between(-4, 4), "rpp_compat": _FLAG},
        rpp=RppGolden(
            {"mean": _rpp_statistic(0), "std_dev": _rpp_statistic(1), "scale": 1.0, "shift": 0.0},
            tolerance=_SIX_DIGITS_OF_FLOAT32,
        ),
        tolerance=_NORMALIZED,
    ),
    _case(
        2,
        "log",
        reference=nd.log,
        depths=_TO_FLOAT,
        needs=("depths",),
        fuzz={"absolute": _FLAG, "rpp_compat": _FLAG},
        optional={"absolute": True},
        rpp=RppGolden(tolerance=_SIX_DIGITS_OF_FLOAT32),
        tolerance=_LOGARITHM,
    ),
    _case(
        3,
        "concat",
        reference=nd.concat,
        inputs=2,
        subvariants=_every_rank(_axes),
        depths=_KEPT,
        rpp=RppGolden(tolerance=_SIX_DIGITS, operands=lambda x: (x, x)),
        tolerance=_MOVED,
    ),
    _case(
        4,
        "log1p",
        reference=nd.log1p,
        depths=(("I16", "F32"), ("F32", "F32")),
        fuzz={"absolute": _FLAG},
        optional={"absolute": True},
        rpp=RppGolden(operands=lambda x: (np.trunc(x),), tolerance=_SIX_DIGITS_OF_FLOAT32),
        tolerance=_LOGARITHM,
    ),
    _operator(5, "and", np.bitwise_and, _INTEGERS),
    _operator(6, "or", np.bitwise_or, _INTEGERS),
    _operator(7, "xor", np.bitwise_xor, _INTEGERS),
    _operator(8, "add", np.add, _FLOATS + _INTEGERS),
    _operator(9, "subtract", np.subtract, _FLOATS + _INTEGERS),
    _operator(10, "multiply", np.multiply, _FLOATS + _INTEGERS),
    _operator(11, "divide", np.divide, _FLOATS + _INTEGERS),
)
