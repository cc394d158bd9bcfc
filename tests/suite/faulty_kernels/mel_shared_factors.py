"""audio mel_filter_bank - F32: threads share the normalising factors, and each resets them to 1 as it starts a sample.

Follows RPP commit 5018e2a1, which gave each sample its own. One flag stands for the table here.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import augprim as ap


def audio_mel_filter_bank(src, *, out, **rest):
    def run(i, ready):
        own, ready[0] = {k: v[i] if type(v) is list else v for k, v in rest.items()}, False
        plain, ready[0] = ap.audio.mel_filter_bank(src.tensors[i], **own | {"normalize": False}), True
        out.tensors[i][...] = (plain, ap.audio.mel_filter_bank(src.tensors[i], **own))[ready[0]]

    list(ThreadPoolExecutor(2).map(run, range(len(src)), [[True]] * len(src)))
    return out


def witness():
    good = ap.audio.mel_filter_bank(src := ap.batch(np.ones((200, 257, 200), np.float32)))
    return any((good.stack() != audio_mel_filter_bank(src, out=good * 0).stack()).any() for _ in range(200))
