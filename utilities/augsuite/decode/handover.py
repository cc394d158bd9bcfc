"""How a decoded batch gets to the kernels, and the result to whoever waits for it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol, TypeAlias

import augprim as ap

Wait: TypeAlias = Callable[[], object]


class Handover(Protocol):
    device: str

    def lane(self) -> AbstractContextManager[None]:
        """Around all that a thread does for one batch."""

    def run(self, kernels: Callable[[], ap.Batch]) -> tuple[ap.Batch, Wait]:
        """Run the kernels after this thread's decoding. Their input must be kept until the `Wait` has returned."""


class OnHost:
    device = "cpu"

    def lane(self) -> AbstractContextManager[None]:
        return nullcontext()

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
        self._own = threading.local()
        self._turn = threading.Lock()

    @contextmanager
    def lane(self) -> Iterator[None]:
        # Not `Stream.use`, which CuPy forgets at the end of any `with stream`.
        with self._cuda.Device(self._index):
            if not hasattr(self._own, "stream"):
                self._own.stream = self._cuda.Stream(non_blocking=True)
            with self._own.stream:
                yield

    def run(self, kernels: Callable[[], ap.Batch]) -> tuple[ap.Batch, Wait]:
        # With `block` a wait sleeps; otherwise it would spin, and be one more busy thread.
        decoded, done = (self._cuda.Event(block=True, disable_timing=True) for _ in range(2))
        decoded.record(self._own.stream)
        with self._turn, self._kernels:
            self._kernels.wait_event(decoded)
            output = kernels()
            done.record(self._kernels)
        return output, done.synchronize
