"""Fused chains beside their steps, and on a GPU beside `torch.compile` of the same maths.

    python benchmarks/fusion.py [host|gpu]

Every contender allocates its results. Times are medians of 21 interleaved rounds.
"""

import functools
import statistics
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import augprim as ap
from augsuite import backends
from augsuite.timing.rounds import race

TWIST = {"brightness": 1.1, "contrast": 5.0, "hue": 40.0, "saturation": 1.3}
MEAN, STD = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])
NORMALIZE = {"multiplier": (1 / STD).tolist(), "offset": (-MEAN / STD).tolist(), "layout": "PLN3", "dtype": "F16"}


def simple(pictures: ap.Batch) -> ap.Batch:
    pictures = ap.image.flip(pictures, horizontal=True)
    pictures = ap.image.brightness(pictures, alpha=1.2, beta=10)
    pictures = ap.image.contrast(pictures, contrast_factor=1.3)
    return ap.image.exposure(pictures, exposure_factor=-0.4)


def training(pictures: ap.Batch, roi: tuple[int, ...] | None = None) -> ap.Batch:
    pictures = ap.image.flip(pictures, horizontal=True)
    pictures = ap.image.color_twist(pictures, **TWIST)
    pictures = ap.image.brightness(pictures, alpha=1.2, beta=10)
    return ap.image.crop_mirror_normalize(pictures, roi=roi, **NORMALIZE)


def compiled_training(pictures: ap.Batch, roi: tuple[int, ...] | None = None) -> list[Callable[[], Any]]:
    """Two ways to write `training` for torch: on the packed tensor as it lies, and plane by plane."""
    import torch

    x, y, width, height = roi or (0, 0, pictures.shape[0][1], pictures.shape[0][0])
    source = torch.from_dlpack(pictures.stack())
    gain, offset = (torch.tensor(NORMALIZE[name], device="cuda") for name in ("multiplier", "offset"))
    peaks = torch.tensor([5.0, 3.0, 1.0], device="cuda")

    def chain(source: Any, axis: int) -> Any:
        r, g, b = source.flip(2)[:, y : y + height, x : x + width].float().unbind(3)
        value = torch.maximum(torch.maximum(r, g), b)
        spread = value - torch.minimum(torch.minimum(r, g), b)
        rise = torch.where(value == r, g - b, torch.where(value == g, b - r, r - g))
        start = torch.where(value == r, 0.0, torch.where(value == g, 2.0, 4.0)) + TWIST["hue"] / 60
        sixths, chroma = start + rise / spread.clamp(min=1e-20), torch.minimum(spread * TWIST["saturation"], value)
        along = [3 if n == axis else 1 for n in range(4)]
        turn = (sixths.unsqueeze(axis) + peaks.view(along)) % 6
        levels = value.unsqueeze(axis) - chroma.unsqueeze(axis) * torch.minimum(turn, 4 - turn).clamp(0, 1)
        levels = (levels * TWIST["brightness"] + TWIST["contrast"]).clamp(0, 255).round()
        levels = (levels * 1.2 + 10).clamp(0, 255).round()
        return (levels * gain.view(along) + offset.view(along)).half().movedim(axis, 1).contiguous()

    ways = [functools.partial(torch.compile(chain, dynamic=False), source, axis) for axis in (1, 3)]
    ours = torch.from_dlpack(training(pictures, roi).stack())
    for way in ways:  # a tie that rounds the other way twice moves a value by 3 levels at most
        assert (way() - ours).abs().max() <= 3 / STD.min(), "torch's chain does other work"
    return ways


def main(backend: str = "host") -> None:
    clock, on_gpu = backends.load(backend, ap.get_num_threads()), backend == "gpu"
    shape = (64, 1080, 1920, 3) if on_gpu else (16, 480, 640, 3)
    levels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    packed = ap.batch(levels, "PKD3", device="gpu" if on_gpu else "cpu")
    chains = {
        "flip + 3 pixel ops, U8 PKD3": (simple, (packed,)),
        "flip + 3 pixel ops, U8 PLN3": (simple, (ap.image.copy(packed, layout="PLN3"),)),
        "flip + 3 pixel ops, F32 PKD3": (simple, (ap.image.copy(packed, dtype="F32"),)),
        "training chain, whole picture": (training, (packed,)),
        "training chain, 80 % of each side": (training, (packed, (51, 33, shape[2] * 4 // 5, shape[1] * 4 // 5))),
    }
    print(f"{'x'.join(map(str, shape[:3])):36}fused, ms  over steps  over torch.compile")
    for name, (chain, arguments) in chains.items():
        steps, fused = (functools.partial(function, *arguments) for function in (chain, ap.fuse(chain)))
        assert (steps().stack() == fused().stack()).all(), "the fused chain differs from its steps"
        peers = [[steps], *([compiled_training(*arguments)] if on_gpu and chain is training else [])]
        result = race(clock, [fused], peers, clock.copies(1024), rounds=21, cold=False, seed=0, confirm=False)
        ours, *others = (statistics.median(series.samples_ms) for series in (result.candidate, *result.baselines))
        print(f"{name:36}{ours:9.3f}" + "".join(f"{other / ours:12.2f}" for other in others))


if __name__ == "__main__":
    main(*sys.argv[1:])
