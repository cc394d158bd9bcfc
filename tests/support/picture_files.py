"""Small encoded pictures, including the kinds that Pillow does not write."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def noise(shape=(19, 23, 3), dtype=np.uint8):
    return np.random.default_rng(7).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def encode(image, kind, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def by_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def as_rgb(grey):
    return np.repeat(grey.reshape(*grey.shape[:2], 1), 3, axis=2)


def exif(orientation, order="<"):
    mark = b"II" if order == "<" else b"MM"
    return b"Exif\0\0" + mark + struct.pack(order + "HIHHHIHHI", 42, 8, 1, 274, 3, 1, orientation, 0, 0)


def with_segment(jpeg, marker, body):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + jpeg[2:]


def png_chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png_16(values, extra=b"", size=None):
    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", *(size or (width, height)), 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return (
        b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + extra + png_chunk(b"IDAT", rows) + png_chunk(b"IEND", b"")
    )


def tiff_16(values, order="<", extra=None):
    height, width, channels = values.shape
    pixels = values.astype(order + "u2").tobytes()
    fields = {256: width, 257: height, 258: 16, 259: 1, 262: 1 if channels == 1 else 2, 273: 8, 277: channels}
    fields |= {278: height, 279: len(pixels)} | ({338: 2} if channels == 4 else {}) | (extra or {})
    entries = b"".join(struct.pack(order + "HHIHH", tag, 3, 1, value, 0) for tag, value in sorted(fields.items()))
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(pixels))
    return start + pixels + struct.pack(order + "H", len(fields)) + entries + bytes(4)


def raw_rgb(pixels, size=None):
    height, width, channels = pixels.shape
    return struct.pack("<6I", 0x52474242, 1, *(size or (width, height)), channels, 0) + pixels.tobytes()


def one_of_each_kind():
    rgb = noise()
    return {
        "jpeg": encode(rgb, "JPEG"),
        "progressive jpeg": encode(rgb, "JPEG", progressive=True),
        "jpeg with restarts": encode(rgb, "JPEG", restart_marker_blocks=1),
        "jpeg with thumbnail": with_segment(encode(rgb, "JPEG"), 0xE1, exif(1) + encode(rgb[:4, :4], "JPEG")),
        "cmyk jpeg": encode(Image.fromarray(rgb).convert("CMYK"), "JPEG"),
        "png": encode(rgb, "PNG"),
        "16-bit png": png_16(noise(dtype=np.uint16)),
        "bmp": encode(noise((19, 24, 3)), "BMP"),
        "palette bmp": encode(Image.fromarray(noise((19, 24, 3))).quantize(), "BMP"),
        "webp": encode(rgb, "WEBP"),
        "lossless webp": encode(rgb, "WEBP", lossless=True),
        "tiff": encode(rgb, "TIFF"),
        "lzw tiff": encode(rgb, "TIFF", compression="tiff_lzw"),
        "16-bit tiff": tiff_16(noise(dtype=np.uint16)),
        "gif": encode(rgb, "GIF"),
        "ppm": encode(rgb, "PPM"),
        "jpeg 2000": encode(rgb, "JPEG2000"),
        "avif": encode(rgb, "AVIF"),
        "raw": raw_rgb(rgb),
    }


def random_boxes(sizes, least=1):
    """An (x, y, w, h) inside each (height, width)."""
    random, limits = np.random.default_rng(5), np.asarray(sizes)[:, ::-1]
    extents = random.integers(least, limits, endpoint=True)
    return np.hstack([random.integers(0, limits - extents, endpoint=True), extents])


def cropped(pixels, box, layout):
    x, y, w, h = box
    return pixels[y : y + h, x : x + w] if layout == "PKD3" else pixels[:, y : y + h, x : x + w]
