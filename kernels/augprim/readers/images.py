"""`imread`: from paths or encoded bytes to an array or a Batch."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, cast, overload

import numpy as np

from augprim.batches import devices
from augprim.batches.formats import U8, Format, check_layout
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch, allocate, borrow
from augprim.readers import bmp, decoding, files, jpeg, jpeg_decoders, limits, png, raw, regions, tags, tiff, webp
from augprim.readers.errors import ContentError, blaming, no_room, truncated
from augprim.readers.pixels import Picture

if TYPE_CHECKING:
    from augprim.readers.nvimgcodec_api import Library

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

DECODERS = ("turbojpeg", "opencv", "nvimgcodec")

_INSTALL = "pip install 'nvidia-nvimgcodec-cu12[nvjpeg]==0.9.*' (or -cu13 for CUDA 13)"
_PLAIN = (str, bytes, bytearray, memoryview)
_SOURCES = (*_PLAIN, os.PathLike)


# A str is also an iterable of str; the first overload takes it.
@overload
def imread(
    paths: Source, *, layout: str = ..., device: str = ..., roi: regions.Roi = ..., decoder: str | None = ...
) -> Any: ...
@overload
def imread(
    paths: Iterable[Source], *, layout: str = ..., device: str = ..., roi: regions.Roi = ..., decoder: str | None = ...
) -> Batch: ...
def imread(
    paths: Source | Iterable[Source],
    *,
    layout: str = "PKD3",
    device: str = "cpu",
    roi: regions.Roi = None,
    decoder: str | None = None,
) -> Any:
    """Read pictures as upright 8-bit RGB: one path gives an array, a sequence of paths a Batch.

    The `bytes` of an encoded file may stand in for a path. JPEG, PNG, BMP, WebP, TIFF and RPP's raw `.rgb` are told
    apart by their content. Grey is copied to the three channels, alpha is dropped, and 16 bits are rounded to 8.
    `layout="PLN1"` gives grey, for a JPEG its own Y plane.

    `roi` is one (x, y, w, h) of the upright picture, or one for each file. It may also be a function, which is called
    once with the (N, 2) array of upright heights and widths and returns the rectangles.

    `decoder` picks the library for JPEG: "turbojpeg" or "opencv", which decode on the host whatever the `device`, or
    "nvimgcodec", which decodes on the `device` and leaves unusual files to the host. The default is "nvimgcodec" for a
    GPU if that is installed, and otherwise "turbojpeg". On the host all give the same pixels.

    Raises `ReadError` for a file that is empty, truncated, damaged or of another format, that does not hold its `roi`,
    or that claims more pixels than AUGPRIM_MAX_IMAGE_PIXELS (by default 16384 x 16384), and `OSError` for one that
    cannot be opened.
    """
    check_layout(layout)
    device = devices.parse_device(device)
    if decoder is not None and decoder not in DECODERS:
        raise ValueError(f"decoder must be one of {', '.join(DECODERS)}, not {decoder!r}")
    codec = _nvimgcodec(decoder, device)
    sources = _listed(paths)
    is_single = isinstance(paths, _SOURCES)

    # The headers come first, so that the batch's buffer is the only copy of all its pixels.
    name_of_bytes = "the given bytes" if is_single else "the bytes of sample {}"
    opened = _open_all(sources, name_of_bytes, jpeg_decoders.find(decoder), grey=layout == "PLN1")
    sizes = np.array([file.picture.upright_size for file in opened], np.int64).reshape(-1, 2)
    boxes = regions.rectangles(roi, sizes, [file.name for file in opened])
    shapes = Format(layout, U8).shapes(boxes[:, :1:-1])
    # If the host decodes them all, one transfer is much cheaper than one for each.
    where = device if codec and any(file.picture.common_jpeg for file in opened) else devices.CPU
    try:
        if is_single:
            with devices.selected(where):
                array = devices.array_module(where).empty(shapes[0].tolist(), U8)
            made = borrow([array], 3, U8, layout, where)
        else:
            made = allocate(Placement.in_one_buffer(shapes, U8, layout, where))
    except MemoryError as error:
        if where != devices.CPU:
            raise
        raise no_room([file.name for file in opened], shapes) from error
    decoding.fill(made, opened, boxes, codec)
    if is_single:
        return devices.moved(array, device)
    return made if where == device else made.gpu(devices.gpu_index(device))


def _nvimgcodec(decoder: str | None, device: str) -> Library | None:
    if decoder != "nvimgcodec" and (decoder is not None or device == devices.CPU):
        return None
    from augprim.readers import nvimgcodec, nvimgcodec_api

    codec = nvimgcodec.library(device)
    if codec is None and decoder is not None:
        raise RuntimeError(f"decoder 'nvimgcodec' needs nvImageCodec 0.9 and, for a GPU, nvJPEG: {_INSTALL}")
    if codec is None and nvimgcodec_api.folder():
        message = f"nvImageCodec cannot decode on {device}, so the host decodes. It needs nvJPEG: {_INSTALL}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return codec


def _listed(paths: Source | Iterable[Source]) -> list[Source]:
    if isinstance(paths, _SOURCES):
        return [paths]
    if not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path, bytes or a sequence of them, not {type(paths).__name__}")
    sources = list(paths)
    for index, source in enumerate(sources):
        if not isinstance(source, _SOURCES):
            raise TypeError(f"paths must hold paths or bytes: entry {index} is {type(source).__name__}")
    return sources


def _open_all(
    sources: list[Source], name_of_bytes: str, decoder: jpeg_decoders.Decoder, grey: bool
) -> list[decoding.Opened]:
    max_pixels = limits.max_pixels()
    given = [source if isinstance(source, _PLAIN) else os.fsdecode(source) for source in sources]
    paths = [source for source in given if isinstance(source, str)]
    opened = []
    open_one = functools.partial(_open, decoder=decoder, grey=grey, max_pixels=max_pixels)
    with contextlib.closing(files.contents(paths, files.Check(_check_start, open_one))) as contents:
        for index, source in enumerate(given):
            name = source if isinstance(source, str) else name_of_bytes.format(index)
            with blaming(name):
                data = next(contents) if isinstance(source, str) else memoryview(bytes(source))
                opened.append(decoding.Opened(name, open_one(data)))
    return opened


def _open(data: memoryview | mmap.mmap, decoder: jpeg_decoders.Decoder, grey: bool, max_pixels: int) -> Picture:
    if data[:2] == jpeg.SIGNATURE:
        picture = jpeg.open_jpeg(memoryview(data), decoder, grey)
    else:
        # A map is sliced as bytes are, which is all that reading a header takes.
        whole = bytes(data) if isinstance(data, memoryview) else cast(bytes, data)
        picture = _opener(whole[: files.SNIFF_BYTES])(whole)
    limits.check_size(picture.width, picture.height, max_pixels)
    if picture.is_short:
        raise truncated(f"picture of {picture.width}x{picture.height} pixels")
    return picture


def _check_start(start: bytes, size: int) -> None:
    if not start.startswith(jpeg.SIGNATURE):
        _opener(start)
    limits.check_picture_bytes(size, limits.max_pixels())


def _opener(start: bytes) -> Callable[[bytes], Picture]:
    """For the formats other than JPEG."""
    if not start:
        raise ContentError("the file is empty")
    if start.startswith(png.SIGNATURE):
        return png.open_png
    if start.startswith(tags.SIGNATURES):
        return tiff.open_tiff
    if start.startswith(raw.SIGNATURE):
        return raw.open_raw
    if webp.is_webp(start):
        return webp.open_webp
    if bmp.is_bmp(start):
        return bmp.open_bmp
    raise ContentError(f"unknown format: not JPEG, PNG, BMP, WebP, TIFF or raw RGB; it starts with {start[:12]!r}")
