"""Pictures. The plain form is (height, width, channels), in levels from 0 to 255."""

from __future__ import annotations

import argparse
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from augsuite import bundled, saving
from augsuite.cases import Case, Params, Shape
from augsuite.cases.image import CASES
from augsuite.cases.image.common import ALL_LAYOUTS
from augsuite.domains import image_previews, levels, names, scanning
from augsuite.domains.contract import Domain, Inputs
from augsuite.errors import GoldenError, RppGoldenSize, UsageError, reading_file
from augsuite.plan.jobs import Item, Mode, Variant
from augsuite.plan.options import Options
from augsuite.references import Array

_DECODERS = ("turbojpeg", "opencv")
_GENERATED = "generated"
# Heights and widths. Most of ImageNet is 500 on its longer side; these have about its mean area.
_RAGGED = (
    *((375, 500), (333, 500), (500, 375), (334, 500), (500, 333), (357, 500), (400, 500), (500, 500)),
    *((480, 640), (300, 400), (281, 499), (213, 320), (600, 800), (150, 200), (427, 640), (371, 463)),
)
_FOLDER_PREFIXES = {Mode.UNIT: "OUTPUT_IMAGES", Mode.QA: "QA_RESULTS"}

# One of RPP's goldens is three slots of this size in RGB and then, if the op takes PLN1, three in grey.
_RPP_INPUTS, _RPP_SLOT = 3, (150, 152)
_RPP_DTYPES = {"u8": "u1", "f32": "<f4"}

_ROUNDINGS = {"U8": 0.5, "I8": 0.5, "F16": 255 * 2.0**-12, "F32": 255 * 2.0**-25}
# Ranges, with their probabilities. Most widths lie next to the length of a vector.
_SWEEP_HEIGHTS = {(1, 3): 0.25, (4, 19): 0.6, (20, 70): 0.15}
_SWEEP_WIDTHS = {(1, 3): 0.1, (1, 100): 0.3} | {(n - 1, n + 1): 0.1 for n in (4, 8, 16, 32, 64, 128)}
_PROBE_SIZE = (192, 256)


class _Images:
    name = "image"
    noun = "images"
    cases: Sequence[Case] = CASES
    last_case = CASES[-1].number
    layouts: Sequence[tuple[str, str]] = ALL_LAYOUTS
    # In the order of RPP's depth codes, 0 to 6.
    depths: Sequence[tuple[str, str]] = (
        ("U8", "U8"),
        ("F16", "F16"),
        ("F32", "F32"),
        ("U8", "F16"),
        ("U8", "F32"),
        ("I8", "I8"),
        ("U8", "I8"),
    )
    axes: Sequence[str] = ("row", "column", "channel")
    suffixes = staticmethod(scanning.picture_suffixes)
    golden_depths: Sequence[str] = ("U8", "I8")
    region_parameter = "roi"
    has_unit_mode = True

    def add_flags(self, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("inputs")
        group.add_argument(
            "--input_path1", type=Path, metavar="DIR", help="pictures (default: three bundled ones; eight for timing)"
        )
        group.add_argument(
            "--input_path2",
            type=Path,
            metavar="DIR",
            help="second pictures, paired in order (default for your own --input_path1: each picture upside down)",
        )
        group.add_argument(
            "--size",
            nargs="+",
            metavar=("H", "W"),
            help="one batch of a generated picture of this size; `--size ragged` has 16 sizes like ImageNet's",
        )
        group.add_argument(
            "--decoder_type", type=int, choices=(0, 1), default=0, help="0 TurboJPEG (default), 1 OpenCV"
        )
        group.add_argument(
            "--roi", type=int, nargs=4, metavar=("X", "Y", "W", "H"), help="work on this rectangle of every picture"
        )

    def inputs(self, options: Options, root: Path, large: bool) -> Inputs:
        if options.roi and (min(options.roi[:2]) < 0 or min(options.roi[2:]) < 1):
            raise UsageError("--roi needs X and Y of at least 0, and W and H of at least 1")
        overrides = {"roi": options.roi} if options.roi else {}
        if options.size:
            if options.input_path1 or options.input_path2:
                raise UsageError("--size generates its own pictures: leave out --input_path1 and --input_path2")
            folder = Path(_GENERATED, "x".join(options.size))
            files = [folder / f"{height}x{width}" for height, width in _sizes(options.size)]
            return Inputs(folder, None, False, _GENERATED, overrides, files, cycles=True)
        first = options.input_path1 or _pair(root, "eight" if large else "three")[0]
        known_pairs = dict(_pair(root, count) for count in ("three", "eight"))
        second = options.input_path2 or known_pairs.get(first.resolve())
        have_goldens = second is not None and (first.resolve(), second.resolve()) == _pair(bundled.ROOT, "three")
        return Inputs(first, second, have_goldens, _DECODERS[options.decoder_type], overrides)

    def folder_prefix(self, mode: Mode, backend: str) -> str:
        return f"{_FOLDER_PREFIXES.get(mode, 'OUTPUT_PERFORMANCE_LOGS')}_{backend.upper()}"

    def program(self, backend: str) -> str:
        return f"Tensor_{backend}"

    def run_name(self, case: Case, variant: Variant, backend: str) -> str:
        return names.run_name(case, variant, backend)

    def qa_name(self, case: Case, variant: Variant) -> str:
        layouts = variant.input_layout if case.reduces else f"{variant.input_layout}_to_{variant.output_layout}"
        return f"{case.name}_{names.depth_tag(case, variant)}_Tensor_{layouts}{variant.suffix}"

    def reading(self, layout: str) -> str:
        return "grey" if layout == "PLN1" else "rgb"

    def read(self, path: Path, reading: str, decoder: str) -> Array:
        import augprim as ap  # not at the top: --help needs this module, and should not wait for a compiler

        if decoder == _GENERATED:
            from augsuite.samples.pictures import of_size

            picture = of_size(*map(int, path.name.split("x")))
            return picture[..., 1:2].copy() if reading == "grey" else picture
        layout = "PLN1" if reading == "grey" else "PKD3"
        with reading_file(path):
            return self.from_layout(ap.imread([path], decoder=decoder, layout=layout).tensors[0], layout)

    def least_values(self, path: Path, reading: str, decoder: str) -> int:
        channels = 1 if reading == "grey" else 3
        if decoder == _GENERATED:
            return channels * math.prod(map(int, path.name.split("x")))
        from PIL import Image

        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None  # nothing is decoded
        try:
            with Image.open(path) as picture:
                return channels * picture.width * picture.height
        finally:
            Image.MAX_IMAGE_PIXELS = limit

    def adaptation(self, read: Shape, taken: Shape) -> str:
        """Only an NV12 frame has another shape than its picture."""
        return "its odd last row or column is dropped" if taken != read and (read[0] % 2 or read[1] % 2) else ""

    def region(self, sample: Array, params: Params) -> tuple[Array, Shape]:
        height, width, _ = sample.shape
        x, y, w, h = params.get("roi", (0, 0, width, height))
        if x + w > width or y + h > height:
            raise ValueError(f"the ROI {x} {y} {w} {h} leaves the picture, which is {width} wide and {height} high")
        return sample[y : y + h, x : x + w], (y, x, 0)

    def to_layout(self, sample: Array, layout: str) -> Array:
        return sample if layout == "PKD3" else sample.transpose(2, 0, 1)

    def from_layout(self, sample: Array, layout: str) -> Array:
        return sample if layout == "PKD3" else sample.transpose(1, 2, 0)

    def to_depth(self, values: Array, depth: str) -> Array:
        if depth in ("F16", "F32"):
            return np.asarray(np.clip(values, 0, 255) / 255)
        whole = levels.rounded(values)
        return whole if depth == "U8" else (whole ^ 0x80).view(np.int8)

    def to_numbers(self, values: Array, depth: str) -> Array:
        if depth == "I8":
            return np.asarray(values - np.int64(128))
        return values if depth == "U8" else np.asarray(values / 255)

    def from_depth(self, values: Array) -> Array:
        return levels.from_stored(values)

    def rounds_input(self, depth: str) -> bool:
        return depth == "F16"

    def rounding(self, depth: str) -> float:
        return _ROUNDINGS[depth]

    def draw_shape(
        self, rng: np.random.Generator, trial: int, reading: str, fit: Callable[[Shape], Shape], with_region: bool
    ) -> tuple[Shape, Params]:
        def side(ranges: dict[tuple[int, int], float]) -> int:
            low, high = list(ranges)[rng.choice(len(ranges), p=list(ranges.values()))]
            return int(rng.integers(low, high + 1))

        height, width = side(_SWEEP_HEIGHTS), side(_SWEEP_WIDTHS)
        height, width, channels = fit((*((height, width) if trial else (1, 1)), 1 if reading == "grey" else 3))
        if not with_region:
            return (height, width, channels), {}
        top, left, bottom, right = (rng.integers(0, 10, 4) * (rng.random(4) < 0.7)).tolist()
        shape = fit((top + height + bottom, left + width + right, channels))
        height, width = min(height, shape[0]), min(width, shape[1])
        return shape, {"roi": (min(left, shape[1] - width), min(top, shape[0] - height), width, height)}

    def draw_sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        noise = rng.integers(0, 256, shape, np.uint8)
        kinds = [
            noise,
            np.full(shape, rng.choice([0, 128, 255]), np.uint8),
            np.repeat(noise[..., :1], shape[2], axis=2),  # greys
            np.array([0, 1, 127, 128, 254, 255], np.uint8)[noise % 6],
        ]
        return kinds[rng.choice(len(kinds), p=[0.55, 0.2, 0.1, 0.15])]

    def probe(self, like: Shape) -> Array:
        return _noise(like[2])

    def to_golden(self, values: Array) -> Array:
        return levels.rounded(values)

    def rpp_golden(self, root: Path, case: Case, variant: Variant, number: int, shape: tuple[int, ...]) -> Array | None:
        rpp = case.rpp
        if rpp.constants is not None:
            if variant.input_depth != "U8":
                return None
            results = rpp.constants[self.reading(variant.input_layout)]
            if number >= len(results):
                raise GoldenError(f"RPP's results for {case.name} were made from other inputs: it has {len(results)}")
            return np.reshape(results[number], shape)
        suffix = variant.suffix if rpp.suffixes is None else rpp.suffixes.get(variant.subvariant)
        path = root / "REFERENCE_OUTPUT" / case.name / f"{case.name}_{variant.depth_tag}_Tensor{suffix}.bin"
        if suffix is None or variant.depth_tag not in _RPP_DTYPES or not path.is_file():
            return None
        dtype, (height, width, channels) = np.dtype(_RPP_DTYPES[variant.depth_tag]), shape
        rows, columns = rpp.slot or _RPP_SLOT
        slot, size = rows * columns * dtype.itemsize, path.stat().st_size
        start = 3 * _RPP_INPUTS * slot if variant.input_layout == "PLN1" else 0
        # Some ops that take no PLN1 have the grey slots all the same.
        held = {self.reading(source): 1 if target == "PLN1" else 3 for source, target in case.layouts or self.layouts}
        needed = sum(held.values()) * _RPP_INPUTS * slot
        if size != needed and not (held == {"rgb": 3} and size == 4 * _RPP_INPUTS * slot):
            raise RppGoldenSize(path, size, needed)
        if number >= _RPP_INPUTS or height > rows or width > columns:
            raise GoldenError(f"{path} was made from other inputs: it has three results of up to {columns}x{rows}")
        values = np.fromfile(path, dtype, rows * columns * channels, offset=start + number * channels * slot)
        return values.reshape(rows, columns, channels)[:height, :width]

    def save_preview(
        self, output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
    ) -> None:
        folder = names.group_folder(output, case, variant, backend) / self.run_name(case, variant, backend)
        for layout, _ in self.layouts:  # RPP's users count on all three folders
            with saving.writing(output / layout):
                (output / layout).mkdir(exist_ok=True)
        image_previews.save_result(folder / f"{item.preview_stem}.jpg", case, values)

    def save_failure(self, stem: Path, case: Case, expected: Array, got: Array) -> Path:
        image_previews.save_difference(path := stem.with_name(f"{stem.name}.png"), case, expected, got)
        return path


def _sizes(words: Sequence[str]) -> Sequence[tuple[int, int]]:
    if list(words) == ["ragged"]:
        return _RAGGED
    if len(words) != 2 or not all(word.isdecimal() and int(word) for word in words):
        raise UsageError(f"--size needs a height and a width of at least 1, or `ragged`, not {' '.join(words)!r}")
    return [(int(words[0]), int(words[1]))]


@functools.cache
def _noise(channels: int) -> Array:
    return np.random.default_rng(0).integers(0, 256, (*_PROBE_SIZE, channels), np.uint8)


def _pair(root: Path, count: str) -> tuple[Path, Path]:
    images = root.resolve() / "TEST_IMAGES"
    return images / f"{count}_images_mixed_src1", images / f"{count}_images_mixed_src2"


DOMAIN: Domain = _Images()
