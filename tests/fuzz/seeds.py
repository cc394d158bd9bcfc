"""Small valid files of every kind, for the fuzzer to start from."""

from __future__ import annotations

import gzip

import nibabel
import numpy as np
from PIL import Image

from kernels.readers import test_read_audio as sounds
from kernels.readers import test_read_volume as volumes
from picture_files import (
    deflated_tiff,
    encode,
    exif,
    noise,
    one_of_each_kind,
    png_16,
    raw_rgb,
    tiff_16,
    with_segment,
)

_RGB = noise((5, 6, 3))
_LEVELS = sounds.LEVELS[:48].reshape(-1, 2)


def _in_modes(kind: str, *modes: str, **options: object) -> list[bytes]:
    return [encode(Image.fromarray(_RGB).convert(mode), kind, **options) for mode in modes]


def jpeg() -> list[bytes]:
    files = [data for name, data in one_of_each_kind().items() if "jpeg" in name]
    files += [*_in_modes("JPEG", "L", "RGB", optimize=True), *_in_modes("JPEG", "RGB", keep_rgb=True)]
    files.append(with_segment(files[0], 0xFE, files[0][2:200]))  # a comment that one change turns into headers
    return [*files, with_segment(files[0], 0xE1, exif(6)), with_segment(files[0], 0xE1, exif(3, ">"))]


def tiff() -> list[bytes]:
    files = _in_modes("TIFF", "1", "L", "P", "RGBA", "CMYK", "YCbCr") + _in_modes("TIFF", "RGB", big_tiff=True)
    for scheme in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"):
        files += _in_modes("TIFF", "RGB", compression=scheme)
    files += _in_modes("TIFF", "1", compression="group4")
    files += [deflated_tiff((278, 4, 1, 4), (530, 3, 2, 0x10001), photometric=6), deflated_tiff(tile=16)]
    tiled = {322: 16, 323: 16, 324: 8, 325: 512}
    files.append(tiff_16(noise((16, 16, 1), np.uint16), extra=tiled))
    for channels, order in ((1, "<"), (3, ">"), (3, "<"), (4, "<")):
        files.append(tiff_16(noise((3, 4, channels), np.uint16), order, {274: 4 + channels}))
    return files


def png() -> list[bytes]:
    files = _in_modes("PNG", "1", "L", "LA", "P", "RGBA") + _in_modes("PNG", "RGB", exif=exif(6))
    return files + [png_16(noise((3, 4, channels), np.uint16)) for channels in (1, 2, 3, 4)]


def webp() -> list[bytes]:
    animated = {"save_all": True, "append_images": [Image.fromarray(~_RGB)]}
    variants = ({}, {"lossless": True}, {"exif": exif(6)}, animated)
    return [encode(pixels, "WEBP", **options) for options in variants for pixels in (_RGB, noise((5, 6, 4)))]


def bmp() -> list[bytes]:
    files = _in_modes("BMP", "1", "L", "P", "RGB", "RGBA")
    run_lengths = files[2][:30] + b"\1" + files[2][31:-40] + b"\6\1\0\0" * 5 + b"\0\1"
    return [*files, run_lengths]


def raw() -> list[bytes]:
    return [raw_rgb(_RGB), raw_rgb(_RGB[..., :1])]


def nifti() -> list[bytes]:
    files = [volumes.encoded(), volumes.encoded(dtype=">f4", scl_slope=2), volumes.encoded(magic=b"ni1")]
    files += [volumes.encoded(volumes.VOXELS.reshape(5, 2, 2, 3), kind=nibabel.Nifti2Header)]
    return [*files, gzip.compress(files[0], mtime=0)]


def wav() -> list[bytes]:
    body = _LEVELS.tobytes()
    files = [sounds.wav(body, length=0), sounds.wav(body, before=sounds.chunk(b"junk", b"odd"))]
    files += [sounds.encoded(_LEVELS, format=kind) for kind in ("WAVEX", "RF64")]
    files += [sounds.encoded(_LEVELS, format="WAV", endian="BIG")]
    subtypes = ("PCM_U8", "PCM_24", "FLOAT", "ULAW", "IMA_ADPCM", "MS_ADPCM", "GSM610")
    return files + [sounds.encoded(_LEVELS[:, 0], format="WAV", subtype=subtype) for subtype in subtypes]


def flac() -> list[bytes]:
    mono = sounds.encoded(_LEVELS[:, 0])
    of_unknown_length = mono[:22] + bytes(4) + mono[26:]
    return [mono, of_unknown_length, b"ID3\4\0\0\0\0\0\2ab" + mono, sounds.encoded(_LEVELS, subtype="PCM_24")]
