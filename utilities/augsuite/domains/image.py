"""Pictures. The plain form is (height, width, channels), in levels from 0 to 255."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from augsuite import bundled
from augsuite.cases import Case, Params
from augsuite.cases.image import CASES
from augsuite.cases.image.common import ALL_LAYOUTS
from augsuite.domains import Domain, Inputs
from augsuite.errors import GoldenError, UsageError
from augsuite.jobs import Mode, Variant
from augsuite.references import Array

_DECODERS = ("turbojpeg", "opencv")
_FOLDER_PREFIXES = {Mode.UNIT: "OUTPUT_IMAGES", Mode.QA: "QA_RESULTS"}

# One of RPP's goldens is three slots of this size in RGB and then, if the op takes PLN1, three in grey.
_RPP_SLOTS = (3, 150, 152)
_RPP_DTYPES = {"u8": "u1", "f32": "<f4"}


class _Images:
    name = "image"
    noun = "images"
    cases: Sequence[Case] = CASES
    last_case = 106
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
    suffixes: Sequence[str] = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".rgb")
    golden_depths: Sequence[str] = ("U8", "I8")

    def add_flags(self, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("inputs")
        group.add_argument(
            "--input_path1", type=Path, metavar="DIR", help="pictures (default: three bundled ones; eight for timing)"
        )
        group.add_argument(
            "--input_path2",
            type=Path,
            metavar="DIR",
            help="second pictures, paired by position (default for your own --input_path1: each picture upside down)",
        )
        group.add_argument(
            "--decoder_type", type=int, choices=(0, 1), default=0, help="0 TurboJPEG (default), 1 OpenCV"
        )
        group.add_argument(
            "--roi", type=int, nargs=4, metavar=("X", "Y", "W", "H"), help="work on this rectangle of every picture"
        )

    def inputs(self, flags: argparse.Namespace, root: Path, large: bool) -> Inputs:
        if flags.roi and (min(flags.roi[:2]) < 0 or min(flags.roi[2:]) < 1):
            raise UsageError("--roi needs X and Y of at least 0, and W and H of at least 1")
        first = flags.input_path1 or _pair(root, "eight" if large else "three")[0]
        known_pairs = dict(_pair(root, count) for count in ("three", "eight"))
        second = flags.input_path2 or known_pairs.get(first.resolve())
        have_goldens = second is not None and (first.resolve(), second.resolve()) == _pair(bundled.ROOT, "three")
        overrides = {"roi": tuple(flags.roi)} if flags.roi else {}
        return Inputs(first, second, have_goldens, _DECODERS[flags.decoder_type], overrides)

    def folder_prefix(self, mode: Mode, backend: str) -> str:
        return f"{_FOLDER_PREFIXES.get(mode, 'OUTPUT_PERFORMANCE_LOGS')}_{backend.upper()}"

    def program(self, backend: str) -> str:
        return f"Tensor_{backend}"

    def run_name(self, case: Case, variant: Variant, backend: str) -> str:
        layouts = f"{variant.input_layout}_to{variant.output_layout}"
        return f"{case.name}_{variant.depth_tag}_Tensor_{backend.upper()}_{layouts}{variant.suffix}"

    def qa_name(self, case: Case, variant: Variant) -> str:
        layouts = f"{variant.input_layout}_to_{variant.output_layout}"
        return f"{case.name}_{variant.depth_tag}_Tensor_{layouts}{variant.suffix}"

    def reading(self, layout: str) -> str:
        return "grey" if layout == "PLN1" else "rgb"

    def read(self, path: Path, reading: str, decoder: str) -> Array:
        import augprim as ap  # not at the top: --help needs this module, and should not wait for a compiler

        layout = "PLN1" if reading == "grey" else "PKD3"
        try:
            return self.from_layout(ap.imread([path], decoder=decoder, layout=layout).tensors[0], layout)
        except ap.ReadError as error:
            raise UsageError(str(error)) from None

    def region(self, sample: Array, params: Params) -> tuple[Array, Params]:
        rest = dict(params)
        height, width, _ = sample.shape
        x, y, w, h = rest.pop("roi", (0, 0, width, height))
        if x + w > width or y + h > height:
            raise ValueError(f"the ROI {x} {y} {w} {h} leaves the picture, which is {width} wide and {height} high")
        return sample[y : y + h, x : x + w], rest

    def to_layout(self, sample: Array, layout: str) -> Array:
        return sample if layout == "PKD3" else sample.transpose(2, 0, 1)

    def from_layout(self, sample: Array, layout: str) -> Array:
        return sample if layout == "PKD3" else sample.transpose(1, 2, 0)

    def to_depth(self, values: Array, depth: str) -> Array:
        if depth in ("F16", "F32"):
            return np.asarray(np.clip(values, 0, 255) / 255)
        levels = self.to_golden(values)
        return levels if depth == "U8" else (levels ^ 0x80).view(np.int8)

    def from_depth(self, values: Array) -> Array:
        wide = values.astype(np.float64)
        return wide * 255 if values.dtype.kind == "f" else wide + 128 if values.dtype.kind == "i" else wide

    def rounds_input(self, depth: str) -> bool:
        return depth == "F16"

    def to_golden(self, values: Array) -> Array:
        return values if values.dtype == np.uint8 else np.asarray(np.rint(np.clip(values, 0, 255)), np.uint8)

    def rpp_golden(self, root: Path, case: Case, variant: Variant, number: int, shape: tuple[int, ...]) -> Array | None:
        path = root / "REFERENCE_OUTPUT" / case.name / f"{case.name}_{variant.depth_tag}_Tensor{variant.suffix}.bin"
        if variant.depth_tag not in _RPP_DTYPES or not path.is_file():
            return None
        values = np.frombuffer(path.read_bytes(), np.uint8)
        dtype, (height, width, channels) = _RPP_DTYPES[variant.depth_tag], shape
        plane = int(np.prod(_RPP_SLOTS)) * np.dtype(dtype).itemsize
        start = 3 * plane if variant.input_layout == "PLN1" else 0
        if values.size % plane or values.size < start + channels * plane:
            raise GoldenError(f"{path} is damaged: {values.size} bytes are not the size of one of RPP's goldens")
        if number >= _RPP_SLOTS[0] or height > _RPP_SLOTS[1] or width > _RPP_SLOTS[2]:
            raise GoldenError(f"{path} was made from other inputs: it has three results of up to 152x150")
        slots = values[start : start + channels * plane].view(dtype).reshape(*_RPP_SLOTS, channels)
        return self.from_depth(slots[number, :height, :width])

    def save_preview(self, output: Path, case: Case, variant: Variant, backend: str, stem: str, values: Array) -> None:
        from PIL import Image

        group = f"rpp_{backend}_{variant.input_layout.lower()}_{case.group}"
        folder = output / variant.input_layout / group / self.run_name(case, variant, backend)
        folder.mkdir(parents=True, exist_ok=True)
        for layout, _ in self.layouts:  # RPP's users count on all three folders
            (output / layout).mkdir(exist_ok=True)
        levels = self.to_golden(np.nan_to_num(values))
        Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels).save(folder / f"{stem}.jpg", quality=95)


def _pair(root: Path, count: str) -> tuple[Path, Path]:
    images = root.resolve() / "TEST_IMAGES"
    return images / f"{count}_images_mixed_src1", images / f"{count}_images_mixed_src2"


DOMAIN: Domain = _Images()
