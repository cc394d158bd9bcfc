"""From opened pictures to the samples of a batch: by nvImageCodec where it can, and by the host's decoders."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from augprim.batches import devices
from augprim.batches.formats import U8, Format
from augprim.batches.placement import Ints
from augprim.batches.ragged_batch import Batch
from augprim.readers import workers
from augprim.readers.errors import ContentError, blaming
from augprim.readers.jpeg_segments import is_complete
from augprim.readers.pixels import Box, Picture, Pixels, luma, upright

if TYPE_CHECKING:
    from augprim.readers.nvimgcodec_api import Library

# In a narrower region libjpeg gives up smooth upsampling, so the pixels would not be those of the whole picture.
_NARROWEST = 5

_counts: ContextVar[Counter[str] | None] = ContextVar("decoder counts", default=None)


class Opened(NamedTuple):
    name: str
    picture: Picture


@contextlib.contextmanager
def counting_decoders() -> Iterator[Counter[str]]:
    """Count, by the decoder that took them, the pictures that this thread reads within the block."""
    counts: Counter[str] = Counter()
    token = _counts.set(counts)
    try:
        yield counts
    finally:
        _counts.reset(token)


def fill(made: Batch, files: Sequence[Opened], boxes: Ints, codec: Library | None) -> None:
    """Writes each file's upright (x, y, w, h) to its sample."""
    layout, left = str(made.layout), np.ones(len(files), np.bool_)
    if codec is not None:
        left[_fill_by_nvimgcodec(made, [file.picture for file in files], boxes, codec)] = False
    indices: list[int] = np.flatnonzero(left).tolist()
    if (counts := _counts.get()) is not None:
        counts.update(files[index].picture.host_decoder for index in indices)
        counts += Counter(nvimgcodec=len(files) - len(indices))
    if not indices:
        return
    on_host, rectangles, samples = made.device == devices.CPU, boxes.tolist(), list(made)
    targets = {index: samples[index] if on_host else np.empty(samples[index].shape, np.uint8) for index in indices}
    workers.for_each(lambda index: _decode_into(targets[index], files[index], rectangles[index], layout), indices)
    if not on_host:
        with devices.selected(made.device):
            for index, target in targets.items():
                samples[index][...] = devices.moved(target, made.device)


def _fill_by_nvimgcodec(made: Batch, pictures: list[Picture], boxes: Ints, codec: Library) -> Ints:
    """Gives the indices of the samples that it has filled."""
    from augprim.readers import nvimgcodec

    layout, device = str(made.layout), made.device
    is_wide = (boxes[:, 2:].min(axis=1) >= _NARROWEST).tolist()
    offered = {
        i: file
        for i, picture in enumerate(pictures)
        if (file := picture.common_jpeg) and is_wide[i] and is_complete(file)
    }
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
                (shape,) = Format(layout, U8).shapes(np.array([[h, w]])).tolist()
                unturned[index] = devices.array_module(device).empty(shape, U8)
                targets[index] = devices.address_of(unturned[index])
        decoded = nvimgcodec.decode(codec, list(offered.values()), stored[chosen], targets[chosen], layout, device)
        for index, pixels in unturned.items():
            _interleaved(made.tensors[index], layout)[...] = upright(
                _interleaved(pixels, layout), pictures[index].orientation
            )
    return chosen[decoded]


def _decode_into(target: Pixels, file: Opened, box: Box, layout: str) -> None:
    picture = file.picture
    x, y, w, h = stored = picture.as_stored(box)
    with blaming(file.name):
        if picture.decode_part is None:
            whole = picture.decode()
            pixels = whole[y : y + h, x : x + w]
            is_as_claimed = whole.shape[:2] == (picture.height, picture.width)
        else:
            # The page faults of a second buffer can cost as much as the decoding.
            fits = picture.orientation == 1 and layout != "PLN3"
            room = target.reshape(h, w, 1 if layout == "PLN1" else 3) if fits else None
            pixels = picture.decode_part(stored, room)
            if pixels is room:
                return
            is_as_claimed = pixels.shape[:2] == (h, w)
        if not is_as_claimed:
            raise ContentError("damaged format: the header and the pixels differ in size")
        if layout == "PLN1" and pixels.shape[2] == 3:
            pixels = luma(pixels)
    _interleaved(target, layout)[...] = upright(pixels, picture.orientation)


def _interleaved(sample: Any, layout: str) -> Any:
    return sample if layout == "PKD3" else sample.transpose(1, 2, 0)
