"""Compiled kernels on disk. A cache that is missing, damaged or read-only only costs time."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path | None:
    """Return the folder, or None for a user without a home: the working folder or /tmp may be open to others."""
    if chosen := os.environ.get("AUGPRIM_CACHE"):
        return Path(os.path.expanduser(chosen))
    homes = Path(os.environ.get("XDG_CACHE_HOME", "")), Path(os.path.expanduser("~/.cache"))
    return next((home / "augprim" for home in homes if home.is_absolute()), None)


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """Return what `build` gives, from the disk if it is there. `key` must hold all that the result depends on."""
    if (root := folder()) is None:
        return build()
    name = hashlib.sha256(key.encode()).hexdigest()
    path = root / name[:2] / name[2:]
    with contextlib.suppress(OSError):
        stored = _read(path)
        if stored[:_DIGEST_BYTES] == _checksum(name, stored[_DIGEST_BYTES:]):
            return stored[_DIGEST_BYTES:]
    code = build()
    with contextlib.suppress(OSError):
        _write(path, _checksum(name, code) + code)
    return code


@functools.cache
def generator_digest(package: str) -> str:
    """Hash a back end's sources. In a key this stands for the generated code, so that a hit need not generate it."""
    root = Path(__file__).parent.parent
    digest = hashlib.sha256()
    sources = (path for folder in ("batches", "compiler", package) for path in (root / folder).rglob("*"))
    for path in sorted(path for path in sources if path.suffix in (".py", ".cuh")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _read(path: Path) -> bytes:
    """Read an entry, unless another user could have written it and its checksum. A pipe in its place must not block."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        found = os.fstat(file.fileno())
        is_ours = found.st_uid in (os.geteuid(), 0) and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        return file.read() if is_ours and stat.S_ISREG(found.st_mode) else b""


def _write(path: Path, content: bytes) -> None:
    # Its files are run as code, so the folder is the user's alone.
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise
