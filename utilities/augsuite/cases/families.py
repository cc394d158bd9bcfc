"""Joins the tables of a domain's families, so that a new file of cases needs no mention elsewhere."""

from __future__ import annotations

import importlib
import pkgutil

from augsuite.cases.row import Case


def joined(package: str) -> tuple[Case, ...]:
    """The `CASES` of all modules of a package, by number."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    cases = (case for module in found for case in getattr(importlib.import_module(module.name), "CASES", ()))
    return tuple(sorted(cases, key=lambda case: case.number))
