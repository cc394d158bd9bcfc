"""The choices in which libraries differ without being wrong, and the marks by which a kernel says which it makes.

A convention concerns a case if the case's reference or judge has a keyword of its name.
"""

from __future__ import annotations

import difflib
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

Choices: TypeAlias = Mapping[str, Any]  # values by the convention's name
Facts: TypeAlias = Mapping[str, Any]  # a sample's parameters, with "op" (as "image_resize") and "depths" (in, out)


class Convention(NamedTuple):
    values: tuple[Any, ...]  # the default first
    meaning: str
    matters: Callable[[Facts], bool] = lambda facts: True  # if not, every value gives the same result


def _interpolates(*kinds: str) -> Callable[[Facts], bool]:
    return lambda facts: facts.get("interpolation", "bilinear") in kinds


def _is_float(depth: str) -> bool:
    return depth.startswith("F")


def _takes_integers(facts: Facts) -> bool:
    return not _is_float(facts["depths"][0])


CONVENTIONS = {
    "border": Convention(
        (None, "replicate", "constant", "reflect", "reflect101"),
        "what lies outside the picture, in place of the op's default. A call that asks for another border gets that",
    ),
    "pixel_center": Convention(
        ("half", "corners", "asymmetric"),
        "what a resize aligns: the pictures' edges, their outer pixels (`align_corners`), or their first pixels",
    ),
    "cubic_a": Convention(
        (-0.5, -0.75, "lagrange"),
        "the constant of the bicubic filter, or the cubic that goes through all four taps, as in NPP",
        _interpolates("bicubic"),
    ),
    "gaussian_window": Convention(
        ("symmetric", "lopsided"),
        "whether a Gaussian resize takes the taps at both ends of its window, or only the first",
        _interpolates("gaussian"),
    ),
    "resize_edge": Convention(
        ("repeat", "renormalize"),
        "whether a resize's taps outside the picture read the border, or are dropped, as by Pillow and torchvision",
        _interpolates("bicubic", "lanczos", "triangular", "gaussian", "linear", "cubic"),
    ),
    "resize_passes": Convention(
        ("exact", "saturated"),
        "whether a resize of integers also saturates between its passes, which may come in either order, as in Pillow",
        lambda facts: _takes_integers(facts) and _interpolates("bicubic", "cubic", "lanczos")(facts),
    ),
    "hq_filter": Convention(
        ("table", "exact"),
        "whether `hq_resize` interpolates its filter in a table of 32 steps to a pixel, as DALI does",
        _interpolates("cubic", "lanczos", "gaussian"),
    ),
    "between_steps": Convention(
        ("exact", "stored"),
        "whether `resize_mirror_normalize` and `color_twist` store whole levels before they apply their gain",
        _takes_integers,
    ),
    "warp_center": Convention(
        ("middle", "floor"), "what a warp counts from: ((W - 1) / 2, (H - 1) / 2), or the pixel (W // 2, H // 2)"
    ),
    "warp_edge": Convention(
        ("blend", "hard"),
        "whether a bilinear tap outside the picture reads the border, or the picture ends at 0 and at W or H",
        _interpolates("bilinear"),
    ),
    "warp_extent": Convention(
        ("taps", "centers", "from_half"),
        "where a warp shows the picture: as far as its taps reach it; or, with the edge repeated for the taps, only "
        "from 0 to W - 1, or from -0.5 to W, as in NPP",
        lambda facts: facts.get("border", "constant") == "constant",
    ),
    "warp_halves": Convention(
        ("even", "either"),
        "whether a nearest `remap` rounds a half to the even pixel, or any warp either way within 1 / 1024 of a pixel",
        lambda facts: facts.get("interpolation") == "nearest",
    ),
    "warp_positions": Convention(
        ("exact", "32nds"),
        "whether a bilinear warp may round its positions to 1 / 32 of a pixel, as OpenCV 4 does",
        _interpolates("bilinear"),
    ),
    "warp_infinity": Convention(
        ("border", "undefined"),
        "what a bilinear warp gives where its position is NaN or infinite, as on a horizon: the border, or anything",
        _interpolates("bilinear"),
    ),
    "remap_outside": Convention(
        ("border", "edge"), "what a nearest `remap` reads outside the picture", _interpolates("nearest")
    ),
    "rounding": Convention(
        ("nearest", "truncate"), "how a result becomes an integer", lambda facts: not _is_float(facts["depths"][1])
    ),
    "clamp_floats": Convention(
        (False, True),
        "whether floats are cut to 0..1 by an op that would keep their range",
        lambda facts: _is_float(facts["depths"][1]),
    ),
    "normalized_floats": Convention(
        ("same", "over_255"),
        "what `resize_mirror_normalize` gives for a float picture, beside the same picture in U8",
        lambda facts: _is_float(facts["depths"][0]),
    ),
    "noise_scale": Convention(
        ("flat", "root"),
        "whether Gaussian noise is the same at every level, or scaled by the level's root",
        lambda facts: facts.get("noise_type", "gaussian") == "gaussian",
    ),
    "draws": Convention(
        ("by_position", "by_layout"),
        "whether a seed gives a random op the same draws in every layout, or draws in the order of memory",
    ),
    "yiq": Convention(("exact", "three_digits"), "the constants of `color_jitter`. Those of three digits tint grey"),
    "blur_weights": Convention(
        ("exact", "8_bits"),
        "whether the weights of `gaussian_filter` on integers are in 256ths, as OpenCV's are",
        _takes_integers,
    ),
    "grey_weights": Convention(
        ("exact", "fixed_point", "four_digits"),
        "how RGB becomes grey: by 0.299, 0.587 and 0.114; by those in 14 bits or more; or with 0.2989 for red",
    ),
    "hsv": Convention(
        ("exact", "bytes", "255ths"),
        "whether integers go through an 8-bit HSV: OpenCV's, whose hue is in steps of 2 degrees, or NPP's, which cuts "
        "hue and saturation down to 255ths",
        _takes_integers,
    ),
    "solarize_bound": Convention(
        ("rounded", "exact"),
        "whether `solarize` rounds 255 times its threshold to a whole level, or not, as Albumentations and Kornia",
        _takes_integers,
    ),
    "nan_extremes": Convention(
        ("skipped", "kept"),
        "whether `tensor_min` and `tensor_max` pass over NaN, or give it, as NumPy and PyTorch do",
        lambda facts: not _takes_integers(facts),
    ),
    "equalize_table": Convention(
        ("share", "steps"),
        "what a level becomes: its share of the pixels above the darkest level, or whole steps of pixels, as in Pillow",
    ),
    "equalize_ycbcr": Convention(
        ("exact", "14_bits"),
        "whether the YCbCr of `histogram_equalize` is in fixed point, with its chroma from the rounded Y, as OpenCV's",
    ),
    "footroom": Convention(
        ("kept", "cut"),
        "whether a video frame's Y below 16 is darker than black, or counts as 16",
        lambda facts: facts.get("color_range") == "studio",
    ),
    "antialias": Convention(
        (True, False),
        "whether the filter of `audio.resample` widens when the rate goes down",
        lambda facts: facts.get("out_rate", 0) < facts.get("in_rate", 1),
    ),
    "sinc_window": Convention(
        ("table", "exact"),
        "whether `audio.resample` interpolates its filter in a table, or works out a Hann window of just its lobes",
        lambda facts: facts.get("out_rate", 0) != facts.get("in_rate", 1),
    ),
    "hann_window": Convention(
        ("half_sample", "periodic"),
        "the default window of `spectrogram`: taken at the middle of each value, or at its start, as in librosa",
        lambda facts: facts.get("window_function") is None,
    ),
    "absolute": Convention(
        (True, False),
        "whether `nd.log` and `nd.log1p` take a value's size, or give NaN and -inf as NumPy does",
    ),
    "sums": Convention(
        ("pairwise", "running"),
        "how `nd.normalize` adds in float32. A running sum's error, and so its limit, grows with the number of terms",
        lambda facts: facts.get("mean") is None or facts.get("std_dev") is None,
    ),
    "signed_bytes": Convention(
        ("plain", "plus_128"),
        "what an I8 value stands for in `nd.log` and `nd.normalize`",
        lambda facts: facts["depths"][0] == "I8",
    ),
}
BY_ENGINE = ("rounding", "clamp_floats", "draws")  # no keywords of a reference or judge: they are about storage


def _opencv(facts: Facts) -> Choices:
    """Those of plain calls with default arguments, in releases 4 and 5."""
    mirrors = facts["op"] in ("image_box_filter", "image_gaussian_filter", "image_sobel_filter", "image_emboss")
    is_nearest = facts.get("interpolation") == "nearest" or facts["op"] == "image_pixelate"
    return {
        "border": "reflect101" if mirrors else None,
        "pixel_center": "asymmetric" if is_nearest else "half",
        "cubic_a": -0.75,
        "warp_halves": "either",
        "warp_positions": "32nds",
        "warp_infinity": "undefined",
        "blur_weights": "8_bits",
        "grey_weights": "fixed_point",
        "equalize_ycbcr": "14_bits",
        "footroom": "cut",
    }


def _rpp(_: Facts) -> Choices:
    """Goldens of format 1 record no conventions, and were made with these."""
    return {
        "gaussian_window": "lopsided",
        "warp_center": "floor",
        "warp_edge": "hard",
        "remap_outside": "edge",
        "clamp_floats": True,
        "normalized_floats": "over_255",
        "noise_scale": "root",
        "yiq": "three_digits",
        "antialias": False,
        "signed_bytes": "plus_128",
    }


PRESETS: Mapping[str, Callable[[Facts], Choices]] = {"opencv": _opencv, "rpp": _rpp}


def _require(kind: str, word: Any, known: Collection[Any]) -> None:
    if word not in tuple(known):
        names = [str(each) for each in known if each is not None]
        nearest = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(str(word), names, n=1))
        raise ValueError(f"{word!r} is no {kind}; there are {', '.join(names)}.{nearest}")


@dataclass(frozen=True)
class Mark:
    """How a kernel is to be checked: by these conventions, and to this limit. Raises ValueError for an unknown word."""

    why: str
    # Presets' names and (name, value) pairs. A later one wins.
    convention: tuple[str | tuple[str, Any], ...] = ()
    within: float | None = None  # in levels for pictures, and otherwise in the result's own numbers
    when: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the samples that it is for; see `Request.meets`

    def __post_init__(self) -> None:
        for word in self.convention:
            if isinstance(word, str):
                _require("convention preset", word, PRESETS)
            else:
                _require("convention", word[0], CONVENTIONS)
                _require(f"value of {word[0]}", word[1], CONVENTIONS[word[0]].values)
        is_number = isinstance(self.within, numbers.Real) and not isinstance(self.within, bool)
        if self.within is not None and not (is_number and 0 <= self.within < math.inf):
            raise ValueError(f"within must be a finite number from 0 up, not {self.within!r}")

    @classmethod
    def of(cls, why: str, convention: str | Choices | None, within: float | None, when: Mapping[str, Any]) -> Mark:
        if not isinstance(convention, str | Mapping | None):
            raise TypeError(f"convention must be a dict or the name of a preset, not {convention!r}")
        words = (convention,) if isinstance(convention, str) else tuple((convention or {}).items())
        return cls(why, words, within, when)

    @property
    def flags(self) -> list[str]:
        """The words of a command line that say the same for a whole run."""
        named = [word if isinstance(word, str) else spelled(dict([word])) for word in self.convention]
        return ["--convention", *named] * bool(named) + (
            [] if self.within is None else ["--within", f"{self.within:g}"]
        )

    @property
    def is_checkable(self) -> bool:
        """If not, it only gives a reason, and what it explains can be neither passed nor failed."""
        return bool(self.convention) or self.within is not None


Marks: TypeAlias = Sequence[Sequence[Mark]]  # for each sample of a batch; or empty, if none has any
NO_MARK = Mark("")
RPP = Mark("rpp_compat", ("rpp",))


def in_force(marks: Iterable[Mark], facts: Facts, known: Mapping[str, Any]) -> dict[str, Any]:
    """Return the choices that are not the default and change a sample's result.

    `known` has the keywords that the case's maths takes, with their defaults.
    """
    chosen: dict[str, Any] = {}
    for mark in (*[RPP] * bool(facts.get("rpp_compat")), *marks):
        for word in mark.convention:
            chosen |= PRESETS[word](facts) if isinstance(word, str) else {word[0]: word[1]}
    return {
        name: value
        for name, value in sorted(chosen.items())
        if name in concerning(facts, known) and value not in (CONVENTIONS[name].values[0], known[name])
    }


def concerning(facts: Facts, known: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults of the conventions that change a sample's result, unless its parameters settle them."""
    return {
        name: known[name]
        for name, convention in CONVENTIONS.items()
        if name in known and facts.get(name, known[name]) == known[name] and convention.matters(facts)
    }


def spelled(choices: Choices) -> str:
    """Write choices as --convention takes them."""
    return " ".join(f"{name}={value}" for name, value in choices.items())
