"""The argument `paths` of the readers that take no bytes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TypeAlias

File: TypeAlias = str | os.PathLike[str]


def listed(paths: Iterable[File]) -> list[str]:
    if isinstance(paths, bytes) or not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path or a sequence of paths, not {type(paths).__name__}")
    files = list(paths)
    for index, path in enumerate(files):
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"paths must hold paths: entry {index} is {type(path).__name__}")
    return [os.fsdecode(path) for path in files]
