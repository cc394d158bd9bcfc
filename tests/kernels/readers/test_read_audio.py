"""`read_audio` on WAV files that are put together byte by byte, and on FLAC files that are changed after encoding."""

import contextlib
import io
import json
import multiprocessing
import os
import struct
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

import augprim as ap
import locations
from augprim.readers import audio

LEVELS = np.random.default_rng(0).integers(-(2**15), 2**15, 9001).astype(np.int16)
VALUES = LEVELS / 2**15
OUTSIDE = locations.SHARED / "inputs"


def chunk(name, body, length=None, order="<"):
    return name + struct.pack(f"{order}I", len(body) if length is None else length) + body + bytes(len(body) % 2)


def wav(body=None, *, code=1, bits=16, channels=1, length=None, before=b"", after=b"", riff=None):
    align = channels * bits // 8
    form = chunk(b"fmt ", struct.pack("<HHIIHH", code, channels, 8000, 8000 * align, align, bits))
    data = chunk(b"data", LEVELS.tobytes() if body is None else body, length)
    return chunk(b"RIFF", b"WAVE" + before + form + data + after, riff)


def encoded(levels=LEVELS, rate=8000, **options):
    soundfile.write(file := io.BytesIO(), levels, rate, **{"format": "FLAC"} | options)
    return file.getvalue()


def flac_stating(frames):
    data = encoded()
    return data[:21] + ((data[21] & 0xF0) << 32 | frames).to_bytes(5, "big") + data[26:]


@pytest.fixture
def file(tmp_path):
    def write(data, name="clip ä.wav"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


SAME_SOUND = {
    "plain": wav(),
    "24 bits": wav((LEVELS.astype("<i4") << 8).view(np.uint8).reshape(-1, 4)[:, :3].tobytes(), bits=24),
    "32 bits": wav((LEVELS.astype("<i4") << 16).tobytes(), bits=32),
    "float": wav(VALUES.astype("<f4").tobytes(), code=3, bits=32),
    "double": wav(VALUES.tobytes(), code=3, bits=64),
    "other chunks": wav(before=chunk(b"junk", b"odd"), after=chunk(b"LIST", b"INFOdata")),
    "a cut chunk after the data": wav(after=chunk(b"LIST", b"INFO", 400)),
    **{f"length {length:#x}": wav(length=length, riff=length) for length in (0, 0x7FFF0000, 0x7FFFFFFF, 0xFFFFFFFF)},
    "extensible": encoded(format="WAVEX"),
    "big-endian": encoded(format="WAV", endian="BIG"),
    "RF64": encoded(format="RF64") + chunk(b"LIST", b"INFO"),
    "FLAC": encoded(),
    "24-bit FLAC": encoded(subtype="PCM_24"),
    "FLAC of unknown length": flac_stating(0),
    "streamed RF64": b"RF64\xff\xff\xff\xffWAVE" + chunk(b"ds64", bytes(28)) + wav(length=0xFFFFFFFF)[12:],
    "AIFF": encoded(format="AIFF"),
    "SPHERE": encoded(format="NIST"),
    "AU": encoded(format="AU"),
    "W64": encoded(format="W64"),
    "CAF": encoded(format="CAF"),
    "many chunks": wav(before=chunk(b"note", b"ab") * 200),
    "tagged WAV": b"ID3\x04\0\0\0\0\x01\x02" + bytes(130) + wav(),
    "tagged FLAC": b"ID3\x04\0\0\0\0\x01\x02" + bytes(130) + encoded(),
}


@pytest.mark.parametrize("kind", SAME_SOUND)
def test_every_kind_of_file_gives_the_same_sound(file, kind):
    x, rate = ap.read_audio(file(SAME_SOUND[kind]))
    assert (x.dtype, rate, type(rate)) == (np.float32, 8000, int)
    np.testing.assert_array_equal(x, VALUES)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (wav(bytes([0, 128, 255]), bits=8), [-1, 0, 127 / 128]),
        (wav(bytes([0, 255, 128]), code=7, bits=8), [-32124 / 2**15, 0, 32124 / 2**15]),
        (wav(struct.pack("<3f", 7.5, -300, np.nan), code=3, bits=32), [7.5, -300, np.nan]),
        (wav(LEVELS[:12].tobytes(), channels=3), VALUES[:12].reshape(4, 3)),
        (wav(b""), np.zeros(0)),
        (wav(b"", channels=2), np.zeros((0, 2))),
    ],
    ids=["8 bits", "mu-law", "loud float", "three channels", "no frames", "no stereo frames"],
)
def test_values_are_scaled_and_nothing_else(file, data, expected):
    np.testing.assert_array_equal(ap.read_audio(file(data))[0], np.float32(expected), strict=True)


@pytest.mark.parametrize("kind", ["plain", "FLAC of unknown length"])
def test_from_a_pipe(tmp_path, kind):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=[SAME_SOUND[kind]], daemon=True).start()
    np.testing.assert_array_equal(ap.read_audio(path)[0], VALUES)


def test_a_list_gives_a_batch_and_a_list_of_rates(file):
    first, second = file(wav()), file(encoded(LEVELS[:50], 44100), "b.flac")
    clips, rates = ap.read_audio([first, str(second)])
    assert (clips.shape, clips.layout, rates) == ([(9001,), (50,)], None, [8000, 44100])
    np.testing.assert_array_equal(clips.tensors[1], VALUES[:50])
    stereo = file(wav(LEVELS[:8].tobytes(), channels=2), "c.wav")
    assert ap.read_audio([second, stereo])[0].shape == [(50, 1), (4, 2)]
    assert len(ap.read_audio([])[0]) == 0


LOSSY = {"MP3": encoded(format="MP3"), "Vorbis": encoded(format="OGG"), "Opus": encoded(format="OGG", subtype="OPUS")}


@pytest.mark.parametrize("kind", LOSSY)
@pytest.mark.parametrize("tag", [b"", b"TAG".ljust(128, b"\0")], ids=len)
def test_lossy_formats(file, kind, tag):
    x, rate = ap.read_audio(file(LOSSY[kind] + tag))
    assert (len(x), rate) == (len(LEVELS), 8000)
    np.testing.assert_allclose(x, soundfile.read(io.BytesIO(LOSSY[kind]))[0], atol=1e-6)


@pytest.mark.parametrize("parts", [(LEVELS, 0 * LEVELS), (0 * LEVELS, LEVELS)], ids=["loud first", "silent first"])
@pytest.mark.parametrize(
    "tag", [b"", b"ID3\3\0\0\0\0\1\2" + bytes(130), b"ID3\3\0\0\0\x10\0\0" + bytes(1 << 18)], ids=len
)
def test_an_mp3_that_states_no_length_is_read_to_its_end(file, parts, tag):
    data = encoded(np.repeat(parts, 4, axis=0).ravel(), format="MP3")
    without_first_frame = data[data.index(data[:2], data.index(b"LAME")) :]
    assert len(ap.read_audio(file(tag + without_first_frame + b"TAG".ljust(128, b"\0")))[0]) >= 8 * len(LEVELS)


@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "RF64",
        "FLAC",
        "FLAC of unknown length",
        "AIFF",
        "SPHERE",
        "AU",
        "W64",
        "CAF",
        "many chunks",
        "tagged WAV",
        *LOSSY,
    ],
)
def test_a_file_cut_anywhere_is_truncated(file, kind):
    data = (SAME_SOUND | LOSSY)[kind]
    for end in [*range(12, 80 * (kind in ("plain", "FLAC"))), *range(200, len(data) - 20, 997), len(data) - 14]:
        with pytest.raises(ap.ReadError, match=r"clip ä\.wav: truncated"):
            ap.read_audio(file(data[:end]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "format"),
        (b"RIFF\0\0\0\0WEBPVP8 ", "format"),
        (b"ID3\x04\0\0\0\0\0\0\xff\xfb\x90\0", "format"),
        (wav(code=0x1234), "format"),
        (wav(channels=0), "format"),
        (chunk(b"RIFF", b"WAVE" + chunk(b"data", b"1234")), "format"),
        (wav(length=0x7FFEFFFF), "truncated"),
        (flac_stating(2**29), "truncated"),
        (flac_stating(2**35), "AUGPRIM_MAX_AUDIO_VALUES"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(file, data, cause):
    with pytest.raises(ap.ReadError) as caught:
        ap.read_audio([file(wav(), "good.wav"), path := file(data)])
    assert caught.value.path == str(path)
    assert cause in caught.value.cause


@pytest.mark.parametrize("kind", ["plain", "FLAC of unknown length"])
def test_the_limit_can_be_set(file, monkeypatch, kind):
    monkeypatch.setenv("AUGPRIM_MAX_AUDIO_VALUES", "9001")
    path = file(SAME_SOUND[kind])
    assert len(ap.read_audio(path)[0]) == 9001
    monkeypatch.setenv("AUGPRIM_MAX_AUDIO_VALUES", "9000")
    with pytest.raises(ap.ReadError, match="over the limit of 9,000"):
        ap.read_audio(path)


@pytest.mark.parametrize("paths", [3, b"RIFF", ["a.wav", 3]])
def test_only_paths_are_taken(paths):
    with pytest.raises(TypeError, match="paths must"):
        ap.read_audio(paths)


@pytest.mark.skipif(not OUTSIDE.is_dir(), reason="the outside inputs are not beside this checkout")
def test_files_from_other_programs():
    entries = json.loads((OUTSIDE / "expected.json").read_text())
    sounds = {name: entry for name, entry in entries.items() if name.startswith("audio/") and "skip" not in entry}
    assert sounds
    for name, entry in sounds.items():
        if "error" in entry:
            with pytest.raises(ap.ReadError, match=f"{Path(name).name}: .*{entry['error']}"):
                ap.read_audio(OUTSIDE / name)
            continue
        x, rate = ap.read_audio(OUTSIDE / name)
        assert (list(x.shape), rate) == (entry["shape"], entry["sample_rate"]), name
        found = [x.sum(dtype=float) / max(x.size, 1), *x.ravel()[:6]]
        np.testing.assert_allclose(found, [entry["mean"], *entry["corner"]], 0, entry["atol"], err_msg=name)


def test_a_short_flac_of_unknown_length_takes_little_memory(file):
    path = file(flac_stating(0), "a.flac")
    tracemalloc.start()
    try:
        ap.read_audio(path)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_a_flac_of_several_blocks_with_a_tag_at_its_end(file, monkeypatch):
    monkeypatch.setattr(audio, "_BLOCK_VALUES", 4000)
    np.testing.assert_array_equal(ap.read_audio(file(encoded() + b"TAG".ljust(128, b"\0")))[0], VALUES)


@pytest.mark.parametrize("tags", [chunk(b"LIST", b"INFOdata"), chunk(b"LIST", b"odd") + chunk(b"id3 ", b"x")[:-1]])
def test_the_tags_after_an_empty_sound_are_not_its_samples(file, tags):
    assert ap.read_audio(file(wav(b"", after=tags)))[0].shape == (0,)


@pytest.mark.parametrize("body", [bytes(64), b"LIST\2\0\0\0" + bytes(56)], ids=["silence", "like a chunk at first"])
def test_samples_after_a_length_of_zero_are_not_taken_for_tags(file, body):
    assert ap.read_audio(file(wav(body, length=0)))[0].shape == (32,)


def test_nothing_stays_open(file):
    before = len(os.listdir("/dev/fd"))
    for data in (wav(), wav(length=0), wav()[:-9], wav(code=0x1234), b"text" * 9):
        with contextlib.suppress(ap.ReadError):
            ap.read_audio(file(data))
    assert len(os.listdir("/dev/fd")) == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_another_thread_opens_a_sound_can_read(file, monkeypatch):
    path, opening, is_opening = file(wav()), soundfile.SoundFile.__init__, threading.Event()

    def slow_at_first(*arguments):
        if not is_opening.is_set():
            with soundfile.SoundFile._sf_error_lock:
                is_opening.set()
                time.sleep(0.2)
        opening(*arguments)

    monkeypatch.setattr(soundfile.SoundFile, "__init__", slow_at_first)
    (reader := threading.Thread(target=ap.read_audio, args=[path])).start()
    is_opening.wait()
    (child := multiprocessing.get_context("fork").Process(target=ap.read_audio, args=[path])).start()
    reader.join()
    child.join(30)
    status = child.exitcode
    child.kill()
    assert status == 0
