"""Regions of many JPEGs, decoded by nvImageCodec straight into memory of ours, on a GPU or on the host."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from ctypes import byref, c_size_t, c_void_p, pointer
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim import threads
from augprim.batches import devices
from augprim.batches.formats import LAYOUTS, U8, Format, Layout
from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch, allocate
from augprim.batches.slice_and_stack import copy_boxes
from augprim.batches.strided_launch import StridedView
from augprim.readers.c_calls import addresses, call_each
from augprim.readers.files import address_of_bytes
from augprim.readers.nvimgcodec import api
from augprim.readers.picture import Picture, channels_last, upright

# In a narrower region libjpeg gives up smooth upsampling, so the pixels would not be those of the whole picture.
_NARROWEST = 5
# nvJPEG before 13.2 upsamples the chroma of a region's outer pixels as if they were the picture's.
_MARGIN = 2
_INSTALL = "pip install 'nvidia-nvimgcodec-cu12[nvjpeg]==0.9.*' (or -cu13 for CUDA 13)"
# Smooth upsampling of chroma, as in libjpeg. Unless told, it refuses that for a region with nvJPEG before 13.2.
_OPTIONS = b":fancy_upsampling=1 :enable_roi_fancy_upsampling=1"

_loading = threading.Lock()
os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)

# A decoder serves one call at a time and is slow to make. A child has none of its threads, so it cannot even free it.
_idle: dict[tuple[api.Library, str, int], list[c_void_p]] = {}
os.register_at_fork(after_in_child=_idle.clear)


def choose(device: str, is_required: bool) -> api.Library | None:
    """Return the library, or else raise or leave the work to the host, with a warning if only nvJPEG is missing."""
    codec = library(device)
    if codec is None and is_required:
        raise RuntimeError(f"decoder 'nvimgcodec' needs nvImageCodec 0.9 and, for a GPU, nvJPEG: {_INSTALL}")
    if codec is None and api.folder():
        message = f"nvImageCodec cannot decode on {device}, so the host decodes. It needs nvJPEG: {_INSTALL}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return codec


def library(device: str) -> api.Library | None:
    """Return the library, or None if it is missing or cannot decode on this device."""
    with _loading, devices.selected(device):
        codec = api.load("jpeg_turbo" if device == devices.CPU else "nvjpeg")
        return codec and _with_working_backend(codec, device)


@functools.cache
def _with_working_backend(codec: api.Library, device: str) -> api.Library | None:
    """Only a decoded picture shows that a back end is there.

    One is used for all files: they round differently, and a file's pixels should not depend on its place in the batch.
    """
    from PIL import Image

    shape = height, width, _ = 64, 64, 3
    Image.new("RGB", (width, height)).save(file := io.BytesIO(), "JPEG")
    pixels = devices.array_module(device).empty(shape, np.uint8)
    boxes, targets = np.array([[0, 0, width, height]]), np.array([devices.address_of(pixels)])
    for kind in (api.CPU_BACKEND,) if device == devices.CPU else (api.ENGINE_BACKEND, api.HYBRID_BACKEND):
        candidate = codec._replace(backend=kind)
        with contextlib.suppress(RuntimeError):
            if decode(candidate, [file.getbuffer()], boxes, targets, Layout(3, is_packed=True), device).all():
                return candidate
    return None


def fill(made: Batch, pictures: list[Picture], boxes: Ints, codec: api.Library) -> Ints:
    """Write the upright (x, y, w, h) of each picture that it can to its sample, and return the indices of those."""
    layout, where = LAYOUTS[str(made.layout)], made._placement
    sizes = np.array([picture.upright_size[::-1] for picture in pictures], np.int64).reshape(-1, 2)
    corners = np.maximum(boxes[:, :2] - _MARGIN, 0)
    wider = np.hstack([corners, np.minimum(boxes[:, :2] + boxes[:, 2:] + _MARGIN, sizes) - corners])
    is_wide = boxes[:, 2:].min(axis=1) >= _NARROWEST
    offered = {i: file for i in is_wide.nonzero()[0].tolist() if (file := pictures[i].common_jpeg)}
    if not offered or layout.channels == 1 or np.array_equal(wider, boxes):
        return _fill_as_it_is(made, pictures, offered, boxes, codec)
    is_offered = np.bincount(list(offered), minlength=len(boxes))[:, None]
    shapes = Format(layout.name, U8).shapes(wider[:, :1:-1] * is_offered)
    spare = allocate(Placement.in_one_buffer(shapes, where.dtype, layout.name, where.device))
    decoded = _fill_as_it_is(spare, pictures, offered, wider, codec)
    offsets, strides = StridedView.of(spare._placement)
    down_and_across = strides[:, :2] if layout.is_packed else strides[:, 1:]
    inside = StridedView(offsets + ((boxes[:, :2] - corners)[:, ::-1] * down_and_across).sum(axis=1), strides)
    copy_boxes(spare, inside, where.shapes * np.bincount(decoded, minlength=len(boxes))[:, None], made)
    return decoded


def _fill_as_it_is(
    made: Batch, pictures: list[Picture], offered: dict[int, memoryview], boxes: Ints, codec: api.Library
) -> Ints:
    layout, device = LAYOUTS[str(made.layout)], made.device
    chosen = np.array(list(offered), np.int64)
    if not offered:
        return chosen
    stored, targets = boxes.copy(), made._base + made._placement.offsets
    # Its decoders differ in whether they count a region before the turn or after it, so the turn is left to us.
    unturned: dict[int, Any] = {}
    with devices.selected(device):
        for index in offered:
            if pictures[index].orientation != 1:
                stored[index] = _, _, w, h = pictures[index].as_stored(boxes[index].tolist())
                (shape,) = Format(layout.name, U8).shapes(np.array([[h, w]])).tolist()
                unturned[index] = devices.array_module(device).empty(shape, U8)
                targets[index] = devices.address_of(unturned[index])
        decoded = decode(codec, list(offered.values()), stored[chosen], targets[chosen], layout, device)
        for index, pixels in unturned.items():
            channels_last(made.tensors[index], layout)[...] = upright(
                channels_last(pixels, layout), pictures[index].orientation
            )
    return chosen[decoded]


def decode(
    codec: api.Library, files: Sequence[memoryview], boxes: Ints, targets: Ints, layout: Layout, device: str
) -> NDArray[np.bool_]:
    """Write each (x, y, w, h) to its address as it is stored, with no turn, and say which files were decoded.

    On a GPU the pixels are ready in the order of CuPy's current stream.
    """
    c, count = codec.functions, len(files)
    starts = np.array([address_of_bytes(file) for file in files], np.int64)
    lengths = np.array([len(file) for file in files], np.int64)
    wholes, parts, images = np.zeros((3, count), np.int64)
    decoded = np.zeros(count, np.bool_)
    with devices.selected(device):
        views, infos = _views(boxes), _image_infos(boxes, targets, layout, device)
        try:
            failed = call_each(
                c.nvimgcodecCodeStreamCreateFromHostMem, codec.instance, addresses(wholes), starts, lengths
            )
            failed |= call_each(c.nvimgcodecCodeStreamGetSubCodeStream, wholes, addresses(parts), addresses(views))
            failed |= call_each(c.nvimgcodecImageCreate, codec.instance, addresses(images), addresses(infos))
            if (taken := failed.astype(np.int32) == 0).any():
                decoded[taken] = _run(codec, device, parts[taken], images[taken])
        finally:
            streams = np.concatenate([parts, wholes])
            call_each(c.nvimgcodecImageDestroy, images[images != 0])
            call_each(c.nvimgcodecCodeStreamDestroy, streams[streams != 0])
    return decoded


def _run(codec: api.Library, device: str, streams: Ints, images: Ints) -> NDArray[np.bool_]:
    c, future, statuses = codec.functions, c_void_p(), np.zeros(len(streams), np.uint32)
    params = api.new(api.DecodeParams, apply_exif_orientation=0)
    with _decoder(codec, device) as decoder:
        arguments = (streams.ctypes, images.ctypes, len(streams), byref(params), byref(future))
        api.check(c.nvimgcodecDecoderDecode(decoder, *arguments), "decode")
        try:
            # Waits for the host's share of the work.
            status = c.nvimgcodecFutureGetProcessingStatus(future, statuses.ctypes, byref(c_size_t()))
        finally:
            c.nvimgcodecFutureDestroy(future)
    api.check(status, "finish decoding")
    return np.equal(statuses, api.DECODED)


@contextlib.contextmanager
def _decoder(codec: api.Library, device: str) -> Iterator[c_void_p]:
    workers = threads.get_num_threads()
    idle = _idle.setdefault((codec, device, workers), [])
    try:
        decoder = idle.pop()
    except IndexError:
        decoder = _new_decoder(codec, device, workers)
    yield decoder
    idle.append(decoder)


def _new_decoder(codec: api.Library, device: str, workers: int) -> c_void_p:
    decoder, share = c_void_p(), api.new(api.BackendParams, load_hint=1.0, load_hint_policy=api.FIXED_LOAD)
    params = api.new(
        api.ExecutionParams,
        max_num_cpu_threads=workers,
        device_id=api.CPU_ONLY_DEVICE if device == devices.CPU else devices.gpu_index(device),
        pre_init=1,
        num_backends=1,
        backends=pointer(api.new(api.Backend, kind=codec.backend, params=share)),
    )
    status = codec.functions.nvimgcodecDecoderCreate(c_void_p(codec.instance), byref(decoder), byref(params), _OPTIONS)
    api.check(status, f"make a decoder on {device}")
    return decoder


def _views(boxes: Ints) -> NDArray[Any]:
    views = api.repeated(api.new(api.View, region=api.new(api.Region, ndim=2)), len(boxes))
    views["region"]["start"][:, :2] = boxes[:, 1::-1]
    views["region"]["end"][:, :2] = boxes[:, 1::-1] + boxes[:, :1:-1]
    return views


def _image_infos(boxes: Ints, targets: Ints, layout: Layout, device: str) -> NDArray[Any]:
    planes, channels = (1, layout.channels) if layout.is_packed else (layout.channels, 1)
    colour, sampling, sample_format = (
        api.SRGB,
        api.SAMPLING_444,
        api.INTERLEAVED_RGB if layout.is_packed else api.PLANAR_RGB,
    )
    if layout.channels == 1:
        colour, sampling, sample_format = api.GREY, api.SAMPLING_GREY, api.PLANAR_Y
    on_host = device == devices.CPU
    model = api.new(
        api.ImageInfo,
        color_spec=colour,
        chroma_subsampling=sampling,
        sample_format=sample_format,
        orientation=api.new(api.Orientation),
        num_planes=planes,
        buffer_kind=api.HOST_BUFFER if on_host else api.DEVICE_BUFFER,
        cuda_stream=0 if on_host else devices.cupy().cuda.get_current_stream().ptr,
    )
    model.plane_info[:planes] = [api.new(api.Plane, num_channels=channels, sample_type=api.UINT8, precision=8)] * planes
    infos = api.repeated(model, len(boxes))
    infos["buffer"] = targets
    used = infos["plane_info"][:, :planes]
    used["width"], used["height"], used["row_stride"] = boxes[:, 2:3], boxes[:, 3:], boxes[:, 2:3] * channels
    return infos
