"""`imread`: from paths or encoded bytes to an array or a Batch."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np

from augprim import devices, threads
from augprim.batches import Batch, allocate
from augprim.formats import U8, check_layout
from augprim.placement import Placement
from augprim.readers import bmp, jpeg, jpeg_decoders, limits, png, raw, regions, tags, tiff, webp
from augprim.readers.errors import ContentError, ReadError
from augprim.readers.pixels import Picture, Pixels, luma, upright

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

_ENCODED = (bytes, bytearray, memoryview)
_SOURCES = (str, os.PathLike, *_ENCODED)
_SNIFF_BYTES = 32


class _Request(NamedTuple):
    layout: str
    decoder: jpeg_decoders.Decoder
    max_pixels: int


class _Opened(NamedTuple):
    name: str
    picture: Picture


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
    `layout="PLN1"` gives grey, for a JPEG its own Y plane. `decoder`, "turbojpeg" or "opencv", picks the library for
    JPEG; the pixels are the same. Decoding is done on the host, whatever the `device`.

    Raises `ReadError` for the first file that is empty, truncated, damaged or of another format, or that claims more
    pixels than AUGPRIM_MAX_IMAGE_PIXELS (by default 16384 x 16384), and `OSError` for one that cannot be opened.
    """
    check_layout(layout)
    device = devices.parse_device(device)
    decoder = "turbojpeg" if decoder is None else decoder
    if decoder not in jpeg_decoders.NAMES:
        raise ValueError(f"decoder must be one of {', '.join(jpeg_decoders.NAMES)}, not {decoder!r}")
    request = _Request(layout, jpeg_decoders.find(decoder), limits.max_pixels())

    if isinstance(paths, _SOURCES):
        return devices.moved(_read_batch([paths], request, roi, "the given bytes").tensors[0], device)
    if not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path, bytes or a sequence of them, not {type(paths).__name__}")
    made = _read_batch(list(paths), request, roi, "the bytes of sample {}")
    return made if device == devices.CPU else made.gpu(devices.gpu_index(device))


def _read_batch(sources: list[Source], request: _Request, roi: regions.Roi, name: str) -> Batch:
    for index, source in enumerate(sources):
        if not isinstance(source, _SOURCES):
            raise TypeError(f"paths must hold paths or bytes: entry {index} is {type(source).__name__}")
    # The headers come first, so that the batch's buffer is the only copy of all its pixels.
    with _mapper(len(sources)) as each:
        files = list(each(lambda i: _open(sources[i], name.format(i), request), range(len(sources))))
        sizes = np.array([file.picture.upright_size for file in files], np.int64).reshape(-1, 2)
        boxes = regions.rectangles(roi, sizes, [file.name for file in files]).tolist()
        shapes = np.array([_shape(h, w, request.layout) for _, _, w, h in boxes], np.int64).reshape(-1, 3)
        made = allocate(Placement.in_one_buffer(shapes, U8, request.layout, devices.CPU))
        list(each(lambda target, file, box: _decode_into(target, file, box, request.layout), made, files, boxes))
    return made


@contextlib.contextmanager
def _mapper(count: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that is parallel where that can help. Its threads end with the call, so a `fork` finds none."""
    workers = min(count, threads.get_num_threads())
    if workers <= 1:
        yield map
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers, "augprim-imread") as pool:
        yield pool.map


def _open(source: Source, name_of_bytes: str, request: _Request) -> _Opened:
    name = name_of_bytes if isinstance(source, _ENCODED) else os.fsdecode(source)
    with _blaming(name):
        if isinstance(source, _ENCODED):
            data = bytes(source)
            opener = _opener(data, request)
        else:
            with open(source, "rb") as file:
                # A video or an archive among the pictures is refused without being read.
                start = file.read(_SNIFF_BYTES)
                opener = _opener(start, request)
                data = start + file.read()
        picture = opener(data)
        limits.check_size(picture.width, picture.height, request.max_pixels)
    return _Opened(name, picture)


def _opener(start: bytes, request: _Request) -> Callable[[bytes], Picture]:
    if not start:
        raise ContentError("the file is empty")
    if start.startswith(b"\xff\xd8"):
        return lambda data: jpeg.open_jpeg(data, request.decoder, grey=request.layout == "PLN1")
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


def _shape(height: int, width: int, layout: str) -> tuple[int, int, int]:
    return (height, width, 3) if layout == "PKD3" else (3 if layout == "PLN3" else 1, height, width)


def _decode_into(target: Pixels, opened: _Opened, box: list[int], layout: str) -> None:
    x, y, w, h = box
    picture = opened.picture
    with _blaming(opened.name):
        if picture.decode_in is None or picture.orientation != 1 or layout == "PLN3" or (h, w) != picture.upright_size:
            pixels = picture.decode()
        else:
            # The page faults of a second buffer can cost as much as the decoding.
            room = target.reshape(picture.height, picture.width, -1)
            pixels = picture.decode_in(room)
            if pixels is room:
                return
        if pixels.shape[:2] != (picture.height, picture.width):
            raise ContentError("damaged format: the header and the pixels differ in size")
    if layout == "PLN1" and pixels.shape[2] == 3:
        pixels = luma(pixels)
    pixels = upright(pixels, picture.orientation)[y : y + h, x : x + w]
    target[...] = pixels if layout == "PKD3" else pixels.transpose(2, 0, 1)


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ContentError as error:
        raise ReadError(name, str(error)) from error.__cause__
