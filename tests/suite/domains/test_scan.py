"""Which files of a folder a run takes, and in what order."""

import json
import os
from pathlib import Path

import pytest

import locations
from augsuite import domains
from augsuite.domains import scanning
from augsuite.errors import UsageError

OUTSIDE = locations.SHARED / "inputs"


def scanned(folder, suite="image"):
    return [path.relative_to(folder).as_posix() for path in domains.scan(domains.load(suite), folder)]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("suite", "taken"),
    [
        ("image", ["a.JPG", "b.Jpeg", "c.pNg", "d.BMP", "e.webp", "f.TIF", "g.tiff", "h.RGB", "i.jfif", "j.jpe"]),
        ("image", ["a.gif", "b.ppm", "c.jp2", "d.avif"]),
        ("voxel", ["a.NII", "b.Nii.Gz", "c.HDR", "d.hdr.gz", "e.mgz", "f.mgh"]),
        ("audio", ["a.WAV", "b.Flac", "c.wave", "d.mp3", "e.ogg", "f.aif", "g.aiff", "h.sph"]),
    ],
)
def test_extensions_in_any_case_and_nothing_hidden(tmp_path, suite, taken):
    touch(
        tmp_path,
        *taken,
        f"._{taken[0]}",
        f".git/{taken[0]}",
        f"{taken[0]}.txt",
        "c.IMG",
        "x.gz",
        "jpg",
        "x.eps",
        "x.h5",
    )
    assert scanned(tmp_path, suite) == taken


def test_own_files_come_before_those_of_each_folder(tmp_path):
    names = ["z.jpg", "a/z.jpg", "a/b/a.jpg", "album.jpg/a.jpg", "b/a.jpg"]
    touch(tmp_path, *names)
    assert scanned(tmp_path) == names


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "elsewhere/a.jpg", "in/b.jpg")
    links = {"class": "../elsewhere", "self": ".", "class/back": "../in", "c.jpg": "b.jpg"}
    for name, target in (links | {"dangling.jpg": "gone", "loop.jpg": "loop.jpg", "loop": "loop"}).items():
        (tmp_path / "in" / name).symlink_to(target)
    assert scanned(tmp_path / "in") == ["b.jpg", "c.jpg", "dangling.jpg", "loop.jpg", "class/a.jpg"]


def test_a_pipe_is_left_out(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "link.jpg").symlink_to("pipe.jpg")
    with pytest.raises(UsageError, match="has no images"):
        scanned(tmp_path)


def test_the_voxels_of_a_pair_are_not_said_to_be_passed_over(tmp_path):
    touch(tmp_path, "a.hdr", "a.IMG", "b.hdr.gz", "b.img.gz", "alone.img")
    domains.scan(domains.load("voxel"), tmp_path, passed_over := {})
    assert list(passed_over) == [tmp_path / "alone.img"]


def test_the_files_passed_over_are_counted_by_extension(tmp_path, monkeypatch):
    touch(tmp_path, "a.jpg", "a.txt", "b.TXT", "c.json", "README")
    monkeypatch.chdir(tmp_path)
    domains.scan(domains.load("image"), Path(), passed_over := {})
    said = "1 without an extension (README); 2 ending in .txt (a.txt, b.TXT); 1 ending in .json (c.json)"
    assert scanning.describe(passed_over) == said


def test_a_name_that_is_not_utf_8(tmp_path):
    try:
        touch(tmp_path, name := os.fsdecode(b"caf\xe9.jpg"))
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert scanned(tmp_path) == [name]


@pytest.mark.skipif(not OUTSIDE.is_dir(), reason="../shared/inputs is absent")
@pytest.mark.parametrize(("suite", "folder"), [("image", "images"), ("voxel", "voxel"), ("audio", "audio")])
def test_folders_as_users_have_them(suite, folder):
    entries = json.loads((OUTSIDE / "expected.json").read_text(encoding="utf-8"))
    listed = {name: entry for name, entry in entries.items() if name.startswith(f"{folder}/")}
    skipped = {name for name, entry in listed.items() if "skip" in entry}
    assert skipped and all((OUTSIDE / name).exists() for name in skipped)
    assert {f"{folder}/{name}" for name in scanned(OUTSIDE / folder, suite)} == listed.keys() - skipped
