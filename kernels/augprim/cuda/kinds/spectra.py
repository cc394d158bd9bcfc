"""Spectrograms: writes the FFT's butterflies, and lists the passes of spectra.cuh.

A block transforms as many frames as fit in shared memory. If not even one does, it works in scratch memory.
"""

from __future__ import annotations

from augprim.compiler.kernel.work import Work
from augprim.compiler.kinds.fft import Complex, Transform, butterfly
from augprim.compiler.kinds.spectra import FRAMING, Spectra
from augprim.cuda.kinds import audio_frames
from augprim.cuda.source import text
from augprim.cuda.source.launchable import Grid, Launchable

_THREADS = 256
_SHARED_BYTES = 48 * 1024
_SCRATCH_BYTES = 256 << 20  # unless one frame needs more
_RESIDENT_BLOCKS = 4


class _Float:
    """A float of C. Arithmetic adds a line that defines the result."""

    def __init__(self, name: str, lines: list[str]) -> None:
        self.name, self._lines = name, lines

    def __add__(self, other: _Float) -> _Float:
        return self._defined(f"+ {other.name}")

    def __sub__(self, other: _Float) -> _Float:
        return self._defined(f"- {other.name}")

    def __mul__(self, factor: float) -> _Float:
        return self._defined(f"* {factor!r}f")

    def _defined(self, operation: str) -> _Float:
        name = f"v{len(self._lines)}"
        self._lines.append(f"const float {name} = {self.name} {operation};")
        return _Float(name, self._lines)


def source(kernel: Spectra) -> str:
    transform = kernel.transform
    frames, shared_bytes = _room(transform)
    head = [
        *text.constants(THREADS=_THREADS, SIZE=transform.size, RESULTS=transform.pairs or transform.bins),
        *text.constants(FRAMES=frames, PITCH=frames | 1, IN_SHARED=shared_bytes > 0),
        *text.constants(TABLES=FRAMING.size, TURNS=transform.twiddles_at, WEIGHTS=transform.weights_at),
        *text.constants(PACKED=transform.packed, SQUARED=kernel.squared, TRANSPOSED=kernel.transposed),
        "struct alignas(8) Complex { float re, im; };",
        *(line for radix in sorted({each.radix for each in transform.passes}) for line in _butterfly(radix)),
    ]
    steps = ["weigh", *(f"pass<{radix}, {span}, false>" for radix, span in transform.passes)]
    if not transform.packed:
        steps += ["filter", *(f"pass<{radix}, {span}, true>" for radix, span in reversed(transform.passes))]
    body = ["const Frames frames = {arguments, arguments.ranges[n]};", *(f"frames.{s}();" for s in (*steps, "write"))]
    loop = "for (i64 n = blockIdx.x; n < arguments.range_count; n += arguments.blocks) {"
    return audio_frames.source(kernel, head, text.braced(loop, body, "}"))


def tables(kernel: Spectra, work: Work, processors: int) -> Launchable:
    frames, shared_bytes = _room(kernel.transform)
    cut = audio_frames.cut(work, kernel.frames(work), frames)
    blocks, scratch = len(cut), 0 if shared_bytes else 8 * kernel.transform.size
    if scratch:
        blocks = min(blocks, _RESIDENT_BLOCKS * processors, max(_SCRATCH_BYTES // scratch, 1))
    return audio_frames.tables(cut, kernel.constants, Grid(blocks, _THREADS, shared_bytes), blocks * scratch)


def _room(transform: Transform) -> tuple[int, int]:
    """Return the frames that a block takes at once, and the shared memory that they need."""
    needs = ((frames, 8 * transform.size * (frames | 1)) for frames in (16, 8, 4, 2, 1))
    return next((need for need in needs if need[1] <= _SHARED_BYTES), (1, 0))


def _butterfly(radix: int) -> list[str]:
    lines: list[str] = []
    results = butterfly([Complex(*(_Float(f"p[{q}].{part}", lines) for part in Complex._fields)) for q in range(radix)])
    lines += [f"p[{q}] = {{{re.name}, {im.name}}};" for q, (re, im) in enumerate(results)]
    return text.braced(f"DEVICE void butterfly(Complex (&p)[{radix}]) {{", lines, "}")
