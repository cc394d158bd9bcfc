"""Calls of every image and volume op in any format, and what they must give, worked out from the usual formats alone.

Each channel is put through the interpreter by itself, as PLN1. Values of 16 bits go as F32. For labels it is their
indices that go, and the labels are then picked by NumPy.
"""

import zlib
from typing import NamedTuple

import numpy as np

import augprim as ap
import every_op
import seeded_calls
from augprim import debug, expr
from augprim.batches.formats import LAYOUTS, is_label, parse_dtype

SIZES = {"image": [(21, 75), (9, 5)], "voxel": [(3, 6, 37), (2, 2, 3)]}
_WHITE = {np.dtype("u2"): 65535, np.dtype("i2"): 32767}


class Own(NamedTuple):
    """A parameter in the picture's own numbers: this share of white, or for labels a small one."""

    share: float


class EachChannel(NamedTuple):
    """A parameter whose last axis has the value `of(channel)` for each channel."""

    of: object
    shape: tuple = ()


class Case(NamedTuple):
    op: str
    given: dict
    label: str = ""

    @property
    def name(self):
        return "-".join(filter(None, (self.op, self.label)))


@ap.define(keeps_range=True)
def sharpen(src):
    return 1.5 * src - 0.25 * (src.near(1, 0) + src.near(0, -2))


@ap.define
def shear(src):
    return expr.where(src.x < 60, src.sample(src.x + src.y, src.y, "nearest", "reflect"), src.near(-3, 1, "constant"))


@ap.fuse
def moved_chain(src, out=None):
    turned = ap.image.rotate(src, angle=33, interpolation="nearest")
    return ap.image.crop(ap.image.flip(turned, horizontal=True), roi=(1, 2, 4, 6), out=out)


@ap.fuse
def resampled_chain(src, out=None):
    return ap.image.flip(ap.image.resize(src, size=(13, 50)), horizontal=True, out=out)


@ap.fuse
def toned_chain(src, out=None):
    return ap.image.vignette(ap.image.brightness(src, alpha=0.8, beta=9), vignette_intensity=2, out=out)


OPS = {name: op for name, op in every_op.OPS.items() if name.startswith(("image", "voxel"))} | {
    f"image.{op.__name__}": op for op in (sharpen, shear, moved_chain, resampled_chain, toned_chain)
}
_FILL = EachChannel(lambda channel: Own(0.25 + channel % 3 / 8))
_COLORS = {"colors": EachChannel(_FILL.of, (1,))}
_NEAREST = {"interpolation": "nearest"}
_MAPS = dict(zip(("row_remap_table", "col_remap_table"), np.mgrid[-1:22:2.3, 80:-2:-1.7].astype("f4"), strict=True))
_GIVEN = {
    "image.brightness": {"alpha": 1.3, "beta": -20},
    "image.channel_dropout": {"dropout": EachChannel(lambda channel: channel % 3 > 0)},
    "image.crop": {"roi": [(3, 2, 70, 15), (1, 1, 3, 3)]},
    "image.crop_mirror_normalize": {"offset": Own(0.125), "multiplier": EachChannel(lambda c: 1 / (2 + c))},
    "image.cutout_dropout": _COLORS,
    "image.erase": _COLORS,
    "image.flip": {"horizontal": True, "vertical": [True, False]},
    "image.gridmask": {"tile_width": 6},
    "image.jitter": {"kernel_size": 5},
    "image.non_linear_blend": {"std_dev": 12},
    "image.random_erase": {"noise_buffer": EachChannel(_FILL.of, (255, 255))},
    "image.remap": _MAPS,
    "image.resize": {"size": (30, 47)},
    "image.resize_crop_mirror": {"size": (11, 90), "mirror": True},
    "image.rotate": {"angle": 25},
    "image.slice": {"anchor": (-2, 3), "shape": (9, 80), "enable_padding": True, "fill_value": Own(0.5)},
    "image.threshold": {"min": Own(0.03125), "max": Own(0.96875)},
    "image.warp_affine": {"affine": (0.9, 0.2, 1, -0.1, 1.1, 0), "fill_value": _FILL},
    "voxel.add_scalar": {"add": Own(0.25)},
    "voxel.flip_voxel": {"horizontal": True, "depth": True},
    "voxel.fused_multiply_add_scalar": {"mul": 1.5, "add": Own(0.125)},
    "voxel.gaussian_noise_voxel": {"std_dev": 0},  # its draws have a test of their own
    "voxel.slice": {"anchor": (-1, 1, 1), "shape": (3, 4, 40), "enable_padding": True, "fill_value": Own(0.5)},
    "voxel.subtract_scalar": {"subtract": Own(0.25)},
}
_FURTHER = [
    *(("image.resize", i, {"interpolation": i}) for i in ("nearest", "bicubic", "lanczos")),
    *((f"image.{op}", "nearest", _NEAREST) for op in ("rotate", "warp_affine", "remap", "resize_crop_mirror")),
    *((f"{domain}.hq_resize", "nearest", _NEAREST) for domain in SIZES),
    ("image.rotate", "reflect", {"border": "reflect"}),
    ("image.box_filter", "constant", {"kernel_size": 7, "border": "constant"}),
    ("image.box_filter", "1", {"kernel_size": 1}),
    ("image.median_filter", "5", {"kernel_size": 5}),
]
CASES = [Case(op, _GIVEN.get(op, {})) for op in OPS]
CASES += [Case(op, _GIVEN.get(op, {}) | given, label) for op, label, given in _FURTHER]


def _names(text):
    return {name if "." in name else f"image.{name}" for name in text.split()}


RGB_ONLY = _names(
    "color_twist hue saturation color_jitter color_cast color_temperature color_to_greyscale channel_permute glitch"
)
GREY_OR_RGB = _names("tone_map fog spatter snow sobel_filter jpeg_compression_distortion histogram_equalize")
BYTES_ONLY = _names("bitwise_and bitwise_or bitwise_xor bitwise_not lut histogram_equalize")
ARITHMETIC = {name for name in OPS if name.endswith("_scalar")}
MOVES = _names(
    "copy crop flip crop_and_patch ricap slice erase cutout_dropout grid_dropout coarse_dropout random_erase gridmask "
    "jitter channel_dropout channel_permute glitch water fisheye shear moved_chain voxel.flip_voxel voxel.slice"
)
PICKS = _names("erode dilate median_filter")
ON_BRIGHTNESS = (RGB_ONLY | GREY_OR_RGB) - MOVES - {"image.sobel_filter"} | _names(
    "brightness contrast exposure gamma_correction posterize solarize threshold blend magnitude phase noise rain "
    "non_linear_blend vignette resize_mirror_normalize toned_chain"
)
# They see all channels at once, so their truth is that of all the planes together.
TOGETHER = RGB_ONLY | GREY_OR_RGB | _names("noise threshold")


def takes(case, layout, dtype):
    """Say whether the op must take this format, rather than refuse it."""
    op, channels = case.op, LAYOUTS[layout].channels
    if "yuv" in op or (op in RGB_ONLY and channels != 3) or (op in GREY_OR_RGB and channels not in (1, 3)):
        return False
    if is_label(dtype):
        return op in MOVES or case.label == "nearest" or (op in PICKS and dtype.kind == "b")
    if op in ARITHMETIC or op == "voxel.gaussian_noise_voxel":
        return dtype.name in ("float32", "uint16", "int16", "uint8" * (op not in ARITHMETIC))
    if op in BYTES_ONLY:
        return dtype.name in ("uint8", "int8" * (op == "image.lut"))
    return dtype.name != "int16" or op not in ON_BRIGHTNESS


class Trial:
    """One case in one format, with its inputs as arrays whose first axis is the channel."""

    def __init__(self, case, layout, depth, sizes=None):
        self.case, self.layout, self.dtype = case, layout, parse_dtype(depth)
        self.channels = range(LAYOUTS[layout].channels)
        rng = np.random.default_rng(zlib.crc32(f"{case.name} {layout} {depth}".encode()))
        count = len(every_op.inputs(case.op, [1])) if case.op in every_op.OPS else 1
        sizes = sizes or SIZES[case.op.partition(".")[0]]
        self.inputs = [[self._values(rng, (len(self.channels), *size)) for size in sizes] for _ in range(count)]

    def sources(self):
        axis = LAYOUTS[self.layout].channel_axis
        return [seeded_calls.guarded([np.moveaxis(a, 0, axis) for a in each], self.layout, 0) for each in self.inputs]

    def call(self, sources, **more):
        return OPS[self.case.op](*sources, **self._parameters(self.channels, self._own), **more)

    def check(self, result):
        reduces = result.layout is None
        for index, (got, wanted) in enumerate(zip(result, self._truth(), strict=True)):
            got = got if reduces else np.moveaxis(got, LAYOUTS[result.layout].channel_axis, 0)
            if is_label(self.dtype):
                assert got.dtype == self.dtype
                np.testing.assert_array_equal(got, wanted)
                continue
            if got.dtype in _WHITE:
                wanted = np.clip(wanted, np.iinfo(got.dtype).min, np.iinfo(got.dtype).max)
            assert got.shape == wanted.shape
            error = np.abs(got.astype(np.float64) - wanted)
            far = error > self._tolerance(got, wanted)
            assert not far.any(), f"sample {index}: off by up to {error.max()}, at {np.argwhere(far)[:4].tolist()}"

    def _tolerance(self, got, wanted):
        op = self.case.op
        if got.dtype.kind == "f":
            return (2e-3 if got.dtype == np.float16 else 2e-5) * np.maximum(np.abs(wanted), self._scale())
        if op in MOVES | PICKS or self.case.label == "nearest":
            return 0.02  # the float32 of the truth
        if op == "image.tensor_sum":
            return 2e-7 * wanted * (self.dtype in _WHITE) * np.sign(wanted) + 1
        # The truth in floats does not round the grey of which Sobel's weights, 8 in all, take differences.
        return 4.5 if op == "image.sobel_filter" and self.dtype in _WHITE else 1.02

    def _scale(self):
        """The factor from the truth in F32 to the result."""
        return 1 if self.case.op in ("image.resize_mirror_normalize", "voxel.z_score") else _WHITE.get(self.dtype, 1)

    def _truth(self):
        if is_label(self.dtype) and self.dtype.kind != "b":
            return self._picked()
        if self.dtype in _WHITE:
            white = _WHITE[self.dtype]
            inputs = [[(a / white).astype("f4") for a in each] for each in self.inputs]
            return [a.astype("f8") * self._scale() for a in self._interpreted(inputs, lambda s: self._own(s) / white)]
        inputs = [[a.astype("u1") if a.dtype == bool else a for a in each] for each in self.inputs]
        return self._interpreted(inputs, self._own)

    def _picked(self):
        """Index 0 is the label 0, and those up to `small` are the labels that the parameters paint."""
        small, flat = 16, [a.ravel() for each in self.inputs for a in each]
        starts = iter(small + np.cumsum([0, *map(len, flat)]))
        indices = [[(next(starts) + np.arange(a.size, dtype="f4")).reshape(a.shape) for a in e] for e in self.inputs]
        painted = [0, *(self._own(n / small) for n in range(1, small))]
        table = np.concatenate([np.array(painted, self.dtype), *flat])
        found = self._interpreted([[a.astype("f4") for a in each] for each in indices], lambda share: share * small)
        return [table[a.astype(np.int64)] for a in found]

    def _interpreted(self, inputs, own):
        op, results = OPS[self.case.op], []
        with debug.interpreted():
            for group in [self.channels] if self.case.op in TOGETHER else [[c] for c in self.channels]:
                sources = [ap.batch([a[list(group)] for a in each], f"PLN{len(group)}") for each in inputs]
                results.append(list(op(*sources, **self._parameters(group, own))))
            if ".tensor_" in self.case.op and len(self.channels) > 1:  # and then all channels together
                results.append(list(op(ap.batch([a.reshape(1, -1, a.shape[-1]) for a in inputs[0]], "PLN1"))))
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def _own(self, share):
        if is_label(self.dtype):
            return {"b": 1, "u": int(share * 2**24), "i": int((share - 0.4375) * 2**24)}[self.dtype.kind]
        return share if self.dtype.kind == "f" else round(share * np.iinfo(self.dtype).max)

    def _parameters(self, channels, own):
        def value(given):
            if isinstance(given, EachChannel):
                row = [value(given.of(channel)) for channel in channels]
                return np.tile(row, (*given.shape, 1)) if given.shape else row
            return own(given.share) if isinstance(given, Own) else given

        usual = every_op.required(self.case.op) if self.case.op in every_op.OPS else {}
        return usual | {name: value(given) for name, given in self.case.given.items()}

    def _values(self, rng, shape):
        if self.dtype.kind in "bf":
            return (rng.random(shape) < 0.5 if self.dtype.kind == "b" else rng.random(shape)).astype(self.dtype)
        limits = np.iinfo(self.dtype)
        values = rng.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)
        # As words of float32, the last two are a signalling NaN and a subnormal.
        edges = [limits.min, limits.max, *([0x7F800001, 1] if is_label(self.dtype) else [])]
        return np.where(rng.random(shape) < 0.1, rng.choice(np.array(edges, self.dtype), shape), values)
