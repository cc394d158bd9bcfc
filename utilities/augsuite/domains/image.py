"""Pictures. The plain form is (height, width, channels), in levels from 0 to 255."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from augprim.batches.formats import LAYOUTS, layout_name
from augsuite import bundled
from augsuite.cases import Case, Shape
from augsuite.cases.image import CASES
from augsuite.cases.image.common import ALL_LAYOUTS, UNSIGNED_16_BITS
from augsuite.domains import edge_samples, previews, random_samples, rpp_files, scanning
from augsuite.domains.contract import Domain, Inputs, Previews
from augsuite.domains.drawing import pictures
from augsuite.domains.layouts_and_depths import Axes, PictureMode, PictureValues, with_channels
from augsuite.errors import UsageError, reading_file
from augsuite.plan.options import Options
from augsuite.references import Array

_DECODERS = ("turbojpeg", "opencv")
_GENERATED = "generated"
# Heights and widths. Most of ImageNet is 500 on its longer side; these have about its mean area.
_RAGGED = (
    *((375, 500), (333, 500), (500, 375), (334, 500), (500, 333), (357, 500), (400, 500), (500, 500)),
    *((480, 640), (300, 400), (281, 499), (213, 320), (600, 800), (150, 200), (427, 640), (371, 463)),
)
# Sub-variants take these in turn, so each meets four channels and 16 bits.
_EXTRA_FORMATS = ((("PKD4", "U8"), ("PKD3", "U16")), (("PLN4", "U16"), ("PLN1", "I16")))


class _Images(Domain):
    name = "image"
    noun = "images"
    cases = CASES
    layouts = ALL_LAYOUTS
    # In the order of RPP's depth codes, 0 to 6.
    depths = (("U8", "U8"), ("F16", "F16"), ("F32", "F32"), ("U8", "F16"), ("U8", "F32"), ("I8", "I8"), ("U8", "I8"))
    has_any_channels = True
    more_depths = UNSIGNED_16_BITS
    suffixes = staticmethod(scanning.picture_suffixes)

    axes = Axes(("row", "column", "channel"), "the picture, which is {} wide and {} high")
    values = PictureValues()
    names = rpp_files.IMAGE
    read_rpp_golden = staticmethod(rpp_files.read_image)
    random_samples = random_samples.IMAGE
    edge_samples = edge_samples.IMAGE
    previews = Previews(pictures.save_difference, previews.save_image, pictures.draw)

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

    def read_mode(self, layout: str, depth: str = "") -> str:
        return PictureMode(LAYOUTS[layout].channels, depth if depth in ("U16", "I16") else "").name

    def extra_formats(self, case: Case, turn: int) -> Sequence[tuple[str, str]]:
        return [own for turns in _EXTRA_FORMATS[turn % 2 :: min(len(case.subvariants), 2)] for own in turns]

    def refined(self, sample: Array, read_mode: str) -> Array:
        return PictureMode.called(read_mode).refined(sample)

    def read(self, path: Path, read_mode: str, decoder: str) -> Array:
        channels = PictureMode.called(read_mode).channels
        return self.refined(with_channels(self._decoded(path, channels == 1, decoder), channels), read_mode)

    def _decoded(self, path: Path, is_grey: bool, decoder: str) -> Array:
        import augprim as ap  # not at the top: --help needs this module, and should not wait for a compiler

        if decoder == _GENERATED:
            from augsuite.samples.pictures import of_size

            picture = of_size(*map(int, path.name.split("x")))
            return picture[..., 1:2].copy() if is_grey else picture
        layout = layout_name(1 if is_grey else 3, is_packed=True)
        with reading_file(path):
            return self.axes.from_layout(ap.imread([path], decoder=decoder, layout=layout).tensors[0], layout)

    def least_values(self, path: Path, read_mode: str, decoder: str) -> int:
        channels = PictureMode.called(read_mode).channels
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


def _sizes(words: Sequence[str]) -> Sequence[tuple[int, int]]:
    if list(words) == ["ragged"]:
        return _RAGGED
    if len(words) != 2 or not all(word.isdecimal() and int(word) for word in words):
        raise UsageError(f"--size needs a height and a width of at least 1, or `ragged`, not {' '.join(words)!r}")
    return [(int(words[0]), int(words[1]))]


def _pair(root: Path, count: str) -> tuple[Path, Path]:
    images = root.resolve() / "TEST_IMAGES"
    return images / f"{count}_images_mixed_src1", images / f"{count}_images_mixed_src2"


DOMAIN: Domain = _Images()
