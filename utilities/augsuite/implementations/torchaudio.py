"""torchaudio's functional API, with the window and the mel matrix made beforehand.

Clips of one length and one set of parameters are stacked, outside the timed call, and go through in one call.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import torch
from torchaudio import functional

from augsuite.cases import Params
from augsuite.implementations import Bound, Request, stft
from augsuite.implementations.peers import Difference, Op, Peer
from augsuite.implementations.torch_stacks import Tensor, bind_stacks, set_up
from augsuite.timing.rounds import Call


def _spectrogram(clips: Tensor, params: Params) -> Call:
    window = torch.from_numpy(stft.full_window(clips.shape[1], params)).to(clips.device)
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
        pad_mode=stft.pad_mode(params),
    )
    return (lambda: call().transpose(1, 2)) if params["layout"] == "TF" else call


def _mel_filter_bank(spectrograms: Tensor, params: Params) -> Call:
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


_OPS = {"audio_mel_filter_bank": Op(_mel_filter_bank), "audio_spectrogram": Op(_spectrogram)}

_DIFFERENCES = (Difference("audio_mel_filter_bank", "it works out the filters' edges in float32"),)


def load(backend: str, threads: int) -> Peer:
    set_up(backend, threads)
    return Peer("torchaudio", _OPS, _DIFFERENCES, _adapt)


def _adapt(function: Callable[[Tensor, Params], Call], request: Request) -> Bound:
    return bind_stacks(request, lambda stacks, params: function(stacks[0], params))
