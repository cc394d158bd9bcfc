"""What RPP's headers declare, and whether the arguments of a call agree with that."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

_INTEGER_ARRAYS = (
    *("Rpp32s*", "Rpp32u*", "RpptChannelOffsets*", "RpptImagePatchPtr"),
    *("RpptROI3DPtr", "RpptROIPtr", "RpptRoiLtrb*"),
)
_ARRAYS = {
    "float32": ("Rpp32f*", "RpptResamplingWindow&"),
    "int32": _INTEGER_ARRAYS,
    "uint32": _INTEGER_ARRAYS,
    "uint8": ("Rpp8u*", "RpptRGB*"),
}
# By the name of the Python type. Those of `definitions` have the name of their C type.
_VALUES = {
    "NoneType": ("Rpp32f*",),
    "LP_Descriptor": ("RpptDescPtr",),
    "LP_GenericDescriptor": ("RpptGenericDescPtr",),
    "c_bool": ("bool",),
    "c_float": ("Rpp32f",),
    "c_uint": ("Rpp32u",),
    "c_void_p": ("rppHandle_t",),
    "int": ("Rpp32s", "Rpp32u", "Rpp8u"),
}


def declarations(folder: Path) -> dict[str, list[str]]:
    """Return the types of each function's parameters. A folder without headers, or no folder, declares nothing."""
    text = "\n".join(path.read_text("utf-8", "replace") for path in sorted(folder.glob("rppt_*.h")))
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    return {
        function: [re.sub(r"\bconst\b|\w+\s*(=.*)?$|\s", "", parameter) for parameter in parameters.split(",")]
        for function, parameters in re.findall(r"\bRppStatus\s+(rppt_\w+)\s*\(([^)]*)\)\s*;", code)
    }


def disagreement(types: Sequence[str], arguments: Sequence[object]) -> str:
    if len(types) != len(arguments):
        return f"it takes {len(types)} arguments, not {len(arguments)}"
    for place, (declared, argument) in enumerate(zip(types, arguments, strict=True), start=1):
        if declared not in _types_of(argument):
            return f"its argument {place} is {declared}"
    return ""


def _types_of(argument: object) -> Sequence[str]:
    if isinstance(argument, np.ndarray):
        return "RppPtr_t", *_ARRAYS.get(argument.dtype.name, ())
    name = type(argument).__name__
    return _VALUES.get(name, (name,))
