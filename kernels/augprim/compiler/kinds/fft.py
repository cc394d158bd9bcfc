"""How the magnitudes of a real DFT of any length come from complex FFTs in place, and the butterflies of those.

A pass of radix r over spans of n points takes the points n/r apart, transforms them, and multiplies result q of
butterfly j by the twiddle factor exp(-2 pi i j q / n). The passes leave the spectrum in digit-reversed order. Run
backwards, with the twiddles ahead of the butterflies, they take that order and give the natural one, with no sorting.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints

_RADICES = (8, 4, 2, 3, 5, 7)

# Bins k and size - k of a packed transform come from the points at two places, and exp(-2 pi i k / nfft).
PAIR = np.dtype([("places", np.int32, (2,)), ("turn", np.complex64)])


class Complex(NamedTuple):
    """Two of a renderer's floats. They need only add, subtract, and multiply by a Python number."""

    re: Any
    im: Any

    def plus(self, other: Complex) -> Complex:
        return Complex(self.re + other.re, self.im + other.im)

    def minus(self, other: Complex) -> Complex:
        return Complex(self.re - other.re, self.im - other.im)

    def scaled(self, factor: float) -> Complex:
        return Complex(self.re * factor, self.im * factor)

    def crossed(self, other: Complex) -> tuple[Complex, Complex]:
        """Return self - i * other and self + i * other."""
        return Complex(self.re + other.im, self.im - other.re), Complex(self.re - other.im, self.im + other.re)


class Pass(NamedTuple):
    radix: int
    span: int

    @property
    def apart(self) -> int:
        return self.span // self.radix


@dataclass(frozen=True)
class Transform:
    """The FFTs of `size` points behind a DFT of `nfft` real values.

    A `packed` one takes two values as one point, and untangles the bins afterwards. Any other is Bluestein's: the
    values times a chirp, convolved with a chirp. That leaves bin k at point -k, off by a phase that no magnitude shows.
    """

    nfft: int
    size: int
    packed: bool

    @classmethod
    def of(cls, nfft: int, length: int) -> Transform:
        """Choose the transform for frames that are zero from `length` on."""
        if nfft % 2 == 0 and _radices(nfft // 2) is not None:
            return cls(nfft, nfft // 2, True)
        return cls(nfft, next(n for n in itertools.count(length + nfft // 2) if _radices(n) is not None), False)

    @property
    def bins(self) -> int:
        return self.nfft // 2 + 1

    @property
    def pairs(self) -> int:
        return self.size // 2 + 1 if self.packed else 0

    @functools.cached_property
    def passes(self) -> list[Pass]:
        radices = _radices(self.size) or []
        return [Pass(radix, math.prod(radices[index:])) for index, radix in enumerate(radices)]

    @property
    def twiddles_at(self) -> int:
        """Where exp(-2 pi i k / size) starts in `tables`, behind the pairs or the chirp's spectrum."""
        return self.pairs * PAIR.itemsize if self.packed else 8 * self.size

    @property
    def weights_at(self) -> int:
        return self.twiddles_at + 8 * self.size

    def tables(self, window: NDArray[np.float64]) -> bytes:
        """Compute the tables in float64. The window is real if `packed`, else complex, padded to a multiple of four."""
        places, points = self._places(), np.arange(self.size)
        window = np.pad(window, (0, -len(window) % 4))
        if self.packed:
            head, k = np.zeros(self.pairs, PAIR), np.arange(self.pairs)
            head["places"], head["turn"] = np.stack((places[k], places[-k]), axis=1), _twiddles(k, self.nfft)
            weights = (window / 2).astype(np.float32).tobytes()
        else:
            lags = np.where(points < self.bins, points, points - self.size)
            head = np.empty(self.size, np.complex64)
            head[places] = np.fft.fft(self._chirp(lags).conj()) / self.size
            weights = (window * self._chirp(np.arange(len(window)))).astype(np.complex64).tobytes()
        return b"".join((head.tobytes(), _twiddles(points, self.size).astype(np.complex64).tobytes(), weights))

    def _chirp(self, index: Ints) -> Any:
        return _twiddles(index * index % (2 * self.nfft), 2 * self.nfft)

    def _places(self) -> Ints:
        """Return where the passes leave each frequency."""
        digits, places = np.arange(self.size), np.zeros(self.size, np.int64)
        for each in self.passes:
            places += digits % each.radix * each.apart
            digits //= each.radix
        return places


def butterfly(points: Sequence[Complex]) -> list[Complex]:
    """Compute the DFT of a few points, in straight-line code."""
    count = len(points)
    if count % 2:
        return _odd_butterfly(points)
    results = []
    for k, (even, odd) in enumerate(zip(butterfly(points[::2]), butterfly(points[1::2]), strict=True)):
        if 4 * k == count:
            results.append(even.crossed(odd))
            continue
        if k:
            angle = math.tau * k / count
            odd = odd.scaled(math.cos(angle)).crossed(odd.scaled(math.sin(angle)))[0]
        results.append((even.plus(odd), even.minus(odd)))
    return [pair[half] for half in range(2) for pair in results]


def _odd_butterfly(points: Sequence[Complex]) -> list[Complex]:
    count, half = len(points), range(1, len(points) // 2 + 1)
    sums, differences = [points[j].plus(points[-j]) for j in half], [points[j].minus(points[-j]) for j in half]
    results = [functools.reduce(Complex.plus, sums, points[0])] * count
    for k in half:
        cosines = [sums[j - 1].scaled(math.cos(math.tau * j * k / count)) for j in half]
        sines = [differences[j - 1].scaled(math.sin(math.tau * j * k / count)) for j in half]
        even = functools.reduce(Complex.plus, cosines, points[0])
        results[k], results[-k] = even.crossed(functools.reduce(Complex.plus, sines))
    return results


def _radices(size: int) -> list[int] | None:
    radices = []
    for radix in _RADICES:
        while size % radix == 0:
            radices.append(radix)
            size //= radix
    return radices if size == 1 else None


def _twiddles(index: Ints, period: int) -> Any:
    return np.exp(-2j * np.pi * index / period)
