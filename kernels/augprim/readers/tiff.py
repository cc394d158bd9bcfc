"""TIFF and BigTIFF; of several pages, the first."""

from __future__ import annotations

from typing import TYPE_CHECKING

from augprim.readers import limits, pillow, tags, tiff_samples
from augprim.readers.errors import damaged, truncated
from augprim.readers.pixels import Picture, Pixels
from augprim.readers.tags import Fields, Tag

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# The tags that bear on the pixels. The decoders are shown no others, as they warn of those they do not know.
_SHOWN = frozenset(
    (
        *(tag for tag in Tag if tag != Tag.ORIENTATION),  # the turn is made as for every other format
        *(338, 320, 332, *range(529, 533)),  # colour: extra samples, palette, ink set, YCbCr
        *(292, 293, 347, *range(512, 522)),  # compression: fax options, JPEG tables
    )
)
_READ = frozenset(Tag)
# How many bytes one byte can stand for: as it is, in LZW, in Deflate under its two numbers, and in PackBits.
_BEST_RATIOS = {1: 1, 5: 4096, 8: limits.DEFLATE_RATIO, 32946: limits.DEFLATE_RATIO, 32773: 64}
_YCBCR = 6
_ORDINARY_TILE = 2048 * 2048  # pixels; writers use their usual tile for the smallest picture too


def open_tiff(data: bytes) -> Picture:
    listed = {entry.tag: entry for entry in tags.entries(data) if entry.tag in _READ}
    for tag, entry in listed.items():
        if entry.code is None and tag != Tag.ORIENTATION:  # a decoder might still take a size from it, unchecked
            raise damaged("TIFF", f"tag {tag} does not hold integers")
    fields = {tag: values for tag, entry in listed.items() if (values := entry.integers(data))}
    first = {tag: values[0] for tag, values in fields.items()}
    width, height, limit = first.get(Tag.WIDTH, 0), first.get(Tag.HEIGHT, 0), limits.max_pixels()
    limits.check_size(width, height, limit)
    if Tag.TILE_WIDTH in first or Tag.TILE_HEIGHT in first:
        # The decoder sets aside a whole tile, however small the picture.
        limits.check_size(first.get(Tag.TILE_WIDTH, 0), first.get(Tag.TILE_HEIGHT, 0), max(limit, _ORDINARY_TILE))
    if first.get(Tag.NUMBER_FORMAT, 1) != 1:
        raise damaged("TIFF", "only unsigned integers have a meaning as 8-bit RGB")
    _check_pieces(len(data), fields, first)
    orientation = first.get(Tag.ORIENTATION, 1)
    return Picture(width, height, lambda: _decode(data, fields, first), orientation if 1 <= orientation <= 8 else 1)


def _check_pieces(size: int, fields: Fields, first: dict[int, int]) -> None:
    """Raises unless the strips or tiles can hold the picture. Pillow would leave the rest black, and libtiff prints."""
    width, height, samples = first[Tag.WIDTH], first[Tag.HEIGHT], first.get(Tag.SAMPLES, 1)
    for offsets, counts in (tags.STRIPS, tags.TILES):
        if offsets not in fields:
            continue
        across, down = (Tag.TILE_WIDTH, Tag.TILE_HEIGHT) if offsets == tags.TILES[0] else (0, Tag.STRIP_ROWS)
        pieces = -(-width // (first.get(across) or width)) * -(-height // (first.get(down) or height))
        if len(fields[offsets]) < pieces * (samples if first.get(Tag.PLANAR) == 2 else 1):
            raise truncated("TIFF")
        if len(fields[offsets]) > 2 * pieces * samples:  # Pillow would decode them all, one over the other
            raise damaged("TIFF", f"it lists {len(fields[offsets]):,} strips or tiles where {pieces:,} would do")
        lengths = fields.get(counts, ())
        if any(offset + length > size for offset, length in zip(fields[offsets], lengths, strict=False)):
            raise truncated("TIFF")
        bits = width * height * first.get(Tag.BITS, 1) * (1 if first.get(Tag.PHOTOMETRIC) == _YCBCR else samples)
        ratio = _BEST_RATIOS.get(first.get(Tag.COMPRESSION, 1))
        if ratio and 8 * (sum(lengths) or size) * ratio < bits:  # some writers leave the lengths out
            raise truncated("TIFF")


def _decode(data: bytes, fields: Fields, first: dict[int, int]) -> Pixels:
    bits = first.get(Tag.BITS, 1)
    if tiff_samples.takes(first):
        return tiff_samples.decode(data, fields, lambda grey: pillow.values(_opened(grey)))
    # For YCbCr, Pillow sets aside as many rows as a strip is said to have, even if the picture has fewer.
    shown = _SHOWN - {Tag.STRIP_ROWS} if first.get(Tag.STRIP_ROWS, 0) > first[Tag.HEIGHT] else _SHOWN
    return pillow.decode(_opened(tags.keep_only(data, shown)), bits)


def _opened(data: bytes) -> ImageFile:
    from PIL import Image
    from PIL.TiffImagePlugin import TiffImageFile

    image = pillow.open_with(TiffImageFile, data)
    # Were it to allocate the pixels itself, Pillow would apply its own limit, which is lower than ours.
    try:
        image.im = Image.new(image.mode, image.size, None).im
    except OverflowError as error:
        raise damaged("TIFF", error) from error
    return image
