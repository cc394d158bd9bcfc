"""Files that claim too much, read by a process that may not have more than 2 GB. With `-s`, the times are printed."""

import gzip
import io
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest

from kernels.readers.test_bad_pictures import FILES, HUGE, patched
from kernels.readers.test_read_audio import chunk, flac_stating, wav
from kernels.readers.test_read_volume import encoded
from picture_files import encode, noise, png_16, png_chunk, raw_rgb, tiff_16

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS, /proc and sparse files")

PIXELS, VOXELS, SOUND = "AUGPRIM_MAX_IMAGE_PIXELS", "AUGPRIM_MAX_VOLUME_VALUES", "AUGPRIM_MAX_AUDIO_VALUES"
GB, SIDE = 2**30, 16384

READER = """
import json, pathlib, resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
import augprim as ap, cv2, nibabel, soundfile
from augsuite import domains, errors, npy

misc = domains.load("misc")
readers = {
    ".jpg": ap.imread,
    ".nii": ap.read_volume,
    ".wav": ap.read_audio,
    ".npy": lambda path: misc.read(path, "2d", "npy"),
    ".npz": npy.check_archive,
}
found = {}
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    start, said = time.perf_counter(), "it was read"
    try:
        readers[path.suffix](path)
    except (ValueError, errors.Unreadable) as error:
        said = str(error).replace(str(path), "")
    seconds = time.perf_counter() - start
    found[path.name] = said, seconds, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
print(json.dumps(found))
"""


def jpeg(side, kind="jpeg"):
    data = FILES[kind]
    return patched(
        data, data.index(b"\xff\xc2" if "progr" in kind else b"\xff\xc0") + 5, struct.pack(">HH", side, side)
    )


def bmp(side):
    return patched(FILES["bmp"], 18, struct.pack("<ii", side, side))


def tiff(side, fields=None):
    return tiff_16(noise(dtype=np.uint16), extra={256: side, 257: side, 278: side} | (fields or {}))


def black_png(side):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    rows = png_chunk(b"IDAT", zlib.compress(bytes(side * (side // 8 + 1)), 1))
    return FILES["png"][:8] + header + rows + png_chunk(b"IEND", b"")


def volume(side, **fields):
    return encoded(dim=[3, side, side, side, 1, 1, 1, 1], **fields)


def npy(side):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": (side,) * 2}
    )
    return file.getvalue()


def npz(member):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("0.npy", member)
    return file.getvalue()


ZEROS = gzip.compress(bytes(1 << 24))
RF64 = b"RF64\xff\xff\xff\xffWAVE" + chunk(b"ds64", struct.pack("<3QI", 0, 6 * GB, 0, 0)) + wav(length=2**32 - 1)[12:]

# By name: the file's start, the length to which zeros fill it up, and what the error must say.
CLAIMS = {
    **{f"over {kind}.jpg": (HUGE[kind], 0, PIXELS) for kind in ("jpeg", "png", "webp", "tiff")},
    "over png bomb.jpg": (black_png(17000), 0, PIXELS),
    "over tiff tile.jpg": (tiff(20, {322: 60000, 323: 60000}), 0, PIXELS),
    "over whole bmp.jpg": (bmp(20000), 1_200_000_100, PIXELS),
    "over whole raw.jpg": (raw_rgb(noise(), (20000, 20000)), 1_200_000_100, PIXELS),
    "over whole tiff.jpg": (tiff(20000), 1_200_000_100, PIXELS),
    "over whole jpeg.jpg": (jpeg(60000), GB, PIXELS),
    "over larger than memory.jpg": (bmp(60000), 11 * GB, PIXELS),
    "over plain.nii": (volume(1025), 3 * GB, VOXELS),
    "over gzip bomb.nii": (gzip.compress(volume(1025)) + ZEROS * 130, 0, VOXELS),
    "over offset.nii": (gzip.compress(encoded(vox_offset=2**31)) + ZEROS * 130, 0, VOXELS),
    "over frames.nii": (encoded(dim=[4, 64, 64, 64, 30000, 1, 1, 1]), 0, VOXELS),
    "over streamed.wav": (wav(length=0), 3 * GB, SOUND),
    "over rf64.wav": (RF64, 7 * GB, SOUND),
    "over flac.wav": (flac_stating(2**35), 0, SOUND),
    "over.npy": (npy(40000), 7 * GB, VOXELS),
    "over.npz": (npz(npy(40000)), 0, VOXELS),
    **{f"foreign{suffix}": (b"a video, say", 9 * GB, "format") for suffix in (".jpg", ".nii", ".wav")},
    "foreign.npy": (b"a video, say", 9 * GB, "not a .npy"),
    "endless header.npy": (b"\x93NUMPY\2\0\xff\xff\xff\xff", 5 * GB, "not a .npy"),
    "zeros after the header png.jpg": (FILES["png"][:33], 10**8, "truncated"),
    "zeros after the header.wav": (wav()[:12], GB, "format"),
    **{f"under {kind}.jpg": (jpeg(SIDE, kind), 0, "truncated") for kind in ("jpeg", "progressive jpeg", "cmyk jpeg")},
    "under png.jpg": (png_16(noise(dtype=np.uint16), size=(SIDE, SIDE)), 0, "truncated"),
    "under bmp.jpg": (bmp(SIDE), 0, "truncated"),
    "under raw.jpg": (raw_rgb(noise(), (SIDE, SIDE)), 0, "truncated"),
    **{f"under tiff {code}.jpg": (tiff(SIDE, {259: code}), 0, "truncated") for code in (1, 5, 8, 32773)},
    "under webp.jpg": (patched(encode(noise(), "WEBP"), 26, struct.pack("<HH", SIDE - 1, SIDE - 1)), 0, "WEBP"),
    "under plain.nii": (volume(1024), 0, "truncated"),
    "under gzip.nii": (gzip.compress(volume(1024)), 0, "truncated"),
    "under long gzip.nii": (gzip.compress(volume(1024) + bytes(3 << 20), 0), 0, "memory"),
    "under offset.nii": (encoded(vox_offset=2**38), 0, "truncated"),
    "under flac.wav": (flac_stating(2**30), 0, "truncated"),
    "under.wav": (wav(length=0x7FFE0000), 0, "truncated"),
    "under.npy": (npy(32768), 0, "truncated"),
    "under.npz": (npz(npy(32768)), 0, "truncated"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    for name, (start, length, _) in CLAIMS.items():
        (folder / name).write_bytes(start)
        os.truncate(folder / name, max(length, len(start)))
    # Each thread's stack and heap count towards the limit, and their number would follow the machine.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AUGPRIM_MAX")}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    done = subprocess.run([sys.executable, "-c", READER, folder], env=environment, capture_output=True, text=True)
    for name in CLAIMS:
        (folder / name).unlink()
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", CLAIMS)
def test_it_is_refused_in_little_memory(outcomes, name):
    said, seconds, peak = outcomes[name]
    print(f"{name}: {1000 * seconds:.1f} ms, {peak >> 20} MiB so far")
    assert CLAIMS[name][2] in said
    assert peak < 400e6
