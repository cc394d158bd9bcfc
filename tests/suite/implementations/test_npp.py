"""The adapter of NPP without a GPU: its calls against NPP's own headers, and its marks against an imitation."""

import colorsys
import ctypes
import functools
import importlib
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from augsuite import implementations
from augsuite.conventions import CONVENTIONS
from augsuite.engine.run_job import JobRunner
from augsuite.implementations import PreparedCall, peers
from augsuite.results import Status

_PACKAGE = "augsuite.implementations.npp"
_SCALARS = {
    **dict.fromkeys(("int", "Npp32s"), ctypes.c_int),
    **dict.fromkeys(("unsigned int", "Npp32u"), ctypes.c_uint),
    **dict.fromkeys(("double", "Npp64f"), ctypes.c_double),
    "Npp8u": ctypes.c_uint8,
    "Npp32f": ctypes.c_float,
    "size_t": ctypes.c_size_t,
    "cudaStream_t": ctypes.c_void_p,
}


@pytest.fixture(scope="module")
def headers():
    roots = [
        Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")),
        *(r for p in sys.path for r in Path(p).glob("nvidia/*")),
    ]
    folder = next((root / "include" for root in roots if (root / "include/nppdefs.h").exists()), None)
    if folder is None:
        pytest.skip("needs NPP's headers: pip install nvidia-npp")
    text = "".join(path.read_text(errors="ignore") for path in folder.glob("npp*.h"))
    text = re.sub(r"/\*.*?\*/|//[^\n]*|\bconst\b", " ", text, flags=re.DOTALL)
    # NPP 13.2 gives a reserved int a second name, which stays 0.
    text = re.sub(r"union\s*\{\s*NppWorkspace \w+;\s*Npp32u\s+(\w+);\s*\}", r"int \1", text)
    return SimpleNamespace(
        functions=dict(re.findall(r"NppStatus\s+(nppi\w+)\s*\(([^)]*)\)\s*;", text)),
        structures={name: body for body, name in re.findall(r"typedef\s+struct\s*\{([^}]*)\}\s*(\w+)", text)},
        enumerations=set(re.findall(r"typedef\s+enum\s*\{[^}]*\}\s*(\w+)", text)),
    )


class _Array(np.ndarray):
    data = property(lambda self: SimpleNamespace(ptr=self.ctypes.data))
    set = np.ndarray.fill


@pytest.fixture
def npp(monkeypatch):
    """The adapter, with the host's memory for a GPU's."""
    cupy = mock.MagicMock(empty=lambda *a: np.zeros(*a).view(_Array), asarray=lambda a: a.view(_Array))
    before = set(sys.modules)
    for name in [name for name in before if name.startswith(_PACKAGE)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", mock.Mock())
    monkeypatch.setattr(implementations, "npp", None, raising=False)
    del implementations.npp
    adapter = importlib.import_module(_PACKAGE)
    adapter.library.libraries, adapter.library.context = list, lambda _: adapter.library.Context()
    picture = adapter.Picture
    adapter.Picture = lambda array: picture(array.view(_Array))
    yield adapter
    for name in [name for name in sys.modules if name.startswith(_PACKAGE)]:
        del sys.modules[name]


def _declared(text):
    """The type, whether it is a pointer, the name, and the length if it is an array."""
    kind, star, name, lengths = re.fullmatch(r"\s*([\w ]+?)\s*(\*?)\s*(\w+)\s*((?:\[\d*\])*)\s*", text).groups()
    return kind, bool(star), name, int(np.prod([int(n) for n in re.findall(r"\d+", lengths)])) if lengths else 0


def _fits(argument, text, headers):
    kind, pointer, _, length = _declared(text)
    if isinstance(argument, ctypes.Array):
        return (len(argument), argument._type_) == (length, ctypes.c_void_p if pointer else _SCALARS[kind])
    if isinstance(argument, ctypes._Pointer):
        return pointer and ctypes.sizeof(argument._type_) >= ctypes.sizeof(_SCALARS[kind])
    if isinstance(argument, ctypes.c_void_p):
        if pointer and length:
            return False
        typed = kind in _SCALARS and kind != "Npp8u"  # bytes stand for scratch space too
        return (pointer or length) and (not typed or argument.owner.dtype == np.dtype(_SCALARS[kind]))
    if pointer or length:
        return False
    if type(argument) is int:
        return kind in headers.enumerations or _SCALARS.get(kind) in (ctypes.c_int, ctypes.c_uint)
    return type(argument) is _SCALARS.get(kind) or type(argument).__name__ == kind


def test_the_structures_are_the_headers(headers, npp):
    ours = {
        kind.__name__: kind
        for kind in vars(npp.library).values()
        if isinstance(kind, type) and issubclass(kind, ctypes.Structure)
    }
    assert "NppStreamContext" in ours
    for name, structure in ours.items():
        fields = []
        for kind, pointer, field, length in map(_declared, headers.structures[name].split(";")[:-1]):
            element = ctypes.c_void_p if pointer else (_SCALARS | ours)[kind]
            fields.append((field, element * length if length else element))
        assert structure._fields_ == fields


@pytest.mark.parametrize(
    ("flags", "functions"),
    [((), 101), (("--batch_size", 5), 101), (("--case_list", "resize_mirror_normalize", "--param", "std_dev=0.25"), 4)],
    ids=["ragged", "with equals", "one value for all channels"],
)
def test_the_arguments_are_those_of_the_prototypes(headers, npp, make_plan, tmp_path, flags, functions):
    called, faults = set(), set()

    def function(name):
        def check(*arguments):
            called.add(name)
            declared = headers.functions[f"nppi{name}_Ctx"].split(",")
            pairs = zip(arguments, declared, strict=True)
            faults.update(f"{name}: {text}" for argument, text in pairs if not _fits(argument, text, headers))
            return 0

        return check

    def bind(request):
        for way in peer.bind(request).ways:
            way()
        raise NotImplementedError("nothing was computed")

    npp.library._function = function
    peer = npp.load("gpu", 1)
    planned = make_plan("--qa_mode", 1, "--bit_depths", "U8", "F32", *flags)
    with mock.patch.object(implementations, "load", return_value=SimpleNamespace(name="npp", has=peer.has, bind=bind)):
        job_runner = JobRunner(planned.settings)
    outcomes = [job_runner.run(job) for group in planned.groups(tmp_path) for job in group]
    assert {outcome.reason for outcome in outcomes if outcome.status is not Status.SKIPPED} == set()
    assert faults == set()
    assert len(called) >= functions


@pytest.mark.parametrize(("left", "function"), [(0, "Copy_8u_C1R"), (1, "Copy_8u_C3R")])
def test_a_crop_from_an_odd_address_avoids_the_copy_that_is_wrong_there(npp, left, function):
    called = []
    npp.library._function = lambda name: lambda *_: called.append(name) or 0
    region = npp.Picture(np.zeros((4, 20, 3), np.uint8)).cut(left, 0, 16, 4)
    for task in npp.geometry_and_filters.OPS["crop"].function(region, region.blank()):
        for step in task:
            for launch in step.launches:
                launch(npp.library.Context())
    assert called == [function]


# What NPP 13 was seen to compute on an H100, in float32 as there.


def _taps(src, x, y, offsets, weights):
    """`weights` gives one for each offset from a position's fraction. Taps outside read the edge."""
    left, top = np.floor(x), np.floor(y)
    return sum(
        src[(top + j).astype(int).clip(0, src.shape[0] - 1), (left + i).astype(int).clip(0, src.shape[1] - 1)]
        * (across * down)[..., None]
        for i, across in zip(offsets, weights(x - left), strict=True)
        for j, down in zip(offsets, weights(y - top), strict=True)
    )


def _through_four_points(t):
    nodes = range(-1, 3)
    return [np.prod([(t - other) / (node - other) for other in nodes if other != node], axis=0) for node in nodes]


def _resize(src, *, size, interpolation):
    y, x = np.ix_(*((np.arange(m) + 0.5) * n / m - 0.5 for n, m in zip(src.shape, size, strict=False)))
    return _taps(src, x, y, range(-1, 3), _through_four_points)


def _sampled(src, x, y, is_written, interpolation):
    x, y = (np.where(is_written, position, 0) for position in (x, y))
    if interpolation == "nearest":
        return _taps(src, x + 0.5, y + 0.5, [0], lambda t: [np.ones_like(t)]) * is_written[..., None]
    return _taps(src, x, y, [0, 1], lambda t: [1 - t, t]) * is_written[..., None]


def _warp(src, matrix, interpolation):
    (height, width, _), rows = src.shape, peers.source_positions(matrix, src.shape).astype(np.float32)
    down, across = np.indices((height, width), np.float32)
    x, y, *divisor = (a * across + b * down + c for a, b, c in rows)
    with np.errstate(all="ignore"):
        x, y = (x / divisor[0], y / divisor[0]) if divisor else (x, y)
    return _sampled(src, x, y, (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1), interpolation)


def _remap(src, *, row_remap_table, col_remap_table, interpolation):
    x, y = col_remap_table, row_remap_table
    return _sampled(src, x, y, (x >= -0.5) & (x < src.shape[1]) & (y >= -0.5) & (y < src.shape[0]), interpolation)


def _through_hsv(src, *, hue=0, saturation=1, brightness=1, contrast=0):
    rgb = src.astype(np.float32) / 255
    top, chroma = rgb.max(axis=-1), np.ptp(rgb, axis=-1)
    r, g, b = np.moveaxis(top[..., None] - rgb, -1, 0) / np.where(chroma, chroma, 1)
    sextant = np.select([r == 0, g == 0], [b - g, 2 + r - b], 4 + g - r) % 6
    h, s = (np.floor(255 * share).astype(float) for share in (sextant / 6, chroma / np.where(top, top, 1)))
    h, s = np.rint(h + hue * 255 / 360) % 255, np.minimum(np.rint(s * saturation), 255)
    back = np.vectorize(colorsys.hsv_to_rgb)(h / 255, s / 255, top)
    return np.floor(255 * np.stack(back, axis=-1)) * brightness + contrast


def _box_filter(src, *, kernel_size, border):
    if border != "replicate":
        raise NotImplementedError(border)
    padded = np.pad(src, [[kernel_size // 2] * 2] * 2 + [[0, 0]], "edge")
    return np.floor(np.lib.stride_tricks.sliding_window_view(padded, [kernel_size] * 2, (0, 1)).mean(axis=(3, 4)))


_IMITATED = {
    **{name: peers.Op(op) for name, op in {"resize": _resize, "remap": _remap, **peers.warps(_warp)}.items()},
    **dict.fromkeys(("hue", "saturation", "color_twist"), peers.Op(_through_hsv, peers.U8)),
    "box_filter": peers.Op(_box_filter, peers.U8),
}


def _imitate(function, request):
    def call():
        for (src, dst), params in peers.pictures(request):
            values = function(src, **params)
            dst[...] = np.rint(values).clip(0, 255) if dst.dtype == np.uint8 else values

    return PreparedCall([call], lambda _: request.out)


@pytest.mark.parametrize(
    ("convention", "selection"),
    [
        ("cubic_a", "resize --variants Bicubic"),
        ("warp_extent", "rotate"),
        ("warp_extent", "warp_affine"),
        ("warp_extent", "warp_perspective"),
        ("warp_extent", "remap"),
        ("warp_halves", "remap --variants Nearest"),
        ("hsv", "hue"),
        ("hsv", "saturation"),
        ("hsv", "color_twist"),
        ("rounding", "hue"),
        ("rounding", "box_filter --variants 3"),
        ("between_steps", "color_twist --param brightness=4"),
    ],
)
def test_an_imitation_passes_by_the_marks_and_fails_without_one(npp, outcomes, monkeypatch, convention, selection):
    ops = {f"image_{name}": op for name, op in _IMITATED.items()}
    monkeypatch.setattr(implementations, "load", lambda *_, **__: peers.Peer("npp", ops, npp._DIFFERENCES, _imitate))
    flags = f"--qa_mode 1 --layouts PKD3 --bit_depths U8 F32 --sweep 12 --case_list {selection}"
    run = functools.partial(outcomes, *flags.split())
    done = run()
    assert [outcome.reason for outcome in done if outcome.status not in (Status.PASSED, Status.SKIPPED)] == []
    assert done[0].status is Status.PASSED and not any("other maths" in outcome.reason for outcome in done)
    monkeypatch.setitem(CONVENTIONS, convention, CONVENTIONS[convention]._replace(matters=lambda facts: False))
    assert run()[0].status is Status.FAILED
