"""Turns numbers into bytes to look at, and those into the panels of a figure or into a file."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augsuite import saving
from augsuite.references import Array
from augsuite.results import Panel

_SMALLEST_PANEL = 256
_MOST_NUMBERS = 8
_NAN = (255, 0, 255)
_RING, _RING_RADIUS = (0, 220, 255), 8
_HEAT = np.array([(0, 0, 0), (90, 20, 110), (200, 55, 75), (250, 150, 20), (255, 255, 200)])
_HEAT_TABLE = np.stack([np.interp(range(256), np.linspace(0, 255, len(_HEAT)), each) for each in _HEAT.T], axis=1)


def finite_range(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def levels(values: Array, low: float, high: float) -> Array:
    """Stretch from `low` to `high` over the bytes. NaN is black."""
    with np.errstate(all="ignore"):
        shown = np.subtract(values, low, dtype=np.float64)
        shown *= 255 / (float(high) - float(low) or 1)
    shown[np.isnan(shown)] = 0
    return np.asarray(np.rint(shown.clip(0, 255, out=shown), out=shown), np.uint8)


def with_nans(rgb: Array, values: Array) -> Array:
    """Paint magenta wherever `values`, which `rgb` shows at any size, have a NaN."""
    if (is_nan := np.isnan(values)).any():
        rgb[greatest(np.atleast_3d(is_nan).max(axis=2), rgb.shape[:2])] = _NAN
    return rgb


def heat(shown: Array) -> Array:
    return np.asarray(_HEAT_TABLE.astype(np.uint8)[shown])


def error_scale(errors: Sequence[Array]) -> float:
    """Return the error that is drawn strongest. Beside one that is not finite, the others must look small."""
    largest = max(finite_range(each)[1] for each in errors) or 1
    return largest if all(np.isfinite(each).all() for each in errors) else 5 * largest


def error_heat(errors: Array, largest: float) -> Array:
    """Only what is exactly right is black, so that a small error shows beside a large one."""
    return heat(np.where(errors > 0, np.maximum(levels(errors, 0, largest), 48), 0))


def error_words(errors: Iterable[Array]) -> str:
    largest = max(float(each.max(initial=0)) for each in errors)
    return "none" if not largest else f"up to {number(largest)}" if np.isfinite(largest) else "not finite"


def greatest(values: Array, shape: Sequence[int]) -> Array:
    """Scale two axes to `shape`. Each pixel is the greatest of those under it, so that a lone one is not lost."""
    for axis, side in enumerate(shape):
        values = np.maximum.reduceat(values, np.arange(side) * values.shape[axis] // side, axis)
    return values


def scaled(shown: Array, shape: Sequence[int]) -> Array:
    """Average when shrinking. When enlarging, each pixel stays a square."""
    from PIL import Image  # not at the top: --help needs this module

    return np.array(picture(shown).resize((shape[1], shape[0]), Image.Resampling.BOX))


def fitted(shape: Sequence[int], zoom: float) -> tuple[int, int]:
    return max(round(shape[0] * zoom), 1), max(round(shape[1] * zoom), 1)


def ring(rgb: Array, at: Sequence[int], shape: Sequence[int]) -> None:
    """Draw a ring around the place `at` of an array of this shape, which `rgb` shows at any size."""
    y, x = (np.arange(rgb.shape[n]) + 0.5 - (at[n] + 0.5) * rgb.shape[n] / shape[n] for n in (0, 1))
    rgb[np.abs(np.hypot(y[:, None], x) - _RING_RADIUS) < 0.8] = _RING


def number(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def sides(shape: Sequence[int]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, shape))


def numbers_panel(values: Array) -> Panel:
    """Show a reduction's result."""
    words = [
        f"{value:.7g}" if isinstance(value, float) else str(value) for value in values.flat[:_MOST_NUMBERS].tolist()
    ]
    return Panel(b"", ", ".join(words + ["\N{HORIZONTAL ELLIPSIS}"] * (values.size > _MOST_NUMBERS)) or "empty")


def empty_panel(values: Array) -> Panel:
    return Panel(b"", f"empty: {sides(values.shape)}")


def panel(shown: Array, caption: str, exact: bool = False) -> Panel:
    content = io.BytesIO()
    if exact:
        picture(shown).save(content, "PNG", compress_level=3)
    else:
        picture(shown).save(content, "JPEG", quality=80, subsampling=0)
    return Panel(content.getvalue(), caption)


def save_side_by_side(path: Path, panels: Sequence[Array]) -> None:
    zoom = max(1, _SMALLEST_PANEL // max(panels[0].shape[:2]))
    enlarged = (np.atleast_3d(each).repeat(zoom, 0).repeat(zoom, 1) for each in panels)
    save(path, np.hstack([np.pad(each, ((4, 4), (4, 4), (0, 0)), constant_values=128) for each in enlarged]))


def save(path: Path, shown: Array, **options: int) -> None:
    saving.save_picture(path, picture(shown), **options)


def picture(shown: Array) -> Any:
    from PIL import Image  # not at the top: --help needs this module

    return Image.fromarray(shown[..., 0] if shown.shape[2:] == (1,) else shown)
