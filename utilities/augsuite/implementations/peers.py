"""What the adapters of other libraries share: tables of ops and of other maths, arguments, and ops made of others."""

from __future__ import annotations

import importlib
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np

from augprim.batches.formats import LAYOUTS, depth_name
from augsuite import conventions
from augsuite.cases import Params
from augsuite.cases.parameters import roi_slices
from augsuite.conventions import Choices, Mark
from augsuite.implementations.contract import PreparedCall, Request, UnsupportedFormat, is_packed
from augsuite.references import Array, audio
from augsuite.references.image.color import color_jitter
from augsuite.references.image.filters import SOBEL, emboss_weights

U8 = ("uint8",)
BOTH_DEPTHS = ("uint8", "float32")
WITH_U16 = (*BOTH_DEPTHS, "uint16")
WITH_16_BITS = (*WITH_U16, "int16")
_OUTSIDE = 3  # pixels beyond the edge, from where no tap reaches the picture


class Op(NamedTuple):
    function: Callable[..., Any]  # its form is the adapter's own business
    dtypes: Sequence[str] = BOTH_DEPTHS
    changes: Sequence[str] = ()  # of "layout" and "dtype", those that the output need not share with the input
    takes_roi: bool = True
    takes: Sequence[str] = ()  # of the case's optional keywords, and of hq_resize's beyond its size and filter
    most_packed: int = 0  # if any, it takes pictures of any number of planes, and of up to so many packed channels


@dataclass(frozen=True)
class Difference:
    """The same work by other maths. As with `augsuite.differs`, it is checked by a `convention` or `within` a limit.

    With neither, it is only a note, and excuses nothing.
    """

    op: str
    why: str
    when: Params = field(default_factory=dict)  # see `Request.meets`
    shifts_later_ways: bool = False  # they show the picture a few pixels off, so their values cannot be compared
    convention: str | Choices | None = None
    within: float | Callable[[Params], float] | None = None  # a function takes a sample's parameters and "shape"

    def mark(self, sample: Params) -> Mark:
        within = self.within(sample) if callable(self.within) else self.within
        return Mark.of(self.why, self.convention, within, self.when)


NAN_ON_THE_HORIZON = Difference(
    "image_warp_perspective",
    "a pixel on the horizon may be NaN",
    {"interpolation": "bilinear"},
    convention={"warp_infinity": "undefined"},
)
NORMALIZES_BYTES = Difference(
    "image_resize_mirror_normalize",
    "it keeps bytes between its steps",
    {"dtype": "uint8"},
    convention={"between_steps": "stored"},
)


HQ_FILTER_KEYWORDS = ("min_interpolation", "mag_interpolation", "antialias")
ANTIALIASED_AS_HQ = {"triangular": "linear", "lanczos": "lanczos", "gaussian": "gaussian"}  # resize's, as hq_resize's
TABLE_ERROR = 1  # in levels: of a filter that is interpolated in a table of 32 steps to a pixel


def resized_as_hq(*ops: str) -> list[Difference]:
    """For a library whose antialiasing resize is DALI's."""
    return [
        *(Difference(op, "its filter is a table", {"interpolation": "lanczos"}, within=TABLE_ERROR) for op in ops),
        *(
            Difference(
                op,
                "its filter is a table, and it may take or drop a tap at the window's very end",
                {"interpolation": "gaussian"},
                convention={"gaussian_window": "lopsided"},
                within=TABLE_ERROR + 5,  # such a tap has up to 2 % of the weight
            )
            for op in ops
        ),
    ]


def hq_region(shape: Sequence[int], params: Params) -> Sequence[float]:
    """hq_resize's (x, y, width, height). Raises NotImplementedError for a size that would stretch that."""
    if not all(side and side == round(side) for side in np.ravel(params["size"])):
        raise NotImplementedError("it is given whole sizes only")
    return params.get("roi") or (0, 0, shape[1], shape[0])


class Limit(NamedTuple):
    """Inputs that a library is not made for. A batch that has one is declined."""

    why: str
    is_beyond: Callable[[Any], object]  # is given each input as stored, and with `of_results` each result too
    ops: Collection[str] = ()  # none for all
    of_results: bool = False


def decline_beyond(limits: Iterable[Limit], library: str, request: Request) -> None:
    for limit in (each for each in limits if not each.ops or request.op.partition("_")[2] in each.ops):
        if any(map(limit.is_beyond, itertools.chain(*request.sources, request.out if limit.of_results else ()))):
            raise NotImplementedError(f"{library} {limit.why}")


def no_empty_samples(*ops: str) -> Limit:
    return Limit("takes no empty sample", lambda sample: not sample.size, ops, of_results=True)


def no_nan(*ops: str) -> Limit:
    return Limit("does not say what NaN gives", lambda sample: sample.dtype.kind == "f" and np.isnan(sample).any(), ops)


def moderate_floats(*ops: str) -> Limit:
    def is_beyond(sample: Any) -> bool:
        return bool(
            sample.dtype.kind == "f" and ((sample != 0) & ~((abs(sample) > 1e-15) & (abs(sample) < 1e15))).any()
        )

    return Limit("takes only floats here whose squares float32 holds", is_beyond, ops)


def unit_floats(*ops: str) -> Limit:
    def is_beyond(sample: Any) -> bool:
        return bool(sample.dtype.kind == "f" and (np.signbit(sample) | ~(sample <= 1)).any())

    return Limit("takes floats from 0 to 1 here", is_beyond, ops)


@dataclass(frozen=True)
class Peer:
    name: str
    ops: Mapping[str, Op]
    differences: Sequence[Difference]
    adapt: Callable[[Callable[..., Any], Request], PreparedCall]
    limits: Sequence[Limit] = ()

    def has(self, op: str) -> bool:
        return op in self.ops

    def bind(self, request: Request) -> PreparedCall:
        source, op = request.sources[0], self.ops[request.op]
        for name, word in (("layout", "layout"), ("dtype", "depth")):
            if getattr(source, name) != getattr(request.out, name) and name not in (*request.implied, *op.changes):
                raise UnsupportedFormat(f"{self.name} cannot change the {word} within this op")
        if source.dtype.name not in op.dtypes:
            raise UnsupportedFormat(f"{self.name} does this in {' and '.join(op.dtypes)} only")
        if request.op.startswith("image_") and source.layout:
            channels, packed = LAYOUTS[source.layout]
            if channels not in (1, 3) and (channels if packed else 1) > op.most_packed:
                raise UnsupportedFormat(f"{self.name} does not take {source.layout} in this op")
        first = request.params[0]
        if any(request.rois) and not op.takes_roi:
            raise NotImplementedError(f"{self.name} does this to whole pictures only")
        if _asks_for_rpps_maths(request):
            raise NotImplementedError(f"{self.name} cannot imitate RPP's maths")
        if lacking := set(request.optional) - {"rpp_compat", *op.takes}:
            raise NotImplementedError(f"{self.name} is not given {', '.join(sorted(lacking))}")
        if request.op == "image_hq_resize" and (others := first.keys() - {"size", "interpolation", *op.takes}):
            raise NotImplementedError(f"{self.name} has nothing that does the work of {', '.join(sorted(others))}")
        decline_beyond(self.limits, self.name, request)
        params = [{name: value for name, value in own.items() if name != "rpp_compat"} for own in request.params]
        bound = self.adapt(op.function, replace(request, params=params))
        met = [(d, request.meets(d.when)) for d in self.differences if d.op == request.op]
        samples = ({**own, "shape": shape} for own, shape in zip(request.params, source.shape, strict=True))
        marks = [[d.mark(sample) for d, holds in met if holds[index]] for index, sample in enumerate(samples)]
        ways_agree = not any(d.shifts_later_ways and any(holds) for d, holds in met)
        return PreparedCall(bound.ways, bound.collect, ways_agree=ways_agree, marks=marks)


def _asks_for_rpps_maths(request: Request) -> bool:
    """Say whether `rpp_compat` changes some sample's result, by a convention or by a fault that it imitates."""
    asking = [own for own in request.params if own.get("rpp_compat")]
    if not asking:
        return False
    suite, _, name = request.op.partition("_")
    known = next(
        case for case in importlib.import_module(f"augsuite.cases.{suite}").CASES if case.name == name
    ).keywords
    facts = {"op": request.op, "depths": (depth_name(request.sources[0].dtype), depth_name(request.out.dtype))}
    # Of the ways to sample, only the bilinear one has a fault.
    return any(
        conventions.in_force((), {**own, **facts}, known)
        or ("rpp_compat" in known and own.get("interpolation", "bilinear") == "bilinear")
        for own in asking
    )


def pictures(request: Request) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """Each sample's regions and then its result, as (height, width, channels) views, and its other parameters."""
    batches = [*request.sources, request.out]
    for params, roi, *arrays in zip(request.params, request.rois, *batches, strict=True):
        *sources, dst = (
            array.transpose(1, 2, 0) if batch.layout is not None and not is_packed(batch.layout) else array
            for array, batch in zip(arrays, batches, strict=True)
        )
        yield [*(source[roi_slices(roi)] for source in sources), dst], dict(params)


def choose(table: Mapping[str, Any], key: str, library: str) -> Any:
    if key not in table:
        raise NotImplementedError(f"{library} has nothing that does the work of {key!r}")
    return table[key]


def overlap(start: int, length: int, side: int) -> tuple[slice, int, int]:
    """The part of an axis that a window covers, and how far the window sticks out before and after it."""
    first = max(start, 0)
    end = max(min(start + length, side), first)
    return slice(first, end), first - start, start + length - end


def source_positions(matrix: Sequence[float], shape: Sequence[int], size: Sequence[int] | None = None) -> Array:
    """A warp's 6 or 9 numbers, which act about the pictures' middles, as rows that act about their first pixels."""
    source, result = (
        np.array([[1, 0, (sides[1] - 1) / 2], [0, 1, (sides[0] - 1) / 2], [0, 0, 1]])
        for sides in (shape, size or shape)
    )
    square = np.reshape([*matrix, 0, 0, 1][:9], (3, 3))
    return np.asarray(source @ square @ np.linalg.inv(result))[: len(matrix) // 3]


def tame_tables(x: Array, y: Array, shape: Sequence[int], interpolation: str) -> list[Array]:
    """remap's tables for a constant border. Libraries leave NaN and far positions undefined, so those come nearer."""
    sides = zip((x, y), shape[1::-1], strict=True)
    return [np.fmin(np.fmax(table, -_OUTSIDE), side - 1 + _OUTSIDE) for table, side in sides]


def remap_tables(x: Array, y: Array, shape: Sequence[int], border: str) -> list[Array]:
    """Raises NotImplementedError for positions that a library cannot be given with this border."""
    if border == "constant":
        return tame_tables(x, y, shape, "bilinear")
    if not all((abs(table) < 2**15).all() for table in (x, y)):
        raise NotImplementedError("only its constant border is defined at NaN and at any distance")
    return [x, y]


def decibel_floor(cut_off_db: float, multiplier: float) -> float:
    if (floor := 10 ** (cut_off_db / multiplier)) < 2.0**-126:
        raise NotImplementedError("the floor is no normal float32")
    return float(floor)


def pixelated(shape: Sequence[int], percentage: float) -> list[int]:
    """The height and width of pixelate's small picture."""
    return [max(1, math.floor(side * (100 - percentage) / 100)) for side in shape[:2]]


def jitter_matrix(white: float, *, brightness: float, **others: Any) -> Array:
    """color_jitter as a 3x4 matrix on (R, G, B, 1)."""
    return np.column_stack([color_jitter(np.eye(3), brightness=0, **others).T, [brightness * white / 255] * 3])


def embossing(*, kernel_size: int, strength: float, **_: Any) -> Array:
    return np.asarray(min(strength, 2) * emboss_weights(kernel_size))


def sobel_weights(kernel_size: int) -> Array:
    """Those across and those down."""
    difference, smoothing = SOBEL[kernel_size]
    return np.stack([np.outer(smoothing, difference), np.outer(difference, smoothing)])


def with_total(items: list[Any], pool: Callable[[list[Any]], float]) -> list[float]:
    """A reduction's result from an item for each channel."""
    return [pool([item]) for item in items] + ([pool(items)] if len(items) > 1 else [])


def _deviation(moments: list[Sequence[float]]) -> float:
    centre = fmean(mean for mean, _ in moments)
    return math.sqrt(fmean(deviation**2 + (mean - centre) ** 2 for mean, deviation in moments))


# An item is the channel's own result, or for tensor_stddev its mean and that.
POOLED: Mapping[str, Callable[[list[Any]], float]] = {
    "tensor_max": max,
    "tensor_mean": fmean,
    "tensor_min": min,
    "tensor_stddev": _deviation,
    "tensor_sum": sum,
}


_T = TypeVar("_T")


def contrast(brightness: Callable[..., _T]) -> Callable[..., _T]:
    def op(*pictures: Any, contrast_factor: float, contrast_center: float) -> _T:
        return brightness(*pictures, alpha=contrast_factor, beta=contrast_center * (1 - contrast_factor))

    return op


def exposure(brightness: Callable[..., _T]) -> Callable[..., _T]:
    return lambda *pictures, exposure_factor: brightness(*pictures, alpha=2.0**exposure_factor, beta=0)


def color_cast(brightness: Callable[..., _T]) -> Callable[..., _T]:
    return lambda *pictures, rgb, alpha: brightness(*pictures, alpha=alpha, beta=np.multiply(rgb, 1 - alpha))


def warps(warp: Callable[..., _T]) -> dict[str, Callable[..., _T]]:
    """By name. `warp` takes a `matrix` of 6 or 9 numbers, and an `interpolation`."""
    return {
        "rotate": lambda *pictures, angle, **rest: warp(*pictures, matrix=rotation(angle), **rest),
        "warp_affine": lambda *pictures, affine, **rest: warp(*pictures, matrix=affine, **rest),
        "warp_perspective": lambda *pictures, perspective, **rest: warp(*pictures, matrix=perspective, **rest),
    }


def rotation(angle: float) -> Sequence[float]:
    """Quarter turns are exact, or a position on a half would fall to one side."""
    cos, sin = (round(function(math.radians(angle)), 15) for function in (math.cos, math.sin))
    return cos, -sin, 0, sin, cos, 0


def full_window(frames: int, params: Params) -> Array:
    """The window, padded to the FFT's length. Raises NotImplementedError where such a library cuts other frames."""
    length, given, centred = params["window_length"], params["window_function"], params["center_windows"]
    nfft = params["nfft"] or length
    if nfft % 2 if centred else nfft != length:
        raise NotImplementedError("it counts frames by the FFT's length, and we by the window's")
    if frames < nfft:
        raise NotImplementedError("it needs a clip at least as long as the FFT")
    before = nfft // 2 - length // 2
    window = audio.default_window(length) if given is None else given
    return np.pad(window, (before, nfft - length - before)).astype(np.float32)


def pad_mode(params: Params) -> str:
    return "reflect" if params["reflect_padding"] else "constant"
