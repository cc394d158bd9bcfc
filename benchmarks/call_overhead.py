"""What a warm call costs in Python: eight thumbnails, `out=` given.

    python benchmarks/call_overhead.py [cpu|gpu]

The pictures are so small that the kernel itself takes next to no time. On a GPU the clock stops before the
synchronise, so the figure is what it takes to queue the call.
"""

import functools
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

import augprim as ap

COUNT = 8
EACH = [1 + n / 10 for n in range(COUNT)]
CALLS = {
    "brightness": {"alpha": 1.2, "beta": 10},
    "brightness, per sample": {"alpha": EACH, "beta": EACH},
    "color_twist": {"brightness": 1.2, "contrast": 10, "hue": 60, "saturation": 1.5},
    "color_twist, per sample": dict.fromkeys(("brightness", "contrast", "hue", "saturation"), EACH),
    "resize": {"size": (6, 6)},
    "rotate, per sample": {"angle": EACH},
    "box_filter": {"kernel_size": 3},
}


def microseconds(call: Callable[[], ap.Batch], calls: int = 100, rounds: int = 51) -> float:
    samples = []
    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        samples.append((time.perf_counter() - start) / calls * 1e6)
        result.cpu()  # empties the GPU's queue, so that it never holds a launch back
    return statistics.median(samples)


def main(device: str = "cpu") -> None:
    rng = np.random.default_rng(0)
    pictures = ap.batch([rng.integers(0, 256, (4, 8 + n, 3), np.uint8) for n in range(COUNT)], "PKD3", device=device)
    for name, parameters in CALLS.items():
        op = functools.partial(getattr(ap.image, name.partition(",")[0]), pictures, **parameters)
        print(f"{name:26}{microseconds(functools.partial(op, out=op())):6.1f} us")


if __name__ == "__main__":
    main(*sys.argv[1:])
