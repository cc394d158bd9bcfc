"""Helpers that write CUDA C text: constants, headers, loops and entry points."""

from __future__ import annotations

import functools
from pathlib import Path

from augprim.batches.formats import Format, depth_name


def unit(*sections: list[str]) -> str:
    """Join lists of lines into a translation unit."""
    return "\n\n".join("\n".join(section) for section in sections) + "\n"


def constants(**values: int) -> list[str]:
    return [
        f"constexpr {'bool' if isinstance(value, bool) else 'int'} {name} = {str(value).lower()};"
        for name, value in values.items()
    ]


def headers(*names: str) -> list[str]:
    """Read the .cuh files of these names, from whichever folder of the back end holds them."""
    return list(map(_header, names))


def entry_point(name: str, bounds: str, body: list[str], arguments: str = "Arguments") -> list[str]:
    """Write a `__global__` function. `bounds` is the text in `__launch_bounds__()`, or empty for none."""
    attribute = f" __launch_bounds__({bounds})" if bounds else ""
    return braced(f'extern "C" __global__ void{attribute} {name}(const {arguments} arguments) {{', body, "}")


def lambda_(name: str, parameters: str, body: list[str]) -> list[str]:
    return braced(f"const auto {name} = [&]({parameters}) {{", body, "};")


def unrolled(index: str, count: int | str, body: list[str]) -> list[str]:
    return ["#pragma unroll", *braced(f"for (int {index} = 0; {index} < {count}; ++{index}) {{", body, "}")]


def braced(opening: str, body: list[str], closing: str) -> list[str]:
    return [opening, *(f"    {line}" for line in body), closing]


def format_type(format_: Format) -> str:
    return f"Format<{depth_name(format_.dtype)}, {format_.interleave}, {format_.planes}>"


@functools.cache
def _header(name: str) -> str:
    (path,) = Path(__file__).parents[1].rglob(f"{name}.cuh")
    return path.read_text(encoding="utf-8")
