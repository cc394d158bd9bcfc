"""Calls ops with wild arguments between guard pages. It runs as a process of its own, and prints each call first.

    python tests/kernels/safety/walk.py host|shim|gpu SEED VARIANTS CALLS [OP...]

A call must work, or raise an error that names an argument. One that hangs ends the process by SIGPROF.
"""

import contextlib
import inspect
import os
import re
import signal
import sys
import traceback
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "support"))

import numpy as np
import wild

import augprim as ap
import cuda_runners
import seeded_calls
from augprim import debug
from augprim.batches import ragged_batch
from every_op import OPS, inputs, keywords

_MOST_SECONDS = 20  # of CPU time, for one call and its compilation
_FILLS = (0x00, 0xFF)


def on_the_host(function, sources, out):
    function(sources, out)


RUNNERS = {"host": on_the_host, "shim": cuda_runners.on_the_shim, "gpu": cuda_runners.on_the_gpu}


class Fences:
    """Lays arrays against one of their guard pages, and fills the gap to the other."""

    def __init__(self, at_end):
        self._at_end, self._gaps = at_end, []

    def empty(self, shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = seeded_calls.between_guard_pages(size)
        memory[:] = _FILLS[self._at_end]
        before, own, after = np.split(memory, [memory.size - size, memory.size] if self._at_end else [0, size])
        self._gaps += [before, after]
        return own.view(dtype).reshape(shape)

    def copy(self, value):
        if isinstance(value, list):
            return list(map(self.copy, value))
        if not isinstance(value, np.ndarray):
            return value
        made = self.empty(value.shape, value.dtype)
        made[...] = value
        return made

    @contextlib.contextmanager
    def between_passes(self):
        """What an op allocates for itself is guarded too."""

        def allocate(placement):
            if placement.device != "cpu":
                return original(placement)
            memory = self.empty((placement.high,), np.uint8)
            return ragged_batch.Batch._assemble(placement, memory.ctypes.data, memory, None)

        original, ragged_batch.allocate = ragged_batch.allocate, allocate
        try:
            yield
        finally:
            ragged_batch.allocate = original

    def check(self):
        assert all((gap == _FILLS[self._at_end]).all() for gap in self._gaps), "a write beside an array"


def attempt(backend, function, samples, layout, values):
    """Against the page before and against the one after. What lies on the other side must not change the result."""
    with debug.recorded():
        like = function([ap.as_batch(each, layout) for each in samples], values, None)
    results = []
    for at_end in (0, 1):
        fences = Fences(at_end)
        sources = [ap.as_batch(fences.copy(each), layout) for each in samples]
        given = {key: fences.copy(value) for key, value in values.items()}
        out = ap.as_batch([fences.empty(shape, like.dtype) for shape in like.shape], like.layout)
        with fences.between_passes():
            RUNNERS[backend](lambda sources, out, given=given: function(sources, given, out), sources, out)
        fences.check()
        for source, each in zip(sources, samples, strict=True):
            assert [a.tobytes() for a in source] == [a.tobytes() for a in each], "an input was written"
        results.append(out)
    # The GPU's sums of floats follow the alignment.
    if backend == "host":
        for first, second in zip(*results, strict=True):
            assert np.array_equal(first, second, equal_nan=True), "a value is not written, or is read from outside"


def variant(rng, name):
    """A function of (sources, parameters, out), its layout, rank and type, and its parameters."""
    op, count = OPS[name], len(inputs(name, [1]))
    for layout, rank, dtype in wild.kinds(rng, name):
        sample = np.ones(wild.roomy(layout, rank, 6), dtype)
        values = wild.usual(name, rank) | wild.options(rng, name)
        if "dtype" in keywords(name) and rng.random() < 0.3:
            values |= {"dtype": wild.pick(rng, ["U8", "F16", "F32"]), "layout": wild.pick(rng, [None, "PLN3", "PKD3"])}
        with contextlib.suppress(ValueError, TypeError), debug.recorded():
            result = op(*[ap.batch([sample] * 2, layout)] * count, **values)
            break
    else:
        values = wild.usual(name, rank)
        with debug.recorded():
            result = op(*inputs(name, [1, 1]), **values)

    def alone(sources, values, out):
        return op(*sources, **values, out=out)

    @ap.fuse
    def chained(sources, values, out):
        return ap.image.flip(op(*sources, **values), horizontal=True, vertical=len(sources[0]) > 1, out=out)

    fuses = name.startswith("image") and result.layout and rng.random() < 0.25
    return chained if fuses else alone, layout, rank, dtype, values


def walk(backend, seed, name, calls):
    """How many calls worked, and how many broke a rule."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    function, layout, rank, dtype, usual = variant(rng, name)
    names = re.compile(rf"\b({'|'.join(inspect.signature(OPS[name]).parameters)})\b")
    worked, broken, count = 0, 0, len(inputs(name, [1]))
    for call in range(calls):
        shapes = [wild.shape(rng, layout, rank) for _ in range(rng.integers(1, 4))]
        if call % 4 == 0:  # so that boxes and regions often fit
            shapes = [wild.roomy(layout, rank, 6 + 6 * int(rng.integers(3) * (rank < 5)))] * 2
        elif "yuv" in name and call % 2:
            shapes = [(1, 3 * h, 2 * w) for _, h, w in shapes]
        samples = [[wild.array(rng, shape, dtype) for shape in shapes] for _ in range(count)]
        if layout is None and count > 1 and call % 2:
            samples[1] = [a[tuple(slice(wild.pick(rng, [1, None])) for _ in a.shape)].copy() for a in samples[1]]
        values = wild.parameters(rng, name, usual, len(shapes)) if call else usual
        with np.printoptions(threshold=4, edgeitems=1):
            text = f"{name} {function.__name__}, seed {seed}, call {call}: {layout} {dtype} {shapes} {values}"
        print(" ".join(text.split()), flush=True)
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        try:
            attempt(backend, function, samples, layout, values)
            worked += 1
        except Exception as error:
            if not (isinstance(error, ValueError | TypeError | MemoryError) and names.search(str(error))):
                print(" ".join(text.split()), traceback.format_exc(-2), sep="\n", file=sys.stderr, flush=True)
                broken += 1
    return worked, broken


def main(backend, seed, variants, calls, *names):
    # So that a wild size is either refused or cheap.
    os.environ |= {"AUGPRIM_MAX_RESULT_BYTES": str(1 << (22 if backend == "host" else 19))}
    os.environ |= {"AUGPRIM_MAX_SAMPLES": "70000"}
    worked, broken = dict.fromkeys(names or OPS, 0), 0
    for each in range(int(seed), int(seed) + int(variants)):
        for name in worked:
            good, bad = walk(backend, each, name, int(calls))
            worked[name], broken = worked[name] + good, broken + bad
    print(f"{sum(worked.values())} calls worked, and {broken} broke a rule")
    assert all(worked.values()), f"no call reached the kernel of {[name for name in worked if not worked[name]]}"
    sys.exit(bool(broken))


if __name__ == "__main__":
    main(*sys.argv[1:])
