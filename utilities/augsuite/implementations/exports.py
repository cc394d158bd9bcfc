"""What a shared library defines, read from its file: to load it would start its OpenMP runtime."""

from __future__ import annotations

import mmap
import struct
from pathlib import Path

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_DYNAMIC_SYMBOLS = 11
_SECTION = struct.Struct("<4xI16xQQI20x")  # its type, offset and size, and the section that has its names
_SYMBOL = struct.Struct("<I2xH16x")  # where its name starts, and the section that defines it, or 0


def exports(path: Path, symbol: str) -> bool:
    """Say whether the file defines the symbol itself. One that it takes from another library does not count."""
    wanted = symbol.encode() + b"\0"
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:6] != _ELF_64_LITTLE_ENDIAN:
                return False
            start, count = struct.unpack_from("<Q12xH", data, 40)
            sections = list(_SECTION.iter_unpack(data[start : start + count * _SECTION.size]))
            for kind, offset, size, link in sections:
                if kind == _DYNAMIC_SYMBOLS:
                    names = sections[link][1]
                    defined = (names + at for at, home in _SYMBOL.iter_unpack(data[offset : offset + size]) if home)
                    return any(data[at : at + len(wanted)] == wanted for at in defined)
    except (OSError, ValueError, IndexError, struct.error):  # whoever loads it will say what is wrong with it
        pass
    return False
