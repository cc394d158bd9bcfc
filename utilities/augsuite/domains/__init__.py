"""All that differs between the runners. The engine sees a suite only through its `Domain`."""

from __future__ import annotations

import importlib

from augsuite.cases import Case
from augsuite.domains.contract import Domain, Inputs
from augsuite.domains.layouts_and_depths import dtype_of
from augsuite.domains.scanning import scan
from augsuite.errors import UsageError

__all__ = ["Domain", "Inputs", "dtype_of", "find_case", "load", "scan"]


def load(suite: str) -> Domain:
    domain: Domain = importlib.import_module(f"{__name__}.{suite}").DOMAIN
    return domain


def find_case(domain: Domain, number: int) -> Case:
    for case in domain.cases:
        if case.number == number:
            return case
    raise UsageError(f"there is no {domain.name} case {number}: it may be one of your own that has been renamed")
