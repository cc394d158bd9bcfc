"""The work that is timed. Threads, the lanes, each take a whole batch from its files to its result.

So one batch is read and decoded while another is in the kernels, and no thread is busy but the lanes and their helpers.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import augprim as ap
from augprim import image  # now, or the first call would be timed with its import
from augprim.readers.images import counting_decoders
from augsuite.decode.crops import Draw
from augsuite.decode.handover import Handover, Wait
from augsuite.references import Array

SIZE = (224, 224)
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MULTIPLIER = tuple(1 / (255 * std) for std in _STD)
OFFSET = tuple(-mean / std for mean, std in zip(_MEAN, _STD, strict=True))

_FEWEST_LANES = 3  # one on the processor, one on the GPU, and one to fill the gaps


class Product(NamedTuple):
    paths: list[str]
    draw: Draw | None  # None where the pictures are only decoded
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


def lanes_for(decoder: str, threads: int, batch_size: int, batches: int) -> int:
    """A number among which the threads divide evenly.

    nvImageCodec brings threads for each lane, and likes a few. Otherwise the lanes would share one set of helpers, so
    each thread is best a lane of its own.
    """
    wanted = max(_FEWEST_LANES, threads / batch_size) if decoder == "nvimgcodec" else threads
    divisors = [lanes for lanes in range(1, min(threads, batches) + 1) if threads % lanes == 0]
    return next((lanes for lanes in divisors if lanes >= wanted), divisors[-1])


class Pipeline:
    """With a `seed` it is ResNet-50's, and without one it only decodes. Batch n follows batch n - 1 round the files."""

    def __init__(
        self,
        paths: Sequence[str],
        batch_size: int,
        handover: Handover,
        *,
        decoder: str,
        seed: int | None,
        threads: int,
        lanes: int,
    ) -> None:
        self.lanes = lanes
        self._paths = paths
        self._batch_size = batch_size
        self._handover = handover
        self._decoder = decoder
        self._seed = seed
        self._threads = threads
        self._pool = ThreadPoolExecutor(self.lanes, "augsuite-lane")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def batches(self, numbers: range) -> Iterator[Product]:
        """Finished, and in order. No work is done before the first is asked for, nor for any batch but these."""
        before = ap.get_num_threads()
        ap.set_num_threads(self._threads // self.lanes)
        try:
            started = (self._pool.submit(self._make, number) for number in numbers)
            # Twice the lanes, so that a lane that is ahead of its turn has more to do.
            ahead = collections.deque(itertools.islice(started, 2 * self.lanes))
            while ahead:
                product, wait = ahead.popleft().result()
                wait()
                ahead.extend(itertools.islice(started, 1))
                yield product
        finally:
            ap.set_num_threads(before)

    def _make(self, number: int) -> tuple[Product, Wait]:
        first = number * self._batch_size
        paths = [self._paths[index % len(self._paths)] for index in range(first, first + self._batch_size)]
        draw = None if self._seed is None else Draw(self._seed, number, len(paths))
        roi = draw.crops if draw else None
        with self._handover.lane(), counting_decoders() as decoders:
            decoded = ap.imread(paths, device=self._handover.device, decoder=self._decoder, roi=roi)
            output, wait = self._handover.run(lambda: to_network_input(decoded, draw.mirrors) if draw else decoded)
        return Product(paths, draw, decoded, output, decoders), wait
