"""The image cases, under RPP's numbers and names. Each family of ops has a table, which needs no mention elsewhere."""

import importlib
import pkgutil

from augsuite.cases import Case

_MODULES = [importlib.import_module(module.name) for module in pkgutil.iter_modules(__path__, f"{__name__}.")]
_UNSORTED: list[Case] = [case for module in _MODULES for case in getattr(module, "CASES", ())]
CASES = tuple(sorted(_UNSORTED, key=lambda case: case.number))
