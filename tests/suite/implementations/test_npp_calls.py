"""Every call that the adapter would make, against NPP's own headers. It needs those, and no GPU."""

import ctypes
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
from augsuite.engine.run_job import JobRunner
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
