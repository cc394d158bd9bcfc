"""librosa, as an expert calls it: in float32, with the window, the mel matrix and every buffer made beforehand.

It has no threads of its own, so a clip to a thread is tried too. A spectrogram stays in librosa's own memory order.
An op returns its call, and a list that holds the result once that has run.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import librosa
import numpy as np
import threadpoolctl

from augsuite.cases import Params
from augsuite.implementations import peers
from augsuite.implementations.contract import PreparedCall, Request
from augsuite.implementations.peers import Op, Peer, decibel_floor, no_empty_samples
from augsuite.references import Array
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run


def _spectrogram(x: Array, out: Array, params: Params) -> tuple[Call, list[Array]]:
    window, transposed = peers.full_window(len(x), params), params["layout"] == "TF"
    result = np.empty((out.T if transposed else out).shape, np.float32, order="F")
    options: dict[str, Any] = {
        "n_fft": len(window),
        "hop_length": params["window_step"],
        "window": window,
        "center": params["center_windows"],
        "pad_mode": peers.pad_mode(params),
        "out": np.empty_like(result, np.complex64),
    }

    def call() -> None:
        np.abs(librosa.stft(x, **options), out=result)
        if params["power"] == 2:
            np.square(result, out=result)

    return call, [result.T if transposed else result]


def _mel_filter_bank(x: Array, out: Array, params: Params) -> tuple[Call, list[Array]]:
    bank = librosa.filters.mel(
        sr=params["sample_rate"],
        n_fft=2 * (len(x) - 1),
        n_mels=params["num_filter"],
        fmin=params["min_freq"],
        fmax=params["max_freq"] or None,
        htk=params["mel_formula"] == "htk",
        norm="slaney" if params["normalize"] else None,
    )
    return functools.partial(np.matmul, bank, x, out=out), [out]


def _to_decibels(x: Array, params: Params) -> Array:
    multiplier = params["multiplier"]
    reference = params["reference_magnitude"] or x.max() or 1
    if reference < 0:
        raise NotImplementedError("librosa takes no negative reference")
    floor = decibel_floor(params["cut_off_db"], multiplier) * reference
    result: Array = librosa.power_to_db(x, ref=reference, amin=floor, top_db=None)
    return result if multiplier == 10 else np.multiply(result, multiplier / 10, out=result)


def _pre_emphasis_filter(x: Array, params: Params) -> Array:
    before = {"zero": np.zeros_like(x[:1]), "clamp": x[:1], "reflect": x[:2][-1:]}[params["border_type"]]
    return np.asarray(librosa.effects.preemphasis(x, coef=params["coeff"], zi=-params["coeff"] * before))


def _down_mixing(x: Array, params: Params) -> Array:
    return np.asarray(librosa.to_mono(x.T) if x.ndim == 2 else x.copy())


def _allocating(function: Callable[[Array, Params], Array]) -> Op:
    """For the calls that cannot be given a result to fill."""

    def prepare(x: Array, out: Array, params: Params) -> tuple[Call, list[Array]]:
        latest = [out]
        return lambda: operator.setitem(latest, 0, function(x, params)), latest

    return Op(prepare)


_OPS = {
    "audio_down_mixing": _allocating(_down_mixing),
    "audio_mel_filter_bank": Op(_mel_filter_bank),
    "audio_pre_emphasis_filter": _allocating(_pre_emphasis_filter),
    "audio_spectrogram": Op(_spectrogram),
    "audio_to_decibels": _allocating(_to_decibels),
}


def load(backend: str, threads: int) -> Peer:
    # BLAS's own threads spin long after a call, and would take cores from the next contender.
    threadpoolctl.threadpool_limits(1, "blas")
    return Peer("librosa", _OPS, (), functools.partial(_adapt, threads=threads), [no_empty_samples()])


def _adapt(function: Callable[..., tuple[Call, list[Array]]], request: Request, threads: int) -> PreparedCall:
    calls, results = zip(*map(function, request.sources[0], request.out, request.params), strict=True)

    def collect(_: object) -> object:
        for out, (result,) in zip(request.out, results, strict=True):
            np.copyto(out, result)
        return request.out

    return PreparedCall(ways_to_run(calls, threads), collect)
