"""Audio ops, under RPP's names. A clip is float32 (T,) or (T, C); nothing is scaled or clamped.

Every parameter is one value for the batch or a sequence with one for each sample, and every op takes `out=`.
"""

from augprim.audio.frames import down_mixing, pre_emphasis_filter, slice
from augprim.audio.levels import audio_tensor_add_tensor, audio_tensor_mul_scalar, to_decibels
from augprim.audio.signals import non_silent_region_detection, resample
from augprim.audio.spectral import mel_filter_bank, spectrogram

__all__ = [
    "audio_tensor_add_tensor",
    "audio_tensor_mul_scalar",
    "down_mixing",
    "mel_filter_bank",
    "non_silent_region_detection",
    "pre_emphasis_filter",
    "resample",
    "slice",
    "spectrogram",
    "to_decibels",
]
