"""`read_audio`: from paths to float32 samples and their rates."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Iterable
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from augprim.batches import devices
from augprim.batches.constructors import batch
from augprim.batches.ragged_batch import Batch
from augprim.readers import flac, limits, wav, workers
from augprim.readers.errors import ContentError, blaming, damaged, truncated
from augprim.readers.excerpt import Excerpt
from augprim.readers.paths import File, listed

Frames: TypeAlias = NDArray[np.float32]

_UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's frame count for a FLAC that states none
_BLOCK_VALUES = 1 << 22
_FIRST_FRAMES = 1 << 14  # of a file that states no length

# soundfile holds a lock of its own while it opens a file. A child that was forked just then would wait for it for ever.
_OPENING = threading.Lock()
os.register_at_fork(before=_OPENING.acquire, after_in_parent=_OPENING.release, after_in_child=_OPENING.release)


# A str is also an iterable of str; the first overload takes it.
@overload
def read_audio(paths: File, *, device: str = ...) -> tuple[Any, int]: ...  # type: ignore[overload-overlap]
@overload
def read_audio(paths: Iterable[File], *, device: str = ...) -> tuple[Batch, list[int]]: ...
def read_audio(paths: File | Iterable[File], *, device: str = "cpu") -> tuple[Any, Any]:
    """Read WAV or FLAC as float32: one path gives an array and its rate in Hz, a sequence a Batch and a list of rates.

    One channel is (frames,) and several are (frames, channels). The samples of a Batch share their rank, so among
    files of several channels a mono one is (frames, 1). Integers are scaled to [-1, 1]; nothing is mixed or resampled.

    Raises `ReadError` for the first file that is empty, truncated, damaged or of another format, or that holds more
    values than AUGPRIM_MAX_AUDIO_VALUES (by default 2^30), and `OSError` for one that cannot be opened.
    """
    device, limit = devices.parse_device(device), limits.max_audio_values()
    if isinstance(paths, str | os.PathLike):
        frames, rate = _read(os.fsdecode(paths), limit)
        return devices.moved(frames[:, 0] if frames.shape[1] == 1 else frames, device), rate
    sounds = [_read(path, limit) for path in listed(paths)]
    mono = all(frames.shape[1] == 1 for frames, _ in sounds)
    samples = [frames[:, 0] if mono else frames for frames, _ in sounds]
    return batch(samples, dtype="F32", device=device), [rate for _, rate in sounds]


def _read(path: str, limit: int) -> tuple[Frames, int]:
    with blaming(path), open(path, "rb") as file:
        # A video or an archive among the sounds is refused without being read.
        start = file.read(12)
        if not (is_wav := wav.is_wav(start)) and not start.startswith((flac.SIGNATURE, flac.TAG_SIGNATURE)):
            raise ContentError(
                f"unknown format: not WAV or FLAC; it starts with {start!r}" if start else "the file is empty"
            )
        whole = file if file.seekable() else io.BytesIO(start + file.read())
        data, kind = (wav.tidied(whole), "WAV") if is_wav else (flac.untagged(whole), "FLAC")
        # libsndfile reads by calling back into Python, and what is raised there is dropped, Ctrl-C too.
        with data.raising():
            return workers.away_from_signals(lambda: _decode(data, kind, limit))


def _open(data: Excerpt, kind: str) -> Any:
    import soundfile

    class Stream(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """Otherwise soundfile seeks after each read, which fails at the end of a FLAC of unknown length."""
            return False

    data.seek(0)
    try:
        with _OPENING:
            return Stream(data, "r")
    except soundfile.LibsndfileError as error:
        raise damaged(kind, error.error_string) from error


def _decode(data: Excerpt, kind: str, limit: int) -> tuple[Frames, int]:
    import soundfile

    with _open(data, kind) as sound:
        stated = 0 if sound.frames == _UNKNOWN_LENGTH else sound.frames
        least = flac.least_frames(data) if sound.frames == _UNKNOWN_LENGTH else stated
        limits.check_audio_size(least, sound.channels, limit)
        # In blocks, so that memory follows what the file holds and not what it claims.
        blocks: list[Frames] = []
        count = 0
        while not blocks or (len(blocks[-1]) and count != stated):
            # Asked for more than is left, the decoder would run into a tag at the end of the file.
            block_frames = min(stated - count if stated else max(count, _FIRST_FRAMES), _BLOCK_VALUES // sound.channels)
            try:
                blocks.append(sound.read(block_frames, "float32", always_2d=True))
            except soundfile.LibsndfileError as error:  # the decoder says the same of a cut frame and a spoilt one
                raise ContentError(f"truncated or damaged {kind}: {error.error_string}") from error
            count += len(blocks[-1])
            limits.check_audio_size(count, sound.channels, limit)
        if count < stated:
            raise truncated(kind)
        return np.concatenate(blocks), sound.samplerate
