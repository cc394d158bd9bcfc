"""Small files that once got past the limits, because a decoder read their headers otherwise than we did."""

import struct

import numpy as np
import pytest

import augprim as ap
from picture_files import deflated_tiff, encode, noise, png_16, png_chunk

JPEG = encode(noise(), "JPEG")
FRAME_AT = JPEG.index(b"\xff\xc0")


def jpeg_with_second_frame(marker):
    frame = bytes([0xFF, marker]) + struct.pack(">HBHH", 17, 8, 9000, 9000) + JPEG[FRAME_AT + 9 : FRAME_AT + 19]
    return JPEG[: FRAME_AT + 19] + frame + JPEG[FRAME_AT + 19 :]


SECOND_HEADER = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 9000, 9000, 8, 2, 0, 0, 0))
REFUSED = {
    "second frame": (jpeg_with_second_frame(0xC0), "frame headers differ"),
    "hierarchical frame": (jpeg_with_second_frame(0xDE), "frame headers differ"),
    "second header chunk": (png_16(noise((3, 4, 3), np.uint16), SECOND_HEADER), "two header chunks"),
    "large tile": (deflated_tiff((322, 4, 1, 8192), (323, 4, 1, 8192), tile=16), "8192x8192"),
    "signed tile size": (deflated_tiff((322, 9, 1, 8192), (323, 9, 1, 8192), tile=16), "8192x8192"),
    "real tile size": (deflated_tiff((322, 11, 1, 0x46000000), tile=16), "tag 322 does not hold integers"),
    "surplus strips": (deflated_tiff((273, 1, 16, 8)), "16 strips or tiles where 1 would do"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_claim_that_only_the_decoder_would_see_is_refused(kind, monkeypatch):
    monkeypatch.setenv("AUGPRIM_MAX_IMAGE_PIXELS", "1000")
    data, cause = REFUSED[kind]
    with pytest.raises(ap.ReadError, match=cause):
        ap.imread(data)


READ = {
    "size listed twice": deflated_tiff((256, 4, 1, 2), (257, 4, 1, 2)),
    "signed size": deflated_tiff((256, 9, 1, 2), (257, 8, 1, 2)),
    "strip of a billion rows": deflated_tiff(
        (256, 4, 1, 2), (257, 4, 1, 2), (278, 4, 1, 10**9), (530, 3, 2, 0x10001), photometric=6
    ),
}


@pytest.mark.parametrize("kind", READ)
def test_the_decoder_of_a_tiff_goes_by_the_sizes_that_were_checked(kind):
    assert np.array_equal(ap.imread(READ[kind]), np.full((2, 2, 3), 128))
