import os
import pwd
import resource
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

import augprim as ap
from augprim import debug
from augprim.batches import devices
from augprim.compiler import cache
from augprim.cuda.launch import nvrtc_compile


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("AUGPRIM_CACHE", str(tmp_path / "cache"))
    return []


def fetch(builds, key="key"):
    return cache.cached(key, lambda: builds.append(key) or f"code of {key}".encode())


def files():
    return sorted(cache.folder().glob("*/*"))


def flip_a_bit(entry):
    data = bytearray(entry.read_bytes())
    data[-len(data) // 4] ^= 4
    entry.write_bytes(data)


DAMAGE = {
    "emptied": lambda entry: entry.write_bytes(b""),
    "cut": lambda entry: entry.write_bytes(entry.read_bytes()[:-1]),
    "flipped": flip_a_bit,
    "pipe": lambda entry: entry.unlink() or os.mkfifo(entry),
    "endless": lambda entry: entry.unlink() or entry.symlink_to("/dev/zero"),
    "open to all": lambda entry: entry.chmod(0o666),
    "folder": lambda entry: entry.unlink() or entry.mkdir(),
}


def test_each_key_is_built_once(builds):
    assert [fetch(builds, key) for key in "aba"] == [b"code of a", b"code of b", b"code of a"]
    assert builds == ["a", "b"]
    assert cache.folder().stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again(builds, damage):
    fetch(builds)
    (entry,) = files()
    DAMAGE[damage](entry)
    assert [fetch(builds), fetch(builds)] == [b"code of key"] * 2
    assert len(builds) == (3 if damage == "folder" else 2)  # which is not ours to delete
    assert files() == [entry]


def test_code_of_another_user_is_not_run(builds, monkeypatch):
    fetch(builds)
    if os.geteuid():
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    else:
        os.chown(*files(), 4321, -1)
    fetch(builds)
    assert len(builds) == 2


def test_a_folder_that_cannot_be_made_only_costs_time(builds):
    cache.folder().write_text("a file is in the way")
    assert [fetch(builds), fetch(builds)] == [b"code of key"] * 2
    assert cache.folder().read_text() == "a file is in the way"


def test_a_read_only_cache_is_read(builds, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError  # modes do not bind root

    fetch(builds, "a")
    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.setattr(cache.tempfile, "mkstemp", refuse)
    assert [fetch(builds, key) for key in "abb"] == [b"code of a", b"code of b", b"code of b"]
    assert builds == ["a", "b", "b"]


def test_a_full_disk_leaves_no_part_of_an_entry(builds):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, before[1]))
    try:
        code = fetch(builds)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert code == b"code of key" and not files()


def test_the_folder_is_the_users_own_or_there_is_none(builds, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AUGPRIM_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for given, wanted in [(tmp_path / "xdg", "xdg"), ("relative", "home/.cache"), ("", "home/.cache")]:
        monkeypatch.setenv("XDG_CACHE_HOME", str(given))
        assert cache.folder() == tmp_path / wanted / "augprim"
    monkeypatch.delenv("HOME")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert cache.folder() is None
    assert fetch(builds) == b"code of key" and not list(tmp_path.iterdir())


def test_processes_fill_and_mend_the_hosts_cache_at_once(builds):
    script = "import numpy, augprim; print(augprim.image.brightness(numpy.ones((1, 9, 70), 'u1'), alpha=3).sum())"
    environment = os.environ | {"PYTHONPATH": str(Path(ap.__file__).parents[1])}

    def run_two():
        both = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) for _ in "ab"]
        assert [process.communicate()[0] for process in both] == [b"1890\n"] * 2
        return {entry: entry.read_bytes() for entry in files()}

    filled = run_two()
    assert filled
    for entry in filled:
        flip_a_bit(entry)
    assert run_two() == filled


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_code_never_reaches_the_gpus_driver(builds, monkeypatch, damage):
    loaded, named = [], types.SimpleNamespace
    cuda = named(
        Device=lambda index: named(compute_capability="90"),
        Module=lambda: named(load=loaded.append),
        nvrtc=named(getVersion=lambda: (12, 9), getSupportedArchs=lambda: (90,)),
    )
    monkeypatch.setattr(devices, "cupy", lambda: named(cuda=cuda))
    monkeypatch.setattr(
        nvrtc_compile, "_compiled", lambda source, options: builds.append(source) or b"a cubin of some length"
    )
    with debug.recorded() as kernels:
        ap.image.copy(ap.batch([[[[1]]]], "PLN1", "U8"))
    for _ in range(2):
        nvrtc_compile._module.__wrapped__(*kernels, 0)
    DAMAGE[damage](*files())
    nvrtc_compile._module.__wrapped__(*kernels, 0)
    assert loaded == [b"a cubin of some length"] * 3 and len(builds) == 2


@pytest.mark.parametrize(
    ("package", "changed"),
    [
        ("host", "host/maps/*.py"),
        ("host", "compiler/expr/*.py"),
        ("cuda", "cuda/kinds/*.cuh"),
        ("cuda", "batches/f*.py"),
    ],
)
def test_a_change_in_any_folder_of_a_back_end_changes_the_key(tmp_path, monkeypatch, package, changed):
    shutil.copytree(Path(ap.__file__).parent, tmp_path / "augprim", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "augprim" / "compiler" / "cache.py"))
    before = cache.generator_digest.__wrapped__(package)
    with max((tmp_path / "augprim").glob(changed)).open("a") as file:
        file.write("\n")
    assert cache.generator_digest.__wrapped__(package) != before
