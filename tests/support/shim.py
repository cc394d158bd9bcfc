"""The CUDA back end without a GPU: its own source and tables, compiled by g++ and run on the CPU.

    with debug.backend(shim.prepare):
        ap.image.rotate(images_on_the_host, angle=30)

An access that is misaligned, or outside the views, the tables or shared memory, is an AssertionError.
"""

import ctypes
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from augprim import cuda
from augprim.compiler import cache
from augprim.compiler.kernel.work import in_turn
from augprim.cuda.launch.launches import tables_of

AVAILABLE = shutil.which("g++") is not None
HERE = Path(__file__).parent
_FLAGS = "-std=c++17 -shared -fPIC -w -ffp-contract=off -fno-strict-aliasing -U_FORTIFY_SOURCE -fcf-protection=none"


def prepare(kernel, work, device, processors=1):
    """With one processor, even small pictures get tiles of the full size."""
    return in_turn([_prepare(each, tables, work) for each, tables in tables_of(kernel, work, processors)])


def _prepare(kernel, tables, work):
    library = _library(kernel)
    memory = _undefined(len(tables.content) + tables.taps_bytes)
    memory[: len(tables.content)] = np.frombuffer(tables.content, np.uint8)
    if tables.taps is not None:
        grid, arguments = tables.taps
        _run(
            library.call_fill_tables,
            grid,
            memory.ctypes.data.to_bytes(8, "little") + arguments,
            [],
            [],
            [_span(memory)],
        )

    def launch(bases, packed_params, count):
        spilled = np.frombuffer(packed_params, np.uint8)
        address = spilled.ctypes.data if count > tables.inline_samples else 0
        inputs = [span for each in zip(bases, work.sources, kernel.inputs, strict=False) for span in _extents(*each)]
        outputs = _rows(bases[-1], work.target, kernel.output)
        if tables.scratch_bytes:
            scratch = _undefined(tables.scratch_bytes)
            bases = (*bases, scratch.ctypes.data)
            inputs, outputs = [*inputs, _span(scratch)], [*outputs, _span(scratch)]
        arguments = tables.arguments(memory.ctypes.data, bases, packed_params, count, address)
        for entry, grid in tables.passes.items():
            _run(library[f"call_{entry}"], grid, arguments, inputs, outputs, [_span(memory), _span(spilled)])

    return launch


def argument_bytes(kernel, entry):
    return _library(kernel)[f"size_{entry}"]()


def run_unguarded(kernel, entry, grid, arguments):
    """Run one entry point, which may reach any memory."""
    _run(_library(kernel)[f"call_{entry}"], grid, arguments, *[[(0, 2**63)]] * 3)


def _undefined(size):
    return np.full(-(-size // 16), np.nan, np.complex128).view(np.uint8)[:size]


def _span(array):
    return array.ctypes.data, array.ctypes.data + array.nbytes


def _extents(base, views, format_):
    """From the first byte of each view to its last."""
    for view in views:
        rows = _rows(base, [view], format_)
        if rows:
            yield rows[0][0], rows[-1][1]


def _rows(base, views, format_):
    return [
        (start, start + width * format_.pixel_bytes)
        for offset, pitch, plane, width, height, *_, depth, slice_pitch in (view.tolist() for view in views)
        for first in (p * plane + z * slice_pitch for p in range(format_.planes) for z in range(max(depth, 1)))
        for start in (base + offset + first + y * pitch for y in range(height))
    ]


def _merged(spans):
    merged = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return np.array(merged, np.uint64)


def _run(entry, grid, arguments, *allowed):
    spans = list(map(_merged, allowed))
    table = np.array([(each.ctypes.data, len(each)) for each in spans], np.uint64)
    fault = _runtime().run_grid(entry, arguments, *grid, ctypes.c_void_p(table.ctypes.data))
    assert not fault, fault.decode()


@functools.cache
def _runtime():
    runtime = _built((HERE / "shim.cpp").read_text(), "-O2", ctypes.RTLD_GLOBAL)
    runtime.run_grid.restype = ctypes.c_char_p
    return runtime


@functools.cache
def _library(kernel):
    _runtime()
    source = cuda.source_code(kernel)
    wrappers = [
        f'extern "C" void call_{entry}(const {type_}* given) {{ {entry}(*given); }}\n'
        f'extern "C" int size_{entry}() {{ return sizeof({type_}); }}'
        for entry, type_ in re.findall(r"__global__ .* (\w+)\(const (?:IN_PLACE )?(\w+) \w+\)", source)
    ]
    return _built("\n".join([(HERE / "shim.h").read_text(), source, *wrappers]), "-O0", ctypes.RTLD_LOCAL)


def _built(source, level, mode):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.so"
        command = ["g++", *_FLAGS.split(), level, "-x", "c++", "-", "-o"]

        def build():
            done = subprocess.run([*command, path], input=source, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return path.read_bytes()

        code = cache.cached(" ".join([*command, source]), build)
        # The loader knows a library by its path, and a temporary folder's name may come again.
        loaded = path.with_name(f"{hash(source):x}.so")
        loaded.write_bytes(code)
        return ctypes.CDLL(str(loaded), mode)
