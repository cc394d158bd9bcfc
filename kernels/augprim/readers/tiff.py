"""TIFF and BigTIFF; of several pages, the first."""

from __future__ import annotations

from augprim.readers import deep_colour, pillow, tags
from augprim.readers.errors import damaged, truncated
from augprim.readers.pixels import Picture, Pixels

_WIDTH, _HEIGHT, _BITS, _PHOTOMETRIC, _PLANAR = 256, 257, 258, 262, 284
_STRIPS, _TILES = (273, 279), (324, 325)  # the tags of their offsets and of their byte counts
_WHITE_IS_ZERO, _RGB = 0, 2

# The tags that bear on the pixels. The decoders are shown no others, as they warn of those they do not know.
_NEEDED = frozenset(
    (
        *(_WIDTH, _HEIGHT, tags.ORIENTATION, _PLANAR, *_STRIPS, *_TILES, 278, 322, 323),  # 278 on: rows, tile size
        *(_BITS, 266, 277, 338, 339),  # samples: fill order, count, extra ones, number format
        *(_PHOTOMETRIC, 320, 332, *range(529, 533)),  # colour: palette, ink set, YCbCr
        *(259, 292, 293, 317, 347, *range(512, 522)),  # compression: scheme, fax options, predictor, JPEG tables
    )
)


def open_tiff(data: bytes) -> Picture:
    fields = {entry.tag: entry.integers(data) for entry in tags.entries(data)}
    # libtiff would find this out too, but it reports on stderr.
    for offsets, counts in (_STRIPS, _TILES):
        pieces = zip(fields.get(offsets, ()), fields.get(counts, ()), strict=False)
        if any(offset + count > len(data) for offset, count in pieces):
            raise truncated("TIFF")
    first = {tag: values[0] for tag, values in fields.items() if values}
    width, height = first.get(_WIDTH, 0), first.get(_HEIGHT, 0)
    # Both libraries turn a TIFF upright themselves.
    if 5 <= first.get(tags.ORIENTATION, 1) <= 8:
        width, height = height, width
    return Picture(width, height, lambda: _decode(tags.keep_only(data, _NEEDED), first))


def _decode(data: bytes, fields: dict[int, int]) -> Pixels:
    from PIL import Image
    from PIL.TiffImagePlugin import TiffImageFile

    bits, photometric = fields.get(_BITS, 1), fields.get(_PHOTOMETRIC)
    if bits == 16 and photometric == _RGB:
        if fields.get(_PLANAR) == 2:
            raise damaged("TIFF", "16-bit colour in separate planes")
        return deep_colour.decode(data, "TIFF")
    image = pillow.open_with(TiffImageFile, data)
    # Were it to allocate the pixels itself, Pillow would apply its own limit, which is lower than ours.
    image.im = Image.new(image.mode, (fields[_WIDTH], fields[_HEIGHT])).im
    pixels = pillow.decode(image, bits)
    # Pillow inverts such a picture only up to 8 bits.
    return 255 - pixels if bits == 16 and photometric == _WHITE_IS_ZERO else pixels
