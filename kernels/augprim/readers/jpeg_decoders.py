"""The libraries that decode a JPEG, all set to the accurate DCT and smooth upsampling, so that they agree.

Each gives (H, W, 3) RGB or, if asked for grey, the (H, W, 1) Y plane, and may use `out` for it. Each raises
ValueError or OSError at libjpeg's first complaint, where by default it would fill in the missing pixels and go on.
"""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from augprim.readers.pixels import Pixels

Decoder: TypeAlias = Callable[[bytes, bool, Pixels | None], Pixels]

_PROBE_LOCK = threading.Lock()  # two threads inside `catch_warnings` would restore each other's filters


def find(name: str | None) -> Decoder:
    return with_opencv if name == "opencv" else system_turbojpeg() or with_simplejpeg


def with_simplejpeg(stream: bytes, grey: bool, out: Pixels | None) -> Pixels:
    import simplejpeg

    colorspace = "GRAY" if grey else "RGB"
    pixels: Pixels = simplejpeg.decode_jpeg(stream, colorspace, fastdct=False, fastupsample=False, buffer=out)
    return pixels if out is None else out


def with_opencv(stream: bytes, grey: bool, out: Pixels | None) -> Pixels:
    import cv2

    # OpenCV prints libjpeg's complaints on stderr and never tells its caller.
    check_scans(stream, "GRAY")
    flags = (cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR) | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        pixels = cv2.imdecode(np.frombuffer(stream, np.uint8), flags)
    except cv2.error as error:
        raise ValueError(error.err) from error
    if pixels is None:
        raise ValueError("OpenCV cannot decode it")
    return np.asarray(pixels[..., None] if grey else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=out), np.uint8)


def check_scans(stream: bytes, colorspace: str) -> None:
    """Raises what a decode would. At an eighth of the size, little but the entropy decoding is left to pay for."""
    import simplejpeg

    simplejpeg.decode_jpeg(stream, colorspace, min_height=1, min_width=1)


@functools.cache
def system_turbojpeg() -> Decoder | None:
    """PyTurboJPEG, if it finds a libturbojpeg that it accepts and can be made to raise on a file cut short."""
    try:
        import turbojpeg

        library = turbojpeg.TurboJPEG()
        flags = turbojpeg.TJFLAG_ACCURATEDCT | turbojpeg.TJFLAG_STOPONWARNING
    except (ImportError, OSError, RuntimeError, AttributeError):
        return None

    def with_pyturbojpeg(stream: bytes, grey: bool, out: Pixels | None) -> Pixels:
        pixel_format = turbojpeg.TJPF_GRAY if grey else turbojpeg.TJPF_RGB
        pixels: Pixels = library.decode(stream, pixel_format, flags=flags, dst=out)
        return pixels

    # Older releases only warn, and return a picture that is partly uninitialised.
    cut_short = library.encode(np.zeros((64, 64, 3), np.uint8))[:-8]
    with _PROBE_LOCK, warnings.catch_warnings(action="ignore"):
        try:
            with_pyturbojpeg(cut_short, False, None)
        except OSError:
            return with_pyturbojpeg
        except TypeError:  # a release from before `dst`
            return None
    return None
