"""Ops that change the colour of each pixel by itself."""

import numpy as np

from augsuite.references import Array


def brightness(src: Array, *, alpha: float, beta: float) -> Array:
    return alpha * src + beta


def color_twist(src: Array, *, brightness: float, contrast: float, hue: float, saturation: float) -> Array:
    """Turn the hue and scale the saturation in HSV; then `brightness` is a gain and `contrast` an offset."""
    red, green, blue = np.ascontiguousarray(np.moveaxis(src, -1, 0))
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    divisor = np.where(chroma == 0, 1, chroma)
    sextant = np.select(
        [value == red, value == green],
        [(green - blue) / divisor, 2 + (blue - red) / divisor],
        4 + (red - green) / divisor,
    )
    new_chroma = np.minimum(chroma * saturation, value)

    def channel(start: int) -> Array:
        k = sextant + (start + hue / 60)
        k -= 6 * np.floor(k / 6)
        level: Array = value - new_chroma * np.clip(np.minimum(k, 4 - k), 0, 1)
        return level * brightness + contrast

    return np.stack([channel(5), channel(3), channel(1)], axis=-1)
