"""How many threads host kernels use."""

from __future__ import annotations

from augprim.quota import usable_cores

MAX_THREADS = 1024

_chosen: int | None = None


def get_num_threads() -> int:
    """Return the number of threads that a host kernel may use, the calling one included."""
    return _chosen or min(usable_cores(), MAX_THREADS)


def set_num_threads(n: int) -> None:
    """Let host kernels use `n` threads, the calling one included. The default: the cores that this process may use."""
    global _chosen
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"n must be an integer, not {n!r}")
    if not 1 <= n <= MAX_THREADS:
        raise ValueError(f"n must be in 1..{MAX_THREADS}, not {n}")
    _chosen = int(n)
