"""Times audio, nd and volume ops and the image statistics on one thread, with repeated and with new shapes.

    python benchmarks/new_shapes_arrays.py [--only WORD] [--rounds N]

A round draws shapes that no call has had. Each is called twice: the first call is "new", the second "repeated". A peer
then takes the same samples. A figure is the median over the rounds of the thread's CPU time for one call. The
log-mel is raced against torchaudio, if that is installed.
"""

from __future__ import annotations

import argparse
import gc
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import augprim as ap

RATE, NFFT, STEP, FILTERS = 16_000, 400, 160, 80
WINDOW = np.sin(np.pi * np.arange(NFFT) / NFFT) ** 2
CALLS = 8  # in a round
RNG = np.random.default_rng(0)
NOISE = RNG.random(1 << 21, np.float32)


class Row(NamedTuple):
    name: str
    draw: Callable[[], Any]
    call: Callable[..., Any]  # takes what was drawn, or the entries of a tuple
    peer: Callable[[Any], Any] | None = None


def drawn(*extents: int | tuple[int, int], dtype: Any = np.float32) -> Callable[[], Any]:
    """Make a function that draws an array. A pair is the range of an extent."""
    values = NOISE if dtype == np.float32 else (NOISE * 255).astype(dtype)

    def draw() -> Any:
        shape = [extent if isinstance(extent, int) else int(RNG.integers(*extent)) for extent in extents]
        return values[: np.prod(shape)].reshape(shape)

    return draw


def batch_of(count: int, draw: Callable[[], Any], layout: str | None = None) -> Callable[[], Any]:
    return lambda: ap.batch([draw() for _ in range(count)], layout)


def with_out(draw: Callable[[], Any]) -> Callable[[], Any]:
    """Make a function that draws a sample, and an `out` like it."""
    return lambda: (sample := draw(), sample * 1)


def with_number(draw: Callable[[], Any], low: float, high: float) -> Callable[[], Any]:
    return lambda: (draw(), RNG.uniform(low, high))


def spectrogram(clip: Any) -> Any:
    return ap.audio.spectrogram(clip, nfft=NFFT, window_length=NFFT, window_step=STEP, window_function=WINDOW)


def mel(spectra: Any) -> Any:
    return ap.audio.mel_filter_bank(spectra, sample_rate=RATE, num_filter=FILTERS)


def log_mel(clip: Any) -> Any:
    return ap.audio.to_decibels(mel(spectrogram(clip)), reference_magnitude=1, cut_off_db=-100)


def torchaudio_log_mel() -> Callable[[Any], Any] | None:
    try:
        import torch
        from torchaudio import transforms
    except ImportError:
        return None
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    to_mel = transforms.MelSpectrogram(RATE, NFFT, hop_length=STEP, n_mels=FILTERS, norm="slaney", mel_scale="slaney")
    to_decibels = transforms.AmplitudeToDB()

    def peer(clip: Any) -> Any:
        return to_decibels(to_mel(torch.from_numpy(clip)))

    np.testing.assert_allclose(log_mel(NOISE[:RATE]), peer(NOISE[:RATE]).numpy(), atol=0.01)
    return peer


def rows() -> Iterator[Row]:
    audio, nd, voxel, image = ap.audio, ap.nd, ap.voxel, ap.image
    speech, frames = (RATE, 10 * RATE), (100, 1000)
    clip, features = drawn(speech), drawn(FILTERS, frames)
    peer = torchaudio_log_mel()
    yield Row("log-mel", clip, log_mel, peer)
    for count in (1, 8):  # the peer takes the clips in turn
        yield Row(f"log-mel, Batch of {count}", batch_of(count, clip), log_mel, peer and (lambda x: [*map(peer, x)]))
    yield Row("spectrogram", clip, spectrogram)
    yield Row("mel_filter_bank", drawn(NFFT // 2 + 1, frames), mel)
    yield Row("to_decibels", features, lambda x: audio.to_decibels(x, reference_magnitude=1))
    yield Row("to_decibels, by the peak", features, audio.to_decibels)
    yield Row("resample", clip, lambda x: audio.resample(x, in_rate=RATE, out_rate=8000))
    yield Row("pre_emphasis_filter", clip, audio.pre_emphasis_filter)
    yield Row("down_mixing", drawn(speech, 2), audio.down_mixing)
    yield Row("audio slice", clip, lambda x: audio.slice(x, anchor=len(x) // 3, shape=RATE, enable_padding=True))
    yield Row("audio_tensor_mul_scalar", clip, lambda x: audio.audio_tensor_mul_scalar(x, scalar_value=0.5))
    yield Row("non_silent_region_detection", clip, audio.non_silent_region_detection)
    yield Row("to_decibels, out=", with_out(features), lambda x, out: audio.to_decibels(x, out=out))
    for count in (8, 256):  # of short clips, so that the plan shows
        clips, label = batch_of(count, drawn((400, 4000))), f", Batch of {count}"
        yield Row(f"resample{label}", clips, lambda x: audio.resample(x, in_rate=RATE, out_rate=8000))
        yield Row(f"pre_emphasis{label}", clips, audio.pre_emphasis_filter)
        yield Row(f"audio slice{label}", clips, lambda x: audio.slice(x, anchor=99, shape=999, enable_padding=True))
        yield Row(f"to_decibels, out={label}", with_out(clips), lambda x, out: audio.to_decibels(x, out=out))

    yield Row("nd normalize", features, lambda x: nd.normalize(x, axis_mask=2))
    yield Row("nd transpose", features, lambda x: nd.transpose(x, perm=(1, 0)))
    yield Row("nd concat", features, lambda x: nd.concat(x, x, axis=1))
    yield Row("nd log", features, nd.log)
    yield Row("nd add", features, lambda x: nd.tensor_add_tensor(x, x))
    yield Row("nd add, broadcast", features, lambda x: nd.tensor_add_tensor(x, x[0]))

    volume, turn = drawn((24, 56), (24, 56), (24, 56)), (0.9, 0.1, 0, 0, -0.1, 0.9, 0, 0, 0, 0, 1, 0)
    yield Row("voxel multiply_scalar", volume, lambda x: voxel.multiply_scalar(x, mul=2))
    yield Row("voxel flip", volume, lambda x: voxel.flip_voxel(x, horizontal=True, depth=True))
    yield Row("voxel noise", volume, lambda x: voxel.gaussian_noise_voxel(x, seed=1))
    yield Row("voxel slice", volume, lambda x: voxel.slice(x, anchor=(2, 3, 4), shape=(20, 20, 20)))
    yield Row("voxel z_score", volume, voxel.z_score)
    yield Row("voxel gamma_correction", volume, lambda x: voxel.gamma_correction(x, gamma=0.8))
    yield Row(
        "voxel blur, random width", with_number(volume, 0.5, 1.5), lambda x, s: voxel.gaussian_filter(x, std_dev=s)
    )
    yield Row("voxel warp_affine", volume, lambda x: voxel.warp_affine(x, affine=turn))
    yield Row("voxel hq_resize", volume, lambda x: voxel.hq_resize(x, size=(32, 32, 32)))
    pair = batch_of(2, drawn(1, (24, 56), (24, 56), (24, 56)), "PLN1")
    yield Row("voxel slice, Batch of 2", pair, lambda x: voxel.slice(x, anchor=(2, 3, 4), shape=(20, 20, 20)))
    yield Row("voxel flip, Batch of 2", pair, lambda x: voxel.flip_voxel(x, horizontal=True, depth=True))
    yield Row("voxel z_score, Batch of 2", pair, voxel.z_score)
    yield Row("voxel warp_affine, Batch of 2", pair, lambda x: voxel.warp_affine(x, affine=turn))

    picture = drawn((200, 500), (200, 500), 3, dtype=np.uint8)
    yield Row("tensor_mean", picture, image.tensor_mean)
    yield Row("tensor_stddev", picture, image.tensor_stddev)
    yield Row("histogram_equalize", picture, image.histogram_equalize)


def microseconds(call: Callable[..., Any], sample: Any) -> float:
    sample, *others = sample if isinstance(sample, tuple) else [sample]
    for array in sample if isinstance(sample, ap.Batch) else [sample]:
        array.max()  # so that every call finds it in the cache
    start = time.thread_time_ns()
    call(sample, *others)
    return (time.thread_time_ns() - start) / 1000


def measure(row: Row, rounds: int) -> list[float]:
    """Return the time of a new shape, of a repeated one, and of the peer if there is one."""
    means = []
    for _ in range(rounds + 1):
        samples = [row.draw() for _ in range(CALLS)]
        times = [[microseconds(row.call, sample) for _ in range(2)] for sample in samples]
        peer = [statistics.mean(microseconds(row.peer, sample) for sample in samples)] if row.peer else []
        means.append([*np.mean(times, axis=0), *peer])
    return [statistics.median(column) for column in zip(*means[1:], strict=True)]  # the first round compiles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="time the rows whose names hold this word")
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    ap.set_num_threads(1)
    gc.disable()
    print(f"{'us for a call':34}{'repeated':>10}{'new':>10}{'torchaudio':>12}{'over new':>10}")
    for row in rows():
        if options.only in row.name:
            new, repeated, *peer = measure(row, options.rounds)
            raced = f"{peer[0]:12.0f}{peer[0] / new:10.2f}" if peer else ""
            print(f"{row.name:34}{repeated:10.0f}{new:10.0f}{raced}", flush=True)


if __name__ == "__main__":
    main()
