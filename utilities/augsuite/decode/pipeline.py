"""The pipeline that `augsuite decode` times: read, decode, crop, resize, mirror and normalise.

A loader is a thread that takes a whole batch from its files to its result. So one batch is decoded while another is in
the kernels, and no thread is busy but the loaders and their helpers.
"""

from __future__ import annotations

import collections
import itertools
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

import augprim as ap
from augprim import image  # now, or the first call would be timed with its import
from augprim.readers.images import counting_decoders
from augsuite.references import Array

SIZE = (224, 224)
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MULTIPLIER = tuple(1 / (255 * std) for std in _STD)
OFFSET = tuple(-mean / std for mean, std in zip(_MEAN, _STD, strict=True))

_LEAST_AREA = 0.08
_LONG, _SHORT = 4, 3  # the most that a crop's sides may differ
_ATTEMPTS = 10
_DRAWS_AT_ONCE = 32

Wait: TypeAlias = Callable[[], object]

_FEWEST_LOADERS = 3  # one on the processor, one on the GPU, and one to fill the gaps


class RandomCrops:
    """ResNet-50's crops and mirrors for one batch. They depend only on the seed and the batch's number."""

    def __init__(self, seed: int, number: int, count: int) -> None:
        rng = np.random.default_rng([seed, number])
        self.mirrors: Array = rng.random(count) < 0.5
        self._areas = rng.uniform(_LEAST_AREA, 1, (count, _ATTEMPTS))
        self._aspects = np.exp(math.log(_LONG / _SHORT) * rng.uniform(-1, 1, (count, _ATTEMPTS)))
        self._places = rng.random((count, 2))

    def crops(self, sizes: Array) -> Array:
        """Turn (N, 2) heights and widths into (N, 4) rectangles as x, y, width, height."""
        # After a batch's decoding the caches are cold, and NumPy's many calls would hold the GIL longer than this.
        drawn = zip(sizes.tolist(), self._areas.tolist(), self._aspects.tolist(), self._places.tolist(), strict=True)
        boxes = []
        for (height, width), areas, aspects, (across, down) in drawn:
            w, h = _crop_size(width, height, areas, aspects)
            boxes.append((int(across * (width - w + 1)), int(down * (height - h + 1)), w, h))
        return np.array(boxes, np.int64).reshape(-1, 4)


def _crop_size(width: int, height: int, areas: list[float], aspects: list[float]) -> tuple[int, int]:
    """Return the first attempt that fits, or else, and for a strip, the largest crop of an allowed shape."""
    most_w, most_h = min(width, _LONG * height // _SHORT), min(height, _LONG * width // _SHORT)
    if most_w >= _LEAST_AREA * width and most_h >= _LEAST_AREA * height:
        for share, aspect in zip(areas, aspects, strict=True):
            area = share * (width * height)
            w, h = round(math.sqrt(area * aspect)) or 1, round(math.sqrt(area * (1 / aspect))) or 1
            if w <= width and h <= height and _SHORT * w <= _LONG * h and _SHORT * h <= _LONG * w:
                return w, h
    return most_w, most_h


class HostDevice:
    """Runs the kernels at once, in the thread that decoded."""

    name = "cpu"

    def own_stream(self) -> AbstractContextManager[None]:
        return nullcontext()

    def run(self, kernels: Callable[[], ap.Batch]) -> tuple[ap.Batch, Wait]:
        return kernels(), lambda: None


class GpuDevice:
    """Gives each loader a stream to decode on. The kernels of all loaders share another, as a network's would.

    Making one selects the GPU for the calling thread.
    """

    def __init__(self, index: int) -> None:
        import cupy

        self.name = f"gpu:{index}"
        self._cuda = cupy.cuda
        self._index = index
        self._cuda.Device(index).use()
        self._kernels = self._cuda.Stream(non_blocking=True)
        self._own = threading.local()
        self._turn = threading.Lock()

    @contextmanager
    def own_stream(self) -> Iterator[None]:
        """Give this thread its stream, for all that it does for one batch."""
        # Not `Stream.use`, which CuPy forgets at the end of any `with stream`.
        with self._cuda.Device(self._index):
            if not hasattr(self._own, "stream"):
                self._own.stream = self._cuda.Stream(non_blocking=True)
            with self._own.stream:
                yield

    def run(self, kernels: Callable[[], ap.Batch]) -> tuple[ap.Batch, Wait]:
        """Run the kernels after this thread's decoding. Their input must be kept until the `Wait` has returned."""
        # With `block` a wait sleeps; otherwise it would spin, and be one more busy thread.
        decoded, done = (self._cuda.Event(block=True, disable_timing=True) for _ in range(2))
        decoded.record(self._own.stream)
        with self._turn, self._kernels:
            self._kernels.wait_event(decoded)
            output = kernels()
            done.record(self._kernels)
        return output, done.synchronize


class LoadedBatch(NamedTuple):
    paths: list[str]
    draw: RandomCrops | None  # None where the pictures are only decoded
    decoded: ap.Batch
    output: ap.Batch
    decoders: Mapping[str, int] = {}  # how many of the pictures each has decoded


@ap.fuse
def to_network_input(crops: ap.Batch, mirrors: Array) -> ap.Batch:
    resized = image.hq_resize(crops, size=SIZE)
    output: ap.Batch = image.crop_mirror_normalize(
        resized, multiplier=MULTIPLIER, offset=OFFSET, mirror=mirrors, layout="PLN3", dtype="F16"
    )
    return output


def loaders_for(decoder: str, threads: int, batch_size: int, batches: int) -> int:
    """Choose a number of loaders among which the threads divide evenly.

    nvImageCodec brings threads for each loader, and likes a few. Otherwise the loaders would share one set of helpers,
    so each thread is best a loader of its own.
    """
    wanted = max(_FEWEST_LOADERS, threads / batch_size) if decoder == "nvimgcodec" else threads
    divisors = [loaders for loaders in range(1, min(threads, batches) + 1) if threads % loaders == 0]
    return next((loaders for loaders in divisors if loaders >= wanted), divisors[-1])


@dataclass
class Pipeline:
    """Loads batches, going round the files. With a `seed` it adds ResNet-50's transforms; without, it only decodes."""

    paths: Sequence[str]
    batch_size: int
    device: HostDevice | GpuDevice
    decoder: str
    seed: int | None
    threads: int
    loaders: int

    def __post_init__(self) -> None:
        self._pool = ThreadPoolExecutor(self.loaders, "augsuite-loader")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def batches(self, numbers: range) -> Iterator[LoadedBatch]:
        """Yield these batches in order. No work is done before the first is asked for, nor for any other batch."""
        before = ap.get_num_threads()
        ap.set_num_threads(self.threads // self.loaders)
        try:
            started = (self._pool.submit(self._make, *each) for each in self._draws(numbers))
            # Twice the loaders, so that a loader that is ahead of its turn has more to do.
            ahead = collections.deque(itertools.islice(started, 2 * self.loaders))
            while ahead:
                loaded, wait = ahead.popleft().result()
                wait()
                ahead.extend(itertools.islice(started, 1))
                yield loaded
        finally:
            ap.set_num_threads(before)

    def _draws(self, numbers: range) -> Iterator[tuple[int, RandomCrops | None]]:
        """Draw for many batches at a time: with cold caches, one draw holds the GIL ten times as long as the next."""
        for first in range(0, len(numbers), _DRAWS_AT_ONCE):
            yield from [
                (number, None if self.seed is None else RandomCrops(self.seed, number, self.batch_size))
                for number in numbers[first : first + _DRAWS_AT_ONCE]
            ]

    def _make(self, number: int, draw: RandomCrops | None) -> tuple[LoadedBatch, Wait]:
        first = number * self.batch_size
        paths = [self.paths[index % len(self.paths)] for index in range(first, first + self.batch_size)]
        roi = draw.crops if draw else None
        with self.device.own_stream(), counting_decoders() as decoders:
            decoded = ap.imread(paths, device=self.device.name, decoder=self.decoder, roi=roi)
            output, wait = self.device.run(lambda: to_network_input(decoded, draw.mirrors) if draw else decoded)
        return LoadedBatch(paths, draw, decoded, output, decoders), wait
