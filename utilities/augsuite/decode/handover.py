"""How a decoded batch gets to the kernels, and the result to whoever waits for it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Protocol, TypeAlias

import augprim as ap

Wait: TypeAlias = Callable[[], object]


class Handover(Protocol):
    device: str

    def enter_lane(self) -> None:
        """Called once in each thread that will decode."""

    def run(self, kernels: Callable[[], ap.Batch]) -> tuple[ap.Batch, Wait]:
        """Run the kernels after this thread's decoding. Their input must be kept until the `Wait` has returned."""


class OnHost:
    device = "cpu"

    def enter_lane(self) -> None:
        """A thread needs nothing of its own."""

    def run(self, kernels: Callable[[], ap.Batch]) -> tuple[ap.Batch, Wait]:
        return kernels(), lambda: None


class OnGpu:
    """Each lane decodes on a stream of its own. The kernels of all lanes share another, as a network's would.

    Making one selects the GPU for the calling thread.
    """

    def __init__(self, index: int) -> None:
        import cupy

        self.device = f"gpu:{index}"
        self._cuda = cupy.cuda
        self._index = index
        self._cuda.Device(index).use()
        self._kernels = self._cuda.Stream(non_blocking=True)
        self._lanes: list[object] = []  # CuPy does not promise to keep a current stream alive
        self._turn = threading.Lock()

    def enter_lane(self) -> None:
        self._cuda.Device(self._index).use()
        stream = self._cuda.Stream(non_blocking=True)
        self._lanes.append(stream)
        stream.use()

    def run(self, kernels: Callable[[], ap.Batch]) -> tuple[ap.Batch, Wait]:
        # With `block` a wait sleeps; otherwise it would spin, and be one more busy thread.
        decoded, done = (self._cuda.Event(block=True, disable_timing=True) for _ in range(2))
        decoded.record(self._cuda.get_current_stream())
        with self._turn, self._kernels:
            self._kernels.wait_event(decoded)
            output = kernels()
            done.record(self._kernels)
        return output, done.synchronize
