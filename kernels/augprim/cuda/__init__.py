"""The back end for NVIDIA GPUs: CUDA C, compiled by NVRTC and launched through CuPy.

A thread block makes one tile of the output in shared memory, and writes it out in aligned chunks of 16 bytes. The
steps that it takes are hand-written templates, in the .cuh files; only an op's expressions are generated.

`launch` imports `tiles` (kernels on pixels) and `kinds` (all other kernels), and those two import `source`.
"""

from augprim.cuda.launch.launches import Launcher, prepare
from augprim.cuda.launch.nvrtc_compile import source_code

__all__ = ["Launcher", "prepare", "source_code"]
