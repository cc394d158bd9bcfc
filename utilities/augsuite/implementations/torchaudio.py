"""torchaudio's functional API, with windows, filters and the mel matrix made beforehand.

Clips of one length and one set of parameters are stacked, outside the timed call, and go through in one call.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import torch
from torchaudio import functional, transforms

from augsuite.cases import Params
from augsuite.implementations import peers
from augsuite.implementations.contract import PreparedCall, Request
from augsuite.implementations.peers import Difference, Op, Peer, decibel_floor, no_empty_samples
from augsuite.implementations.torch_stacks import Tensor, bind_stacks, set_up
from augsuite.references import audio
from augsuite.timing.rounds import Call


def _spectrogram(clips: Tensor, params: Params) -> Call:
    window = torch.from_numpy(peers.full_window(clips.shape[1], params)).to(clips.device)
    call = functools.partial(
        functional.spectrogram,
        clips,
        pad=0,
        window=window,
        n_fft=len(window),
        hop_length=params["window_step"],
        win_length=len(window),
        power=float(params["power"]),
        normalized=False,
        center=params["center_windows"],
        pad_mode=peers.pad_mode(params),
    )
    return (lambda: call().transpose(1, 2)) if params["layout"] == "TF" else call


def _mel_filter_bank(spectrograms: Tensor, params: Params) -> Call:
    if params["sample_rate"] % 2:
        raise NotImplementedError("torchaudio rounds half of an odd rate down")
    bank = functional.melscale_fbanks(
        n_freqs=spectrograms.shape[1],
        f_min=params["min_freq"],
        f_max=params["max_freq"] or params["sample_rate"] / 2,
        n_mels=params["num_filter"],
        sample_rate=params["sample_rate"],
        norm="slaney" if params["normalize"] else None,
        mel_scale=params["mel_formula"],
    )
    return functools.partial(torch.matmul, bank.T.contiguous().to(spectrograms.device), spectrograms)


def _to_decibels(clips: Tensor, params: Params) -> Call:
    multiplier, given = params["multiplier"], params["reference_magnitude"]
    floor = decibel_floor(params["cut_off_db"], multiplier)
    if given:
        return functools.partial(functional.amplitude_to_DB, clips, multiplier, floor * given, math.log10(given))
    if (clips.flatten(1) < 0).all(1).any():
        raise NotImplementedError("torchaudio takes no negative reference")

    def call() -> Tensor:
        peaks = clips.amax(tuple(range(1, clips.ndim)), keepdim=True)
        peaks += peaks == 0
        return functional.amplitude_to_DB(clips, multiplier, floor * peaks, peaks.log10())

    return call


def _pre_emphasis_filter(clips: Tensor, params: Params) -> Call:
    from_zero = functools.partial(functional.preemphasis, clips, params["coeff"])

    def reflected() -> Tensor:
        result = from_zero()
        result[:, :1].sub_(clips[:, :2][:, -1:], alpha=params["coeff"])
        return result

    return reflected if params["border_type"] == "reflect" else from_zero


def _resample(clips: Tensor, params: Params) -> Call:
    rates = params["in_rate"], params["out_rate"]
    if any(rate % 1 for rate in rates):
        raise NotImplementedError("torchaudio takes whole rates only")
    if rates[0] == rates[1]:
        return functools.partial(torch.clone, clips)
    lobes = audio.resampling_lobes(params["quality"])
    # Unless told otherwise, it works the filters' phases out in float32.
    resampler = transforms.Resample(*rates, lowpass_filter_width=lobes, rolloff=1, dtype=torch.float64).to(clips)
    return lambda: resampler(clips.movedim(1, -1).contiguous()).movedim(-1, 1)


_OPS = {
    "audio_mel_filter_bank": Op(_mel_filter_bank),
    "audio_pre_emphasis_filter": Op(_pre_emphasis_filter),
    "audio_resample": Op(_resample),
    "audio_spectrogram": Op(_spectrogram),
    "audio_to_decibels": Op(_to_decibels),
}

_DIFFERENCES = (
    Difference(
        "audio_resample", "its window is a little narrower, and it has no table", convention={"sinc_window": "exact"}
    ),
    Difference(
        "audio_pre_emphasis_filter",
        "it takes 0 for the value before the first",
        {"border_type": "clamp"},
        convention={"border": "constant"},
    ),
)
# Seen at this length alone, which is the odd one of the cases. A frame's magnitudes reach 45, and 2^-20 of that is
# 4e-5. In a neighbour's powers, that is at most 1e-4 more than the case allows for the neighbour's own roundings.
_PAIRED_FRAMES = Difference(
    "audio_spectrogram",
    "cuFFT lets a loud frame's roundings into its neighbour",
    {"center_windows": False, "window_length": 75},
    within=1e-4,
)


def load(backend: str, threads: int) -> Peer:
    set_up(backend, threads)
    differences = (*_DIFFERENCES, _PAIRED_FRAMES) if backend == "gpu" else _DIFFERENCES
    return Peer("torchaudio", _OPS, differences, _adapt, [no_empty_samples("resample")])


def _adapt(function: Callable[[Tensor, Params], Call], request: Request) -> PreparedCall:
    return bind_stacks(request, lambda stacks, params: function(stacks[0], params))
