"""Each probe uses a part as a run would, and says what it found. Imports that may fail are inside them."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import io
import os
import tempfile

from augsuite import bundled, machine
from augsuite.cli.doctor import installation
from augsuite.errors import UsageError
from augsuite.plan.jobs import SUITES, Mode
from augsuite.plan.options import Options

_FEATURES = ("sse4.2", "avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512vbmi", "neon", "sve")
_GREY = 100


def package(module: str) -> str:
    if importlib.util.find_spec(module) is None:
        raise ImportError("not installed")
    return str(getattr(importlib.import_module(module), "__version__", "installed"))


def one_opencv() -> str:
    if len(found := installation.opencv_packages()) > 1:
        raise RuntimeError(f"{' and '.join(found)} overwrite each other's files in cv2")
    return f"from {found[0]}" if found else "from no package of pip's"


def processor() -> str:
    return f"{machine.cpu_model()}; usable cores: {machine.usable_cores()}"


def cpu_features() -> str:
    import llvmlite.binding as llvm

    found = llvm.get_host_cpu_features()
    return " ".join(feature for feature in _FEATURES if found.get(feature)) or "no vector extension that is used"


def host_code() -> str:
    from augprim.host.llvm import cpu_target

    _run_a_kernel("cpu")
    code, chosen = cpu_target.current(), os.environ.get("AUGPRIM_CPU")
    form = "with x86 intrinsics" if code.x86_intrinsics else "in portable form"
    return f"{8 * code.register_bytes}-bit vectors for {code.cpu}, {form}" + f" (AUGPRIM_CPU={chosen})" * bool(chosen)


def turbojpeg() -> str:
    _decode_a_picture("turbojpeg", "cpu")
    return "the default; it decodes"


def libjpeg_turbo() -> str:
    from PIL import features

    from augprim.readers import jpeg

    if jpeg.library() is None:
        raise OSError("this Pillow has none that can be called, so it decodes whole files itself, more slowly")
    return f"{features.version('libjpeg_turbo')}, which comes with Pillow"


def opencv_jpeg() -> str:
    _decode_a_picture("opencv", "cpu")
    return "decodes"


def driver() -> str:
    from augprim.batches import devices

    library, version = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    if status := library.cuInit(0) or library.cuDriverGetVersion(ctypes.byref(version)):
        raise RuntimeError(f"it is installed, but finds no usable GPU (CUDA error {status})")
    major, minor = ctypes.c_int(), ctypes.c_int()
    library.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0)
    extras = devices.extras_for(10 * major.value + minor.value)
    extras = [extra for extra in extras if extra == "gpu" or version.value >= 13000]
    served = f"the extra {' or '.join(extras)} serves it" if extras else "no extra serves it with this driver"
    capability = f"GPU 0 has compute capability {major.value}.{minor.value}"
    return f"for CUDA up to {version.value // 1000}.{version.value % 1000 // 10}; {capability}: {served}"


def gpu() -> str:
    from augprim.batches import devices

    runtime = devices.cupy().cuda.runtime
    names = (runtime.getDeviceProperties(index)["name"].decode() for index in range(runtime.getDeviceCount()))
    return ", ".join(names)


def nvrtc() -> str:
    from augprim.batches import devices

    _run_a_kernel("gpu")
    return ".".join(map(str, devices.cupy().cuda.nvrtc.getVersion()))


def nvimgcodec() -> str:
    from augprim.readers import nvimgcodec

    if nvimgcodec.library("gpu:0") is None:
        raise ImportError("not installed with nvJPEG, or of another release")
    _decode_a_picture("nvimgcodec", "gpu")
    return "decodes"


def peer(name: str, module: str | None = None, backend: str = "host") -> str:
    version = package(module) if module else "loads"
    from augsuite import implementations

    implementations.load(name, backend, 1)
    return version


def entry_points() -> str:
    from augsuite.implementations import modules

    names = modules.registered()
    for name in names:
        try:
            modules.load(name)
        except UsageError as error:
            raise ImportError(str(error)) from None  # as it is, since it says which
    return ", ".join(names) or "none"


def cache() -> str:
    from augprim.compiler import cache

    if (folder := cache.folder()) is None:
        raise OSError("there is no home folder, so every process compiles its kernels anew")
    try:
        with tempfile.TemporaryFile(dir=next(each for each in (folder, *folder.parents) if each.exists())):
            pass
    except OSError as error:
        raise OSError(f"{folder} cannot be written ({error.strerror}), so new kernels are not kept") from None
    sizes = [path.stat().st_size for path in folder.glob("??/*")]
    return f"{folder}: writable, {sum(sizes) / 1e6:.1f} MB, {len(sizes)} compiled"


def data() -> str:
    from augsuite import domains
    from augsuite.engine.expected.goldens import Goldens
    from augsuite.plan import planner

    count = 0
    for domain in map(domains.load, SUITES):
        planner.make_plan(Options(suite=domain.name, mode=Mode.QA))  # finds the inputs
        count += len([Goldens(bundled.GOLDENS, domain, case) for case in domain.cases if case.reference])
    return f"{bundled.ROOT}: the inputs of QA, and goldens of {count} cases"


def _run_a_kernel(device: str) -> None:
    import numpy as np

    import augprim as ap

    source = ap.batch([np.full((8, 8, 3), _GREY, np.uint8)], layout="PKD3", device=device)
    if (ap.image.brightness(source, alpha=2.0, beta=1.0).cpu().tensors[0] != 2 * _GREY + 1).any():
        raise RuntimeError("a kernel gave wrong values")


def _decode_a_picture(decoder: str, device: str) -> None:
    from PIL import Image

    import augprim as ap

    file = io.BytesIO()
    Image.new("RGB", (64, 64), (_GREY,) * 3).save(file, "JPEG", quality=100)
    pixels = ap.imread([file.getvalue()], decoder=decoder, device=device).cpu().tensors[0]
    if abs(pixels.astype(int) - _GREY).max() > 3:  # an inverse DCT may be a level off in Y, and one in Cb is 1.772
        raise RuntimeError("it gave wrong pixels")
