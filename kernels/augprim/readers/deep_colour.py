"""Colour of 16 bits a channel, of which Pillow keeps only the high byte. OpenCV keeps both."""

from __future__ import annotations

import numpy as np

from augprim.readers.errors import damaged
from augprim.readers.pixels import Pixels, to_8_bits


def decode(data: bytes, kind: str) -> Pixels:
    import cv2

    try:
        stored = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        raise damaged(kind, error.err) from error
    if stored is None or stored.dtype != np.uint16:
        raise damaged(kind, "its 16-bit samples cannot be decoded")
    return to_8_bits(stored[..., None] if stored.ndim == 2 else stored[..., 2::-1])
