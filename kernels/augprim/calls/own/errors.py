"""What can go wrong while a user's function is traced, and how the error comes to name that function and line."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from augprim.calls import operands
from augprim.calls.op import GENERATED

_LIBRARIES = (GENERATED, f"{Path(__file__).parents[2]}/", f"{Path(np.__file__).parent}/")


class Mistake(TypeError):
    """Something that the expression language cannot do. The text says what to write instead."""


class Unsupported(ValueError, NotImplementedError):
    """A picture or an option that the op cannot take. To a test suite that says that the call is declined."""


class NeedsConstants(Exception):
    """Python itself needs the values of these integer parameters, so they must be compiled in."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names

    def reasons(self, function: Callable[..., Any]) -> dict[str, str]:
        place, source = _place(self, function)
        reason = f"since {place} counts or decides with it in Python. For any number, use expr.where{source}"
        return dict.fromkeys(self.names, reason)


def _place(error: Exception, function: Callable[..., Any]) -> tuple[str, str]:
    """Name the user's last line that the error came through, or else the function's first. Also return that line."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_LIBRARIES)]
    code = function.__code__
    last = frames[-1] if frames else traceback.FrameSummary(code.co_filename, code.co_firstlineno, "")
    source = f"\n    {last.line}" if frames and last.line else ""
    return f"{function.__name__} ({last.filename}, line {last.lineno})", source


def located(error: Exception, function: Callable[..., Any], is_grey: bool = False) -> Exception:
    """Return the error to raise for one that came out of `function`, or that is about its definition or result."""
    place, source = _place(error, function)
    kind, text = type(error), str(error)
    if kind is ValueError and is_grey and text.startswith("not enough values to unpack") and text.endswith("got 1)"):
        kind, text = Unsupported, "it takes several channels from a picture that has one"
    elif any(frame.f_code is operands.input_batch.__code__ for frame, _ in traceback.walk_tb(error.__traceback__)):
        kind, text = Mistake, "an op cannot call an op. Chain them in augprim.fuse, or share a plain function"
    if kind not in (Mistake, Unsupported):
        error.add_note(f"This came up while the op {place} was traced.")
        return error
    return (TypeError if kind is Mistake else kind)(f"{place}: {text}{source}").with_traceback(error.__traceback__)
