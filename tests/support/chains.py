"""Seeded chains of image ops, and their comparison fused and in steps."""

import numpy as np

import augprim as ap
import seeded_calls
from augprim.batches.formats import DEPTHS, USUAL_DEPTHS


def _each(images, draw):
    return [draw() for _ in range(len(images))]


def _flags(rng, images):
    return _each(images, lambda: bool(rng.integers(2)))


def _reals(rng, images, low, high):
    return float(rng.uniform(low, high)) if rng.integers(3) == 0 else rng.uniform(low, high, len(images)).tolist()


def _sizes(images):
    return [shape[:2] if images.layout == "PKD3" else shape[1:] for shape in images.shape]


def _rois(rng, images):
    corners = [(int(rng.integers(w // 2 + 1)), int(rng.integers(h // 2 + 1)), w, h) for h, w in _sizes(images)]
    return [
        (x, y, w - x - int(rng.integers(w // 4 + 1)), h - y - int(rng.integers(h // 4 + 1))) for x, y, w, h in corners
    ]


def _resize(interpolation):
    def draw(rng, images):
        return {
            "size": _each(images, lambda: rng.choice([1, 7, 33, 70, 150], 2).tolist()),
            "interpolation": interpolation,
        }

    return "resize", draw


def _seeded(**fixed):
    return lambda rng, images: {"seed": int(rng.integers(2**40)), **fixed}


def _normalizing(rng, images):
    return {"offset": -0.7, "multiplier": float(rng.uniform(0.01, 1.3)), "mirror": _flags(rng, images)}


# name: the op, and how to draw its keywords
HEADS = {
    **{name: _resize(name) for name in ("nearest", "bilinear", "bicubic", "triangular")},
    "mixed": (
        "resize",
        lambda rng, b: {"size": (40, 70), "interpolation": (["nearest", "lanczos"] * len(b))[: len(b)]},
    ),
    "hq": ("hq_resize", lambda rng, b: {"size": (24, 50), "mag_interpolation": str(rng.choice(["cubic", "nearest"]))}),
    "rotate": ("rotate", lambda rng, b: {"angle": _reals(rng, b, -180, 180)}),
    "jitter": ("jitter", _seeded(kernel_size=5)),
    "glitch": ("glitch", lambda rng, b: {"rgb_offsets": rng.integers(-3, 4, (3, 2))}),
    "box": ("box_filter", lambda rng, b: {"kernel_size": 3}),
    "erode": ("erode", lambda rng, b: {"kernel_size": 5}),
    "jpeg": ("jpeg_compression_distortion", lambda rng, b: {"quality": 30}),
}
TAILS = {
    "flip": ("flip", lambda rng, b: {"horizontal": _flags(rng, b), "vertical": _flags(rng, b)}),
    "crop": ("crop", lambda rng, b: {"roi": _rois(rng, b)}),
    "normalize": ("crop_mirror_normalize", _normalizing),
    "crop_normalize": ("crop_mirror_normalize", lambda rng, b: _normalizing(rng, b) | {"roi": _rois(rng, b)}),
    "brightness": ("brightness", lambda rng, b: {"alpha": _reals(rng, b, 0.3, 2), "beta": _reals(rng, b, -60, 60)}),
    "halving": ("brightness", lambda rng, b: {"alpha": 0.5}),  # every other level is a tie
    "contrast": ("contrast", lambda rng, b: {"contrast_factor": _reals(rng, b, 0.3, 2)}),
    "gamma": ("gamma_correction", lambda rng, b: {"gamma": _reals(rng, b, 0.3, 3)}),
    "twist": ("color_twist", lambda rng, b: {"hue": _reals(rng, b, 0, 360), "saturation": 1.3, "contrast": 5}),
    "grey": ("color_to_greyscale", lambda rng, b: {}),
    "vignette": ("vignette", lambda rng, b: {"vignette_intensity": _reals(rng, b, 0, 3)}),
    "noise": ("noise", _seeded(noise_type="salt_and_pepper")),
    "posterize": ("posterize", lambda rng, b: {"posterize_level_bits": 5}),
    "lut": ("lut", lambda rng, b: {"lut": rng.permutation(256).astype(np.uint8)}),
    "blend": ("blend", lambda rng, b: {"alpha": _reals(rng, b, 0, 1)}),
    "blend_second": ("blend", lambda rng, b: {"alpha": 0.25}),
}
STEPS = HEADS | TAILS
# Each way in which a later op moves or reads what an earlier one made.
CHOSEN = [
    ("flip", "twist", "brightness", "crop_normalize"),
    ("flip", "brightness", "contrast", "gamma"),
    ("vignette", "flip", "crop", "noise", "flip", "crop"),
    ("hq", "normalize"),
    ("triangular", "flip", "twist"),
    ("bilinear", "blend", "vignette", "flip"),
    ("nearest", "flip", "lut"),
    ("rotate", "blend_second", "flip", "crop"),
    ("glitch", "crop", "flip"),
    ("box", "halving", "flip"),
    ("mixed", "flip"),
    ("box", "lut"),
]


def drawn(seed):
    rng = np.random.default_rng(seed)
    names = [rng.choice(list(STEPS)), *rng.choice(list(TAILS), rng.integers(1, 4))]
    return tuple(map(str, [*names, rng.choice(list(STEPS))]))


def pictures(seed, layout=None, depth=None):
    rng = np.random.default_rng(seed)
    layout, depth = (
        layout or rng.choice(["PKD3", "PKD3", "PLN3", "PLN1"]),
        depth or rng.choice(["U8", "U8", *USUAL_DEPTHS]),
    )
    sizes = [(1, 1), (3, 5), (9, 33), (0, 4), (70, 301), (17, 64)]
    return seeded_calls.guarded(
        [seeded_calls.picture(rng, size, layout, depth) for size in sizes], str(layout), seed % 2
    )


def apply(names, seed, images, converting=True):
    """The same seed gives the same calls. An op that does not take the format at hand is left out."""
    rng = np.random.default_rng(seed)
    for name in names:
        op, draw = STEPS[name]
        if (name in ("twist", "grey", "glitch") and images.layout == "PLN1") or (
            op == "lut" and images.dtype.kind == "f"
        ):
            continue
        sources, keywords = [images], draw(rng, images)
        if op == "blend":
            depth = next(name for name, each in DEPTHS.items() if each.dtype == images.dtype)
            others = [seeded_calls.picture(rng, size, images.layout, depth) for size in _sizes(images)]
            sources.insert(name == "blend", ap.batch(others, images.layout, device=images.device))
        if converting and op != "lut" and rng.integers(4) == 0:
            keywords["dtype"] = str(rng.choice(list(USUAL_DEPTHS)))
        if converting and name != "grey" and images.layout != "PLN1" and rng.integers(4) == 0:
            keywords["layout"] = str(rng.choice(["PKD3", "PLN3"]))
        images = getattr(ap.image, op)(*sources, **keywords)
    return images


fused = ap.fuse(apply)


def check(names, seed, images, **options):
    steps, whole = apply(names, seed, images, **options).cpu(), fused(names, seed, images, **options).cpu()
    assert (whole.shape, whole.layout, whole.dtype) == (steps.shape, steps.layout, steps.dtype)
    for index, (got, wanted) in enumerate(zip(whole, steps, strict=True)):
        assert got.tobytes() == wanted.tobytes(), f"sample {index} differs at {np.argwhere(got != wanted)[:4]}"
