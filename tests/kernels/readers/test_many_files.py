"""Lists of paths, which are read together and decoded by threads that outlive the call."""

import contextlib
import functools
import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

import augprim as ap
from augprim import threads
from augprim.readers import files, libjpeg
from augprim.readers.nvimgcodec import api
from augprim.readers.threads import for_each
from picture_files import by_pillow, encode, noise

FILES = [encode(noise((9 + index % 7, 11 + index // 7, 3)), "JPEG") for index in range(70)]


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "_chosen", 3)
    made = [tmp_path / f"straße {index}.jpg" for index in range(len(FILES))]
    for path, data in zip(made, FILES, strict=True):
        path.write_bytes(data)
    return made


def assert_reads(imread, sources):
    for sample, data in zip(imread(sources), FILES, strict=True):
        assert_array_equal(sample, by_pillow(data))


def test_paths_among_bytes(imread, paths):
    paths[3], paths[66] = FILES[3], str(paths[66])
    assert_reads(imread, paths)


def test_large_files_among_them(paths, monkeypatch):
    monkeypatch.setattr(files, "_LARGE", len(FILES[35]))
    monkeypatch.setattr(files, "_spare", [])
    assert_reads(ap.imread, paths)


def test_a_pipe_among_them(paths):
    paths[5].unlink()
    os.mkfifo(paths[5])
    writer = threading.Thread(target=paths[5].write_bytes, args=(FILES[5],), daemon=True)
    writer.start()
    assert_reads(ap.imread, paths)
    writer.join()


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda path: None, FileNotFoundError),
        (lambda path: path.mkdir(), IsADirectoryError),
        (lambda path: path.touch(), ap.ReadError),
        (lambda path: path.write_bytes(FILES[0][:-9]), ap.ReadError),
    ],
)
def test_the_first_bad_one_is_named_and_nothing_stays_open(paths, spoil, error):
    for path in (paths[20], paths[21], paths[68]):
        path.unlink()
        spoil(path)
    before = len(os.listdir("/dev/fd"))
    with pytest.raises(error, match="straße 20"):
        ap.imread(paths)
    assert len(os.listdir("/dev/fd")) == before


@pytest.mark.parametrize("count", [1, 3])
def test_only_jpegs_with_a_complaint_are_decoded_again_and_the_first_bad_one_is_named(monkeypatch, count):
    monkeypatch.setattr(threads, "_chosen", count)
    again, decode = [], libjpeg.decode
    monkeypatch.setattr(libjpeg, "decode", lambda job: again.append(job.length) or decode(job))
    sources = FILES.copy()
    sources[9] = FILES[9].replace(b"JFIF\0\1", b"JFIF\0\3")
    assert_reads(ap.imread, sources)
    assert again == [len(FILES[9])]
    for index in (2, 69):  # the larger is decoded first
        sources[index] = FILES[index][:-30] + b"\xff\xd9"
    with pytest.raises(ap.ReadError, match="sample 2: truncated"):
        ap.imread(sources)


def test_a_null_does_not_shorten_a_path(paths):
    with pytest.raises(ValueError, match="null"):
        ap.imread([*paths, f"{paths[0]}\0.txt"])


def test_a_call_inside_roi_leaves_the_files_of_the_outer_one_alone(paths):
    def whole(sizes):
        ap.imread(paths[::-1])
        return [(0, 0, width, height) for height, width in sizes]

    assert_reads(lambda sources: ap.imread(sources, roi=whole), paths)


def test_from_several_threads(imread, paths):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: assert_reads(imread, paths), range(8)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("decoder", ["turbojpeg", "nvimgcodec"])
def test_after_a_fork(paths, decoder):
    if decoder == "nvimgcodec" and api.folder() is None:
        pytest.skip("nvImageCodec is not installed")
    imread = functools.partial(ap.imread, decoder=decoder)
    assert_reads(imread, paths)
    child = multiprocessing.get_context("fork").Process(target=assert_reads, args=(imread, paths), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def output_of(script, paths):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", f"import resource, sys, threading, augprim as ap\n{script}", *paths]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    return done.stdout + done.stderr


@pytest.mark.parametrize("before", ["", "ap.imread(sys.argv[1:])"], ids=["the first call", "a later call"])
def test_a_thread_can_read_after_the_main_one_has_ended(paths, before):
    late = "lambda: threading.main_thread().join() or print(len(ap.imread(sys.argv[1:])))"
    assert output_of(f"ap.set_num_threads(2)\n{before}\nthreading.Thread(target={late}).start()", paths) == "70\n"


def test_a_low_limit_of_open_files_is_kept_to(paths):
    script = "resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))\nprint(len(ap.imread(sys.argv[1:])))"
    assert output_of(script, paths) == "70\n"


def test_work_that_fails_is_freed_without_the_collector():
    class Work:
        def __call__(self, index):
            raise KeyError(index)

    watched = weakref.ref(work := Work())
    gc.disable()
    try:
        with contextlib.suppress(KeyError):
            for_each(work, [0])
        del work
        assert watched() is None
    finally:
        gc.enable()
