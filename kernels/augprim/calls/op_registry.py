"""Finds the ops of a domain's package, so that writing one is all that it takes to publish it."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from augprim.calls import help_text
from augprim.calls.op import Op


def op_of(function: Any) -> Op | None:
    """Return the `Op` behind a public function, or None for anything else."""
    op = getattr(function, "_op", None)
    return op if isinstance(op, Op) else None


def publish(package: dict[str, Any]) -> list[str]:
    """Put the ops of a package's modules among its globals, each with its whole help, and give their names."""
    ops: dict[str, Callable[..., Any]] = {}
    for found in pkgutil.iter_modules(package["__path__"]):
        for function in vars(importlib.import_module(f"{package['__name__']}.{found.name}")).values():
            if (op := op_of(function)) is None:
                continue
            if ops.setdefault(op.name, function) is not function:
                raise ImportError(f"{package['__name__']} has two ops named {op.name}")
            function.__doc__ = help_text.of(op)
            function.__module__ = package["__name__"]  # so that a pickle holds the public name
    package.update(ops)
    return sorted(ops)
