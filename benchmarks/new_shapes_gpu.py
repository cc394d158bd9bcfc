"""What a call costs on a GPU when its regions or shapes are new, beside one that repeats them, and beside CV-CUDA.

    python benchmarks/new_shapes_gpu.py [--profile]

A figure is the wall time of 20 calls and a device-wide wait, for each call: the median of 21 rounds. "queued" stops
the clock before the wait, so where the two are close, the host sets the pace. Regions and inputs are made beforehand.
"""

import argparse
import cProfile
import functools
import importlib.util
import pstats
import statistics
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import augprim as ap
from augprim import debug
from augprim.batches import devices

CALLS, ROUNDS = 20, 21
TOTAL = CALLS * (ROUNDS + 1)  # the first round warms up
SIZE = (224, 224)
OTHERS = {
    "brightness": {"alpha": 1.2, "beta": 10},
    "rotate": {"angle": 30},
    "gaussian_filter": {"kernel_size": 5, "std_dev": 1.2},
}
rng = np.random.default_rng(0)


def timed(label: str, contenders: dict[str, tuple[Callable[[Any], Any], Sequence[Any]]]) -> dict[str, float]:
    """Time each call on its arguments. They take turns, so that a slow spell of the host falls on all alike."""
    wait = devices.cupy().cuda.Device().synchronize
    rounds: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    for first in range(0, TOTAL, CALLS):
        for name, (call, arguments) in contenders.items():
            wait()
            start = time.perf_counter()
            for argument in arguments[first : first + CALLS]:
                call(argument)
            queued = time.perf_counter() - start
            wait()
            rounds[name].append((time.perf_counter() - start, queued))
    walls = {}
    for name, times in rounds.items():
        walls[name], queued = np.median(times[1:], axis=0) / CALLS * 1e3
        print(f"{f'{label}, {name}':58}{walls[name]:8.4f} ms   queued {queued:.4f}", flush=True)
    return walls


def profile(call: Callable[[Any], Any], arguments: Sequence[Any]) -> None:
    """Print the GPU's time for a call, and the host's by function. The profiler slows short functions most."""
    cupy, spans = devices.cupy(), []
    spin = cupy.RawKernel(
        'extern "C" __global__ void spin() { for (long long t = clock64(); clock64() - t < 1000000;) {} }', "spin"
    )

    def on_the_gpu(name: str, launch: Callable[[], None]) -> None:
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        spin((1,), (1,), ())  # so that all is queued before any of it starts
        start.record()
        launch()
        end.record()
        end.synchronize()
        spans.append(cupy.cuda.get_elapsed_time(start, end))

    for label, some in (("new", arguments[:CALLS]), ("repeated", [arguments[0]] * CALLS)):
        spans.clear()
        with debug.intercepted(on_the_gpu):
            for argument in some:
                call(argument)
        print(f"    GPU, {label}: {statistics.median(spans) * 1e3:.1f} us a launch, {len(spans) / CALLS:.1f} a call")
    with cProfile.Profile() as profiler:
        for argument in arguments:
            call(argument)
    functions = pstats.Stats(profiler).stats.items()  # type: ignore[attr-defined]
    for (path, _, name), (_, _, own, *_) in sorted(functions, key=lambda item: -item[1][2])[:10]:
        print(f"    host: {own / len(arguments) * 1e6:6.1f} us  {name} {path.rpartition('/')[2]}")


def random_regions(count: int, height: int, width: int) -> list[list[tuple[int, ...]]]:
    """Draw (x, y, w, h) for each call and picture, with 8 to 100 % of the area, as for training a classifier."""
    area, ratio = (
        rng.uniform(0.08, 1, (TOTAL, count)) * height * width,
        np.exp(rng.uniform(-0.29, 0.29, (TOTAL, count))),
    )
    w, h = np.minimum(np.sqrt(area * ratio), width).astype(int), np.minimum(np.sqrt(area / ratio), height).astype(int)
    boxes = np.stack((rng.integers(0, width - w + 1), rng.integers(0, height - h + 1), w, h), axis=2)
    return [list(map(tuple, each)) for each in boxes.tolist()]


def resize(count: int, height: int, width: int, profiles: bool) -> None:
    cupy, label = devices.cupy(), f"hq_resize, {count} of {height} x {width}"
    pixels = cupy.empty((count, height, width, 3), np.uint8)
    pixels[:] = cupy.asarray(rng.integers(0, 256, (height, width, 3), np.uint8))
    images, regions = ap.as_batch(pixels, "PKD3"), random_regions(count, height, width)
    out = ap.image.hq_resize(images, SIZE)

    def ours(roi: Any) -> Any:
        return ap.image.hq_resize(images, SIZE, roi=roi, out=out)

    contenders: dict[str, Any] = {
        "repeated": (ours, [regions[0]] * TOTAL),
        "new": (ours, regions),
        "new, allocating": (lambda roi: ap.image.hq_resize(images, SIZE, roi=roi), regions),
    }
    results = cupy.empty((count, *SIZE, 3), np.uint8)
    if importlib.util.find_spec("cvcuda"):
        corners = [[(y, x, y + h, x + w) for x, y, w, h in roi] for roi in regions]
        contenders["new, CV-CUDA"] = cvcuda_resize(pixels, results), corners
    walls = timed(label, contenders)
    if "new, CV-CUDA" in walls:
        apart = int(abs(ours(regions[-1]).stack().astype(np.int16) - results).max())
        ratio = walls["new, CV-CUDA"] / walls["new"]
        print(f"    {ratio:.2f} times as fast as CV-CUDA; the results differ by at most {apart} of 255")
    if profiles:
        guarded(profile, ours, regions)


def cvcuda_resize(pixels: Any, results: Any) -> Callable[[Any], Any]:
    cvcuda = importlib.import_module("cvcuda")
    source, target = cvcuda.TensorBatch(len(pixels)), cvcuda.TensorBatch(len(pixels))
    for batch, arrays in ((source, pixels), (target, results)):
        batch.pushback([cvcuda.as_tensor(array, "HWC") for array in arrays])
    linear = cvcuda.Interp.LINEAR
    return lambda roi: cvcuda.hq_resize_into(target, source, antialias=True, roi=roi, interpolation=linear)


def other(name: str, count: int, profiles: bool) -> None:
    memory = devices.cupy().zeros((count, 500 * 500 * 3), np.uint8)
    batches = [
        ap.as_batch([row[: h * w * 3].reshape(h, w, 3) for row, (h, w) in zip(memory, sizes, strict=True)], "PKD3")
        for sizes in rng.integers(300, 501, (TOTAL, count, 2)).tolist()
    ]
    op = functools.partial(getattr(ap.image, name), **OTHERS[name])
    timed(f"{name}, {count} of about 400 x 400", {"repeated": (op, [batches[0]] * TOTAL), "new": (op, batches)})
    if profiles:
        profile(op, batches)


def guarded(part: Callable[..., None], *arguments: Any) -> None:
    try:
        part(*arguments)
    except Exception:  # the other parts still give their figures
        traceback.print_exc()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--profile", action="store_true", help="also print where our time goes")
    profiles = parser.parse_args().profile
    for count in (8, 256):
        guarded(resize, count, 375, 500, profiles)
        guarded(resize, count, 1080, 1920, False)
    for name in OTHERS:
        guarded(other, name, 8, profiles and name == "brightness")


if __name__ == "__main__":
    main()
