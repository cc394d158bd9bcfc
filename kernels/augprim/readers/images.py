"""`imread`: from paths or encoded bytes to an array or a Batch."""

from __future__ import annotations

import contextlib
import functools
import os
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, BinaryIO, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from augprim.batches import devices
from augprim.batches.formats import LAYOUTS, U8, USUAL_LAYOUTS, Format, Layout, check_layout, layout_name
from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch, allocate, borrow
from augprim.readers import files, jpeg, limits, threads
from augprim.readers.errors import ReadError, empty, naming, no_room, truncated, unsupported
from augprim.readers.picture import Box, Picture, Pixels, channels_last, crop, luma, upright

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Roi: TypeAlias = ArrayLike | Batch | Callable[[Ints], ArrayLike | Batch] | None

DECODERS = ("turbojpeg", "opencv", "nvimgcodec")

_PLAIN = (str, bytes, bytearray, memoryview)
_SOURCES = (*_PLAIN, os.PathLike)
_PIXEL_BYTES = 8  # 16-bit RGBA, uncompressed

# RPP's `.rgb`: a signature, the version, width, height, channels and a spare word, then the interleaved pixels.
_RAW_SIGNATURE, _RAW_HEADER = b"BBGR", struct.Struct("<4x4I4x")

_counts: ContextVar[Counter[str] | None] = ContextVar("decoder counts", default=None)


# A str is also an iterable of str; the first overload takes it.
@overload
def imread(
    paths: Source, *, layout: str = ..., device: str = ..., roi: Roi = ..., decoder: str | None = ..., raw: bool = ...
) -> Any: ...
@overload
def imread(
    paths: Iterable[Source],
    *,
    layout: str = ...,
    device: str = ...,
    roi: Roi = ...,
    decoder: str | None = ...,
    raw: bool = ...,
) -> Batch: ...
def imread(
    paths: Source | Iterable[Source],
    *,
    layout: str = "PKD3",
    device: str = "cpu",
    roi: Roi = None,
    decoder: str | None = None,
    raw: bool = False,
) -> Any:
    """Read pictures as upright 8-bit RGB: one path gives an array, a sequence of paths a Batch.

    The `bytes` of an encoded file may stand in for a path. It reads the formats that Pillow does and RPP's raw `.rgb`,
    by their content. Grey is copied to the three channels, alpha is dropped, and 16 bits are rounded to 8.
    `layout="PLN1"` gives grey, for a JPEG its own Y plane.

    `roi` is one (x, y, w, h) of the upright picture, or one for each file. It may also be a function, which is called
    once with the (N, 2) array of upright heights and widths and returns the rectangles.

    `decoder` picks the library for JPEG: "turbojpeg" or "opencv", which decode on the host whatever the `device`, or
    "nvimgcodec", which decodes on the `device` and leaves unusual files to the host. The default is "nvimgcodec" for a
    GPU if that is installed, and otherwise "turbojpeg". On the host all give the same pixels.

    `raw=True` gives the stored numbers, as a label map needs them: palette indices, all 16 or 32 bits, and every
    channel. One path gives (H, W) for one channel and otherwise (H, W, C); a Batch is PLN1 or PKD<n>. The picture is
    still turned upright. It takes PNG, TIFF, BMP, GIF, PPM, WebP and JPEG, and neither `layout` nor `decoder`.

    Raises `ReadError` for a file that is empty, truncated, damaged or of another format, that does not hold its `roi`,
    or that claims more pixels than AUGPRIM_MAX_IMAGE_PIXELS (by default 16384 x 16384), and `OSError` for one that
    cannot be opened.
    """
    if check_layout(layout) not in USUAL_LAYOUTS:
        raise ValueError(f"layout must be one of {', '.join(USUAL_LAYOUTS)}, not {layout!r}")
    device = devices.parse_device(device)
    if decoder is not None and decoder not in DECODERS:
        raise ValueError(f"decoder must be one of {', '.join(DECODERS)}, not {decoder!r}")
    if raw:
        if layout != "PKD3" or decoder is not None:
            raise ValueError("raw=True gives the file's own channels, by Pillow: leave out layout and decoder")
        return _read_raw(paths, device, roi)
    codec = None
    if decoder == "nvimgcodec" or (decoder is None and device != devices.CPU):
        from augprim.readers import nvimgcodec

        codec = nvimgcodec.choose(device, is_required=decoder is not None)
    sources, is_single = files.listed(paths, _SOURCES, "a path or bytes"), isinstance(paths, _SOURCES)

    # The headers come first, so that the batch's buffer is the only copy of all its pixels.
    grey, by_opencv = LAYOUTS[layout].channels == 1, decoder == "opencv"
    names, pictures = _open_all(
        sources,
        is_single,
        lambda data, limit: jpeg.open_picture(data, limit, grey, by_opencv) or _open_other(data, limit, grey),
    )
    if is_single and device == devices.CPU and codec is None:
        return _decoded_alone(names[0], pictures[0], roi, LAYOUTS[layout])
    boxes = _rectangles(roi, pictures, names)
    table = np.array(boxes, np.int64).reshape(-1, 4)
    shapes = Format(layout, U8).shapes(table[:, :1:-1])
    # If the host decodes them all, one transfer is much cheaper than one for each.
    where = device if codec and any(picture.common_jpeg for picture in pictures) else devices.CPU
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
        raise no_room(names, shapes) from error
    indices = list(range(len(pictures)))
    if codec is not None:
        indices = sorted({*indices} - {*nvimgcodec.fill(made, pictures, table, codec).tolist()})
    if (counts := _counts.get()) is not None:
        counts.update([pictures[index].host_decoder for index in indices])
        if len(indices) < len(pictures):
            counts["nvimgcodec"] += len(pictures) - len(indices)
    if where == devices.CPU and (grey or LAYOUTS[layout].is_packed):
        indices = _fill_with_jpegs(made, pictures, boxes, indices)
    if indices:
        _fill_on_host(made, names, pictures, boxes, indices)
    if is_single:
        return devices.moved(array, device)
    return made if where == device else made.gpu(devices.gpu_index(device))


def _decoded_alone(name: str, picture: Picture, roi: Roi, layout: Layout) -> Pixels:
    """Decode one picture on the host. The tables and threads of a batch would add a tenth to a photograph's time."""
    (box,) = _rectangles(roi, [picture], [name])
    shape = (box[3], box[2], layout.channels) if layout.is_packed else (layout.channels, box[3], box[2])
    try:
        array = np.empty(shape, np.uint8)
    except MemoryError as error:
        raise no_room([name], np.array([shape])) from error
    if (counts := _counts.get()) is not None:
        counts[picture.host_decoder] += 1
    _decode_into(array, name, picture, box, layout)
    return array


def _read_raw(paths: Source | Iterable[Source], device: str, roi: Roi) -> Any:
    from augprim.readers import pillow, raw_pictures

    sources, is_single = files.listed(paths, _SOURCES, "a path or bytes"), isinstance(paths, _SOURCES)

    def open_raw(data: memoryview, limit: limits.Limit) -> Picture:
        if not data or data[:4] == _RAW_SIGNATURE:
            return _open_other(data, limit, grey=False)
        picture = pillow.open_picture(content := bytes(data), limit, grey=False)
        return picture._replace(decode=lambda box, out: crop(raw_pictures.decode(content, limit), box))

    names, pictures = _open_all(sources, is_single, open_raw)
    boxes = _rectangles(roi, pictures, names)
    decoded: dict[int, Any] = {}

    def decode(index: int) -> None:
        picture = pictures[index]
        with naming(names[index]):
            decoded[index] = upright(picture.decode(picture.as_stored(boxes[index]), None), picture.orientation)

    threads.for_each(decode, list(range(len(pictures))))
    samples = [decoded[index] for index in range(len(pictures))]
    channels = samples[0].shape[2] if samples else 1
    if is_single:
        return devices.moved(np.array(samples[0] if channels > 1 else samples[0][..., 0], order="C"), device)
    for name, sample in zip(names, samples, strict=True):
        if sample.shape[2] != channels:
            raise ReadError(name, f"it has {sample.shape[2]} channels, but {names[0]} of the same batch has {channels}")
    form = Format(layout_name(channels, is_packed=True), np.result_type(*{each.dtype for each in samples} or [U8]))
    sizes = np.array([sample.shape[:2] for sample in samples], np.int64).reshape(-1, 2)
    made = allocate(Placement.in_one_buffer(form.shapes(sizes), form.dtype, form.layout, devices.CPU))
    for target, sample in zip(made, samples, strict=True):
        channels_last(target, LAYOUTS[form.layout])[...] = sample
    return made if device == devices.CPU else made.gpu(devices.gpu_index(device))


def suffixes() -> list[str]:
    """Return the endings of the files that `imread` takes."""
    from augprim.readers import pillow

    return sorted({*pillow.suffixes(), ".rgb"})


@contextlib.contextmanager
def counting_decoders() -> Iterator[Counter[str]]:
    """Count, by the decoder that took them, the pictures that this thread reads within the block."""
    counts: Counter[str] = Counter()
    token = _counts.set(counts)
    try:
        yield counts
    finally:
        _counts.reset(token)


def _open_all(
    sources: list[Source], is_single: bool, open_one: Callable[[memoryview, limits.Limit], Picture]
) -> tuple[list[str], list[Picture]]:
    name_of_bytes = "the given bytes" if is_single else "the bytes of sample {}"
    limit = limits.PIXELS.current()
    given = [source if isinstance(source, _PLAIN) else os.fsdecode(source) for source in sources]
    names = [source if isinstance(source, str) else name_of_bytes.format(index) for index, source in enumerate(given)]
    paths, pictures = [source for source in given if isinstance(source, str)], []
    with contextlib.closing(files.contents(paths, functools.partial(_check_large_file, limit))) as contents:
        for name, source in zip(names, given, strict=True):
            with naming(name):
                data = next(contents) if isinstance(source, str) else memoryview(bytes(source))
                pictures.append(open_one(data, limit))
    return names, pictures


def _open_other(data: memoryview, limit: limits.Limit, grey: bool) -> Picture:
    if not data:
        raise empty()
    if data[:4] == _RAW_SIGNATURE:
        height, width, channels = shape = _raw_shape(data, len(data), limit)
        pixels = np.frombuffer(data, np.uint8, height * width * channels, _RAW_HEADER.size).reshape(shape)
        return Picture(width, height, 1, lambda box, out: crop(pixels, box), "the reader of .rgb")
    from augprim.readers import pillow

    return pillow.open_picture(bytes(data), limit, grey)


def _raw_shape(start: bytes | memoryview, size: int, limit: limits.Limit) -> tuple[int, int, int]:
    if size < _RAW_HEADER.size:
        raise truncated("raw picture")
    version, width, height, channels = _RAW_HEADER.unpack_from(start)
    if version != 1 or channels not in (1, 3) or not width * height:
        raise unsupported("raw picture", f"version {version} with {width}x{height} pixels of {channels} channels")
    limit.check((width, height))
    if size < _RAW_HEADER.size + height * width * channels:
        raise truncated("raw picture")
    return height, width, channels


def _check_large_file(limit: limits.Limit, file: BinaryIO, size: int) -> None:
    from augprim.readers import pillow

    most = _PIXEL_BYTES * limit.most + limits.METADATA_BYTES
    limit._replace(most=most, unit="bytes, whatever its format").check([size])
    if (start := file.read(_RAW_HEADER.size)).startswith(_RAW_SIGNATURE):
        _raw_shape(start, size, limit)
    else:
        file.seek(0)
        pillow.read_header(file, limit)


def _rectangles(roi: Roi, pictures: Sequence[Picture], names: Sequence[str]) -> list[Box]:
    """Return the (x, y, w, h) of each upright picture."""
    sizes = [picture.upright_size for picture in pictures]
    if roi is None:
        return [(0, 0, width, height) for height, width in sizes]
    boxes = _roi_table(roi(np.array(sizes, np.int64).reshape(-1, 2)) if callable(roi) else roi, len(sizes))
    for name, (x, y, w, h), (height, width) in zip(names, boxes, sizes, strict=True):
        if not (0 <= x <= x + w <= width and 0 <= y <= y + h <= height):
            raise ReadError(name, f"roi {(x, y, w, h)} lies outside the picture of {width}x{height} pixels")
    return boxes


def _roi_table(given: ArrayLike | Batch, count: int) -> list[Box]:
    if isinstance(given, Batch):
        if given.device != devices.CPU:
            raise ValueError(f"roi must be on the host, not on {given.device}")
        given = list(given)
    expected = f"roi must be one (x, y, w, h), or one for each of the {count} files"
    try:
        boxes = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{expected}; its entries differ in length") from error
    if boxes.size == 0 and count == 0:
        return []
    if boxes.dtype.kind not in "iu":
        raise TypeError(f"roi must hold integers, not {boxes.dtype}")
    if boxes.shape not in ((4,), (count, 4)):
        raise ValueError(f"{expected}; it has the shape {boxes.shape}")
    listed: list[Any] = boxes.tolist()
    return listed if boxes.ndim == 2 else [listed] * count


def _fill_with_jpegs(made: Batch, pictures: list[Picture], boxes: list[Box], indices: list[int]) -> list[int]:
    """Decode the JPEGs that need no Python. Return the other indices, and those that need a verdict."""
    plain = [i for i in indices if pictures[i].host_decoder == "turbojpeg" and pictures[i].orientation == 1]
    if not plain:
        return indices
    offsets, channels = made._placement.offsets.tolist(), LAYOUTS[str(made.layout)].channels
    failed = jpeg.decode_together([(pictures[i], boxes[i], made._base + offsets[i]) for i in plain], channels)
    return sorted({*indices}.difference(plain).union([plain[place] for place in failed]))


def _fill_on_host(made: Batch, names: list[str], pictures: list[Picture], boxes: list[Box], indices: list[int]) -> None:
    on_host, layout, samples = made.device == devices.CPU, LAYOUTS[str(made.layout)], list(made)
    targets = {index: samples[index] if on_host else np.empty(samples[index].shape, np.uint8) for index in indices}
    threads.for_each(lambda i: _decode_into(targets[i], names[i], pictures[i], boxes[i], layout), indices)
    if not on_host:
        with devices.selected(made.device):
            for index, target in targets.items():
                samples[index][...] = devices.moved(target, made.device)


def _decode_into(target: Pixels, name: str, picture: Picture, box: Box, layout: Layout) -> None:
    # The page faults of a second buffer can cost as much as the decoding.
    fits = picture.orientation == 1 and (layout.is_packed or layout.channels == 1)
    room = target.reshape(box[3], box[2], layout.channels) if fits else None
    with naming(name):
        if (pixels := picture.decode(picture.as_stored(box), room)) is not room:
            pixels = luma(pixels) if pixels.shape[2] > layout.channels else pixels
            channels_last(target, layout)[...] = upright(pixels, picture.orientation)
