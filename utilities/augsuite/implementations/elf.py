"""Reads what a shared library exports, without loading it, which may start its OpenMP runtime."""

from __future__ import annotations

import contextlib
import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_MAGIC = b"\x7fELF\x02\x01"  # with 64 bits, little-endian
_HEADER, _SECTION, _SYMBOL = struct.Struct("<16xH22xQ12xH"), struct.Struct("<4xI16xQQI20x"), struct.Struct("<IBxH16x")
_SHARED_OBJECT, _DYNAMIC_SYMBOLS = 3, 11
_CODE = (0, 2, 10)  # of no type, as assemblers leave it; a function; one that is chosen by the CPU
_UNIQUE = 10


class Exports(NamedTuple):
    functions: set[str]
    unique: set[str]  # C++ statics that exist once in a process, whichever libraries have them


def exports(path: Path) -> Exports:
    """Raises ValueError, with the end of a sentence about the file, if it is no whole shared library."""
    found = Exports(set(), set())
    with _mapped(path) as data:
        try:
            kind, start, count = _HEADER.unpack_from(data) if data[: len(_MAGIC)] == _MAGIC else (0, 0, 0)
            if kind != _SHARED_OBJECT:
                raise ValueError("is not a 64-bit shared library: build one with -shared -fPIC")
            sections = [_SECTION.unpack_from(data, start + index * _SECTION.size) for index in range(count)]
            for _, offset, size, link in (each for each in sections if each[0] == _DYNAMIC_SYMBOLS):
                names = sections[link][1]
                for name, info, section in _SYMBOL.iter_unpack(data[offset : offset + size]):
                    if section and (info >> 4 == _UNIQUE or info & 15 in _CODE):
                        text = data[names + name : data.find(b"\0", names + name)].decode(errors="replace")
                        (found.unique if info >> 4 == _UNIQUE else found.functions).add(text)
        except (struct.error, IndexError):  # loading it would end the process
            raise ValueError("is cut short or damaged: build or copy it again") from None
    return found


def defines(path: Path, function: str) -> bool:
    """Say whether the file has the function itself. One that it takes from another library does not count."""
    try:
        return path.is_file() and function in exports(path).functions
    except (OSError, ValueError):  # whoever loads it will say what is wrong with it
        return False


def texts(path: Path, start: str) -> Iterator[str]:
    """Yield the rest of each C string in the file that holds `start`."""
    with _mapped(path) as data:
        at = 0
        while (at := data.find(start.encode(), at)) >= 0:
            at += len(start)
            yield data[at : data.find(b"\0", at)].decode(errors="replace")


def plain_name(symbol: str) -> str:
    """Return the name in a C++ function's symbol, if that is in no namespace, or else ""."""
    mangled = re.match(r"_Z(\d+)(.*)", symbol)
    return mangled[2][: int(mangled[1])] if mangled else ""


@contextlib.contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap | bytes]:
    if not path.stat().st_size:
        yield b""
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data
