"""Regions of many JPEGs, decoded by nvImageCodec straight into memory of ours, on a GPU or on the host."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from ctypes import addressof, byref, c_char, c_size_t, c_void_p, pointer
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim import threads
from augprim.batches import devices
from augprim.batches.placement import Ints
from augprim.readers import nvimgcodec_api as api
from augprim.readers.foreign import addresses, call_each

# By layout: the sample format, the colour space, the sampling, the planes, and the channels of each.
_FORMATS = {
    "PKD3": (api.INTERLEAVED_RGB, api.SRGB, api.SAMPLING_444, 1, 3),
    "PLN3": (api.PLANAR_RGB, api.SRGB, api.SAMPLING_444, 3, 1),
    "PLN1": (api.PLANAR_Y, api.GREY, api.SAMPLING_GREY, 1, 1),
}
# Smooth upsampling of chroma, as in libjpeg. Unless told, it refuses that for a region with nvJPEG before 13.2.
_OPTIONS = b":fancy_upsampling=1 :enable_roi_fancy_upsampling=1"

_loading = threading.Lock()
os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)

# A decoder serves one call at a time and is slow to make. A child has none of its threads, so it cannot even free it.
_idle: dict[tuple[api.Library, str, int], list[c_void_p]] = {}
os.register_at_fork(after_in_child=_idle.clear)


def library(device: str) -> api.Library | None:
    """The library, or None if it is missing or cannot decode on this device."""
    with _loading, devices.selected(device):
        codec = api.load("jpeg_turbo" if device == devices.CPU else "nvjpeg")
        return codec and _with_working_backend(codec, device)


@functools.cache
def _with_working_backend(codec: api.Library, device: str) -> api.Library | None:
    """Only a decoded picture shows that a back end is there.

    One is used for all files: they round differently, and a file's pixels should not depend on its place in the batch.
    """
    import simplejpeg

    shape = height, width, _ = 64, 64, 3
    file = memoryview(simplejpeg.encode_jpeg(np.zeros(shape, np.uint8), colorsubsampling="420"))
    pixels = devices.array_module(device).empty(shape, np.uint8)
    boxes, targets = np.array([[0, 0, width, height]]), np.array([devices.address_of(pixels)])
    for kind in (api.CPU_BACKEND,) if device == devices.CPU else (api.ENGINE_BACKEND, api.HYBRID_BACKEND):
        candidate = codec._replace(backend=kind)
        with contextlib.suppress(RuntimeError):
            if decode(candidate, [file], boxes, targets, "PKD3", device).all():
                return candidate
    return None


def decode(
    codec: api.Library, files: Sequence[memoryview], boxes: Ints, targets: Ints, layout: str, device: str
) -> NDArray[np.bool_]:
    """Writes each (x, y, w, h) to its address as it is stored, with no turn, and says which files were decoded.

    On a GPU the pixels are ready in the order of CuPy's current stream.
    """
    c, count = codec.functions, len(files)
    starts = np.array([_address(file) for file in files], np.int64)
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


def _address(file: memoryview) -> int:
    # NumPy takes five times as long, but ctypes refuses what it cannot write to.
    return devices.address_of(np.frombuffer(file, np.uint8)) if file.readonly else addressof(c_char.from_buffer(file))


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


def _image_infos(boxes: Ints, targets: Ints, layout: str, device: str) -> NDArray[Any]:
    sample_format, colour, sampling, planes, channels = _FORMATS[layout]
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
