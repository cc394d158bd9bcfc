"""Small ops that use the parts of the kernel contract which the public ops do not."""

import functools
import itertools
import operator

from augprim.calls.ops.image import image_op
from augprim.calls.parameters import choice, flag, integer, real
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import floor, maximum, minimum, rint, select, sqrt, to_float, to_int
from augprim.compiler.expr.leaves import SAMPLE, X, Y
from augprim.compiler.kernel.resize_filters import Filter
from seeded_calls import DEPTH_PAIRS, LAYOUT_PAIRS, Call, Variant

_SIZE = integer(1, size=2, planned=True)
_FILTERS = {"nearest": Filter(0.5), "linear": Filter(1), "tent": Filter(1, lambda t: maximum(1 - abs(t), 0), True)}
_ACROSS, _DOWN, _SEED, _SHARE = flag(), flag(), integer(), real(0, 1)
_FILTER, _WINDOW = choice(*_FILTERS), choice(1, 5, 31)


def _total(values):
    return functools.reduce(operator.add, values)


@image_op()
def flipped(src, src2, *, across=_ACROSS, down=_DOWN):
    return select(X < Y + 9, src.mirrored(across, down), src2)


@image_op()
def noisy(src, *, seed=_SEED):
    state = (X + leaves.field(0, "left")) * 0x9E3779B1 + (Y + leaves.field(0, "top")) * 0x85EBCA6B + SAMPLE + seed
    state = (state ^ state >> 15) * 0xC2B2AE35
    noise = to_float((state ^ state << 7) >> 20) / (sqrt(to_float(Y)) + 30)
    return select((state & 7) == 0, 255.0, src + rint(noise) - floor(noise * 0.3) + (state & 1023) // 37)


@image_op()
def displaced(src, src2, *, across=_ACROSS, down=_DOWN):
    offset = to_int(next(iter(src.mirrored(across, down)))) >> 4
    hop = to_int(next(iter(src2.at(X + offset, Y - offset))))
    return maximum(src.at(hop, Y), src2.sample(X * 0.7 - 2, Y * 1.1 + 0.3, "bilinear"))


@image_op()
def blurred(src, *, size=_WINDOW, share=_SHARE):
    def weighed(values):
        return _total(value * (share + n) for n, value in enumerate(values)) / size**2

    return src.window(size, "replicate", weighed, weighed)


@image_op()
def median(src):
    def middle(a, b, c):
        return maximum(minimum(a, b), minimum(maximum(a, b), c))

    def across(columns):
        lows, middles, highs = zip(*columns, strict=True)
        return middle(maximum(*lows), middle(*middles), minimum(*highs))

    return src.window(3, "constant", lambda taps: (minimum(*taps), middle(*taps), maximum(*taps)), across)


@image_op()
def floored(src, *, share=_SHARE):
    return maximum(src * share - 40.25, 0.0)


@image_op()
def sharpened(src, src2):
    return src2 * 2 - src.window(5, "replicate", _total, _total) / 25 + src.at(Y, X) * 0.125


@image_op()
def resized_and_shaded(src, *, size=_SIZE, filter_=_FILTER):
    return src.resized(_FILTERS[filter_], size) * 0.5 + ((X ^ Y) & 63)


def _mirror(rng):
    return {"across": bool(rng.integers(2)), "down": bool(rng.integers(2))}


def _size(rng):
    return {"size": tuple(map(int, rng.integers(1, 200, 2)))}


CALLS = [
    Call("flipped", {}, _mirror, inputs=2),
    Call("noisy", {}, lambda rng: {"seed": int(rng.integers(2**31 - 1))}),
    Call("displaced", {}, _mirror, inputs=2),
    *(Call("blurred", {"size": size}, lambda rng: {"share": rng.random()}) for size in (1, 5, 31)),
    Call("median", {}, lambda rng: {}),
    Call("sharpened", {}, lambda rng: {}, inputs=2),
    *(Call("resized_and_shaded", {"filter_": name}, _size, exact=name == "nearest") for name in _FILTERS),
]
VARIANTS = [Variant(*each) for each in itertools.product(CALLS, LAYOUT_PAIRS, DEPTH_PAIRS)]
