import pytest

from augprim.compiler import cache


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("AUGPRIM_CACHE", str(tmp_path / "cache"))
    return []


def fetch(builds, key="key"):
    return cache.cached(key, lambda: builds.append(key) or f"code of {key}".encode())


def test_each_key_is_built_once(builds):
    assert [fetch(builds, key) for key in "aba"] == [b"code of a", b"code of b", b"code of a"]
    assert builds == ["a", "b"]
    assert cache.folder().stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"!"])
def test_a_damaged_entry_is_built_again(builds, damage):
    fetch(builds)
    (entry,) = cache.folder().glob("*/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [fetch(builds), fetch(builds)] == [b"code of key"] * 2
    assert len(builds) == 2


def test_a_folder_that_cannot_be_written_only_costs_time(builds):
    cache.folder().write_text("a file is in the way")
    assert [fetch(builds), fetch(builds)] == [b"code of key"] * 2
    assert cache.folder().read_text() == "a file is in the way"
