"""One target for each format that we parse. A target gives bytes to the public reader, and may raise only ReadError."""

from __future__ import annotations

import contextlib
import random
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import augprim
from augprim.readers import jpeg_decoders, limits

# Low, so that the time goes to the headers and not to the decoders.
LIMITS = dict.fromkeys((limits.MAX_PIXELS_VARIABLE, limits.MAX_AUDIO_VARIABLE, limits.MAX_VOLUME_VARIABLE), "16384")


class Target(NamedTuple):
    read: Callable[[bytes, Path], None]  # given a folder to write in
    starts: tuple[bytes, ...]  # without them, every picture target would drift into the other formats


def attempt(name: str, data: bytes, folder: Path) -> bool:
    """Whether the bytes were read. Whatever this raises is a finding."""
    target = TARGETS[name]
    if any(start.startswith(data[: len(start)]) for start in target.starts):
        with contextlib.suppress(augprim.ReadError):
            target.read(data, folder)
            return True
    return False


def _picture(data: bytes, _: Path) -> None:
    # The bytes choose the arguments too, so that a finding is just a file.
    choose = random.Random(zlib.crc32(data))

    def region(sizes: object) -> list[int]:
        ((height, width),) = sizes
        x, y = choose.randrange(width), choose.randrange(height)
        return [x, y, choose.randint(0, width - x), choose.randint(0, height - y)]

    layout, decoder = choose.choice(("PKD3", "PLN3", "PLN1")), choose.choice(("turbojpeg", "opencv"))
    augprim.imread(data, layout=layout, decoder=decoder, roi=choose.choice((None, region)))


def _jpeg(data: bytes, folder: Path) -> None:
    """Where the system has libturbojpeg, simplejpeg would otherwise never get its turn."""
    hidden = mock.patch.object(jpeg_decoders, "system_turbojpeg", lambda: None)
    with hidden if zlib.crc32(data) % 2 else contextlib.nullcontext():
        _picture(data, folder)


def _png(data: bytes, folder: Path) -> None:
    """Puts the checksums right, or next to no change would get past them."""
    mended, start = bytearray(data), 8
    while (end := start + 8 + int.from_bytes(data[start : start + 4], "big")) + 4 <= len(data):
        mended[end : end + 4] = zlib.crc32(data[start + 4 : end]).to_bytes(4, "big")
        start = end + 4
    _picture(bytes(mended), folder)


def _volume(data: bytes, folder: Path) -> None:
    """The bytes are also their own voxels, should they turn out to be the header of a pair."""
    header, voxels = folder / "scan.hdr", folder / "scan.img"
    _overwrite(header, data)
    if not voxels.exists():
        voxels.hardlink_to(header)
    augprim.read_volume(header)


def _sound(data: bytes, folder: Path) -> None:
    _overwrite(path := folder / "clip", data)
    augprim.read_audio(path)


def _overwrite(path: Path, data: bytes) -> None:
    """In place: ext4 flushes a file that is emptied and written again."""
    with path.open("r+b" if path.exists() else "wb") as file:
        file.write(data)
        file.truncate()


TARGETS = {
    "jpeg": Target(_jpeg, (b"\xff\xd8",)),
    "tiff": Target(_picture, (b"II", b"MM")),
    "png": Target(_png, (b"\x89PNG",)),
    "webp": Target(_picture, (b"RIFF",)),
    "bmp": Target(_picture, (b"BM",)),
    "raw": Target(_picture, (b"BBGR",)),
    "nifti": Target(_volume, (b"",)),
    "wav": Target(_sound, (b"R",)),
    "flac": Target(_sound, (b"fLaC", b"ID3")),
}
