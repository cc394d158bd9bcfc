"""Pieces of CUDA C that every schedule's source is put together from."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path

from augprim.batches.formats import Format, depth_name

KERNEL = 'extern "C" __global__ void'


def unit(sections: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(section) for section in sections) + "\n"


def unrolled(index: str, count: int | str, body: list[str]) -> list[str]:
    return ["#pragma unroll", *braced(f"for (int {index} = 0; {index} < {count}; ++{index}) {{", body, "}")]


def format_type(format_: Format) -> str:
    return f"Format<{depth_name(format_.dtype)}, {format_.interleave}, {format_.planes}>"


def braced(opening: str, body: list[str], closing: str) -> list[str]:
    return [opening, *(f"    {line}" for line in body), closing]


@functools.cache
def header(name: str) -> str:
    """Read the .cuh file of this name, from whichever folder of the back end holds it."""
    (path,) = Path(__file__).parents[1].rglob(f"{name}.cuh")
    return path.read_text(encoding="utf-8").rstrip()
