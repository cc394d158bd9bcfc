"""`read_audio`: from paths to float32 samples and their rates, by soundfile."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import shutil
import socket
import tempfile
import threading
from collections.abc import Iterable
from typing import IO, Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from augprim.batches import devices
from augprim.batches.constructors import batch
from augprim.batches.ragged_batch import Batch
from augprim.readers import limits
from augprim.readers.errors import ContentError, empty, naming, refused, truncated
from augprim.readers.files import File, listed

Frames: TypeAlias = NDArray[np.float32]

_UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's frame count for a FLAC that states none
_BLOCK_VALUES = 1 << 22
_FIRST_FRAMES = 1 << 14  # of a file that states no length
_PLACEHOLDER = 0x7FFF0000  # programs that write to a pipe cannot go back, so they leave 0 or a length from here up
_VALUE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_UNRECOGNISED = 1  # libsndfile's SF_ERR_UNRECOGNISED_FORMAT
_OTHER_SUFFIXES = (".wave", ".aif", ".aifc", ".oga", ".opus", ".sph", ".snd")  # soundfile lists only formats' names

# In libsndfile's log: a length that the header states, and the one that the file has room for if that differs.
_SAMPLE_BYTES = re.compile(r"^ *(?:data|SSND|BODY|Data Size) *: (\d+)(?: \(should be (\d+)\))?$", re.MULTILINE)
_FILE_BYTES = re.compile(r"^(?:RIF[FX]|FORM|riff) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_TAG_BYTES = re.compile(r"ID3.* length :\s*(\d+)")
_ENDS_EARLY = re.compile(r"(?i)(lacks|without) an end-of-stream|seems to be (a )?truncated|short count.\ndata : 0\n")

# soundfile holds a lock of its own while it opens a file. A child that was forked just then would wait for it for ever.
_OPENING = threading.Lock()
os.register_at_fork(before=_OPENING.acquire, after_in_parent=_OPENING.release, after_in_child=_OPENING.release)


# A str is also an iterable of str; the first overload takes it.
@overload
def read_audio(paths: File, *, device: str = ...) -> tuple[Any, int]: ...  # type: ignore[overload-overlap]
@overload
def read_audio(paths: Iterable[File], *, device: str = ...) -> tuple[Batch, list[int]]: ...
def read_audio(paths: File | Iterable[File], *, device: str = "cpu") -> tuple[Any, Any]:
    """Read sounds as float32: one path gives an array and its rate in Hz, a sequence a Batch and a list of rates.

    It reads WAV, FLAC, MP3, Ogg, AIFF, SPHERE and the other formats that soundfile does, by their content.

    One channel is (frames,) and several are (frames, channels). The samples of a Batch share their rank, so among
    files of several channels a mono one is (frames, 1). Integers are scaled to [-1, 1]; nothing is mixed or resampled.

    Raises `ReadError` for the first file that is empty, truncated, damaged or of another format, or that holds more
    values than AUGPRIM_MAX_AUDIO_VALUES (by default 2^30), and `OSError` for one that cannot be opened.
    """
    device, limit = devices.parse_device(device), limits.AUDIO_VALUES.current()
    if isinstance(paths, str | os.PathLike):
        frames, rate = _read(os.fsdecode(paths), limit)
        return devices.moved(frames[:, 0] if frames.shape[1] == 1 else frames, device), rate
    sounds = [_read(os.fsdecode(path), limit) for path in listed(paths)]
    mono = all(frames.shape[1] == 1 for frames, _ in sounds)
    samples = [frames[:, 0] if mono else frames for frames, _ in sounds]
    return batch(samples, dtype="F32", device=device), [rate for _, rate in sounds]


def suffixes() -> list[str]:
    """Return the endings of the files that `read_audio` takes. A raw file has no header to tell its rate."""
    import soundfile

    return [*(f".{kind.lower()}" for kind in soundfile.available_formats() if kind != "RAW"), *_OTHER_SUFFIXES]


def _read(path: str, limit: limits.Limit) -> tuple[Frames, int]:
    import soundfile

    with naming(path), contextlib.ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(open(path, "rb", buffering=0))
        if not file.seekable():
            file = stack.enter_context(_copy_of_rest(file))
        if not (size := os.fstat(file.fileno()).st_size):
            raise empty()
        try:
            sound = stack.enter_context(_open(file))
            _check_whole(sound, file, size)
            stated = sound.frames
            if _has_placeholder_length(sound):  # libsndfile leaves the file at the first sample
                limit.check([(size - file.tell()) // _VALUE_BYTES.get(sound.subtype, 1)])
                form = (sound.samplerate, sound.channels, sound.subtype, "BIG" if sound.endian == "BIG" else "LITTLE")
                sound = stack.enter_context(_open(stack.enter_context(_copy_of_rest(file)), *form, "RAW"))
                stated = sound.frames
            elif sound.format == "MP3" and not _states_its_length(file):
                # libsndfile would stop at a length that it guesses from the first frame. From a pipe it reads all,
                # but cannot skip a long tag.
                file.seek(sum(map(int, _TAG_BYTES.findall(sound.extra_info))))
                sound, stated = stack.enter_context(_open(stack.enter_context(_piped(file)))), _UNKNOWN_LENGTH
            return _decode(sound, stated, limit), sound.samplerate
        except soundfile.LibsndfileError as error:
            if error.code == _UNRECOGNISED:
                start = os.pread(file.fileno(), 12, 0)
                raise ContentError(f"unknown format: no sound that soundfile reads starts with {start!r}") from error
            raise refused("sound", error.error_string) from error
        except ValueError as error:  # compressed samples cannot be read raw
            raise refused("sound", error) from error


def _open(file: IO[bytes] | socket.socket, *form: object) -> Any:
    """Open by descriptor: by name libsndfile guesses from the suffix, and through Python it would drop Ctrl-C."""
    import soundfile

    class Stream(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """Otherwise soundfile seeks after each read, which fails at the end of a FLAC of unknown length."""
            return False

    with _OPENING:
        return Stream(os.dup(file.fileno()), "r", *form)  # libsndfile closes it, even if it refuses the file


def _check_whole(sound: Any, file: IO[bytes], size: int) -> None:
    """Raise for a file that was cut. libsndfile gives what is left, and says so only in its log, if at all."""
    log = sound.extra_info
    # The length of the samples decides. The log may be full before it comes to that, or give only the file's length.
    lengths = (sound.format != "W64" and _SAMPLE_BYTES.search(log)) or _FILE_BYTES.search(log)
    is_cut = lengths and lengths[2] and int(lengths[2]) < int(lengths[1]) < _PLACEHOLDER
    if sound.format == "NIST" and (count := re.search(rb"sample_count -i (\d+)", os.pread(file.fileno(), 1024, 0))):
        is_cut = sound.frames < int(count[1])
    if sound.format == "RF64" and (counts := re.search(r"frame count (\d+) does not match .* of (\d+)", log)):
        is_cut = int(counts[1]) < int(counts[2]) < 2**60
    if "Junk after the last page" in log:  # of Ogg: part of a page, unless it is an ID3v1 tag
        is_cut = os.pread(file.fileno(), 3, max(size - 128, 0)) != b"TAG"
    if is_cut or _ENDS_EARLY.search(log):
        raise truncated(sound.format)


def _has_placeholder_length(sound: Any) -> bool:
    """Say if a WAV has samples past its stated length, which was left at 0 or at the largest that can be stated."""
    if sound.format not in ("WAV", "WAVEX", "RF64"):
        return False
    log = sound.extra_info  # it closes with "End" if the rest of the file is whole chunks, such as tags
    return (not sound.frames and not log.endswith("End\n")) or "data : 4294967295\n" in log


def _states_its_length(mp3: IO[bytes]) -> bool:
    with mmap.mmap(mp3.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return bool(re.search(b"(Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f]", data))


def _copy_of_rest(file: IO[bytes]) -> IO[bytes]:
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _piped(file: IO[bytes]) -> socket.socket:
    """Send the rest through a socket, whose end the reader sees even if a forked child holds a copy of it."""

    def feed(data: bytes) -> None:
        with sink, contextlib.suppress(ConnectionError):
            sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    source, sink = socket.socketpair()
    source.setblocking(True)  # whatever the process's default timeout
    threading.Thread(target=feed, args=[file.read()], daemon=True).start()
    return source


def _decode(sound: Any, stated: int, limit: limits.Limit) -> Frames:
    """Read in blocks, so that memory follows what the file holds and not what it claims."""
    is_stated = stated != _UNKNOWN_LENGTH
    limit.check([stated * is_stated * sound.channels])
    blocks: list[Frames] = []
    count = 0
    while not blocks or (len(blocks[-1]) and count != stated):
        # Asked for more than is left, the decoder would run into a tag at the end of the file.
        wanted = stated - count if is_stated else max(count, _FIRST_FRAMES)
        blocks.append(sound.read(min(wanted, _BLOCK_VALUES // sound.channels), "float32", always_2d=True))
        count += len(blocks[-1])
        limit.check([count * sound.channels])
    if is_stated and count < stated:
        raise truncated(sound.format)
    return np.concatenate(blocks)
