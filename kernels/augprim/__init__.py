"""Data-augmentation kernels for ragged batches, on the CPU and on NVIDIA GPUs."""

import importlib
from typing import TYPE_CHECKING

__version__ = "2.0.0"

__all__ = [
    "Batch",
    "ReadError",
    "as_batch",
    "audio",
    "batch",
    "define",
    "expr",
    "fuse",
    "get_num_threads",
    "image",
    "imread",
    "nd",
    "read_affine",
    "read_audio",
    "read_volume",
    "set_num_threads",
    "voxel",
]

# Each name is imported at its first use, so that a program waits only for the parts that it needs.
if TYPE_CHECKING:
    from augprim import audio, expr, image, nd, voxel
    from augprim.batches.constructors import as_batch, batch
    from augprim.batches.ragged_batch import Batch
    from augprim.calls.fusion.fuse import fuse
    from augprim.calls.own.define import define
    from augprim.readers import ReadError, imread, read_affine, read_audio, read_volume
    from augprim.threads import get_num_threads, set_num_threads
else:
    _HOMES = {
        "Batch": "batches.ragged_batch",
        **dict.fromkeys(("as_batch", "batch"), "batches.constructors"),
        **dict.fromkeys(("ReadError", "imread", "read_affine", "read_audio", "read_volume"), "readers"),
        **dict.fromkeys(("get_num_threads", "set_num_threads"), "threads"),
        "define": "calls.own.define",
        "fuse": "calls.fusion.fuse",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
