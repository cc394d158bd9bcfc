"""Decoding through Pillow, for every format but JPEG."""

from __future__ import annotations

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from augprim.readers.errors import damaged, truncated
from augprim.readers.pixels import Pixels, cmyk_to_rgb, to_8_bits

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile


def open_with(plugin: type[ImageFile], data: bytes) -> ImageFile:
    """Reads the header. `Image.open` would also apply Pillow's pixel limit, which is lower than ours."""
    with _explained(plugin):
        return plugin(io.BytesIO(data))


def values(image: ImageFile) -> NDArray[Any]:
    """The samples as they are stored."""
    with _explained(type(image)), contextlib.closing(image):
        return np.asarray(image)


def decode(image: ImageFile, bits: int = 16) -> Pixels:
    """`bits` says how many are in use, should the picture be grey in 16-bit words."""
    with _explained(type(image)), contextlib.closing(image):
        image.load()
        if image.mode.startswith("I;16"):
            return to_8_bits(np.asarray(image), bits)[..., None]
        if image.mode == "CMYK":
            return cmyk_to_rgb(np.asarray(image))
        if image.mode in ("I", "F", "LAB"):
            raise ValueError("only unsigned grey, RGB and CMYK samples of up to 16 bits have a meaning as 8-bit RGB")
        # Alpha is dropped in any case, and Pillow would warn that a palette loses it.
        image.info.pop("transparency", None)
        wanted = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return np.atleast_3d(np.asarray(image if image.mode == wanted else image.convert(wanted)))


@contextlib.contextmanager
def _explained(plugin: type[ImageFile]) -> Iterator[None]:
    from PIL.Image import DecompressionBombError

    try:
        yield
    except (
        OSError, SyntaxError, ValueError, TypeError, LookupError, EOFError, OverflowError, struct.error,
        DecompressionBombError,
    ) as error:  # fmt: skip
        kind = str(plugin.format)
        ends_early = any(words in str(error).lower() for words in ("truncated", "not enough image data"))
        raise (truncated(kind) if ends_early else damaged(kind, error)) from error
