"""Finds users' own cases, and gives the domain in which they stand beside ours.

A *source* is a file or a module that declares some. The main process finds the sources, and workers load the same.
"""

from __future__ import annotations

import dataclasses
import importlib.machinery
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FunctionType, ModuleType

from augsuite import domains
from augsuite.decorators import DECLARATIONS, Declaration
from augsuite.domains import Domain
from augsuite.errors import UsageError
from augsuite.plan.jobs import SUITES, Settings
from augsuite.plan.options import Options

_ENTRY_POINTS = "augsuite.cases"
_DECLARES = re.compile(rb"\.case\b|@case\b|\bcase\(")

_declared: dict[str, list[Declaration]] = {}  # by source
_domains: dict[tuple[str, tuple[str, ...]], Domain] = {}


def forget() -> None:
    """Each command starts with this, since the sources may have been edited after the last one in this process."""
    if _declared:
        from augsuite.implementations import modules

        modules.forget_imports()
        _declared.clear()
        _domains.clear()


def find(options: Options, everything: bool = False) -> Options:
    """Return the options with all their sources in `cases`."""
    sources = [_absolute(name) for name in options.cases]
    for source in sources:
        if not _declarations(source):
            raise UsageError(f"--cases {source} declares no case: put @augsuite.case(...) before each reference")
    if options.impl == "augprim":
        takes_installed = everything or _asks_for_others(options)
    else:
        from augsuite import implementations  # only now: it loads augprim's batches

        if implementations.is_python(options.impl) and (_may_declare(options.impl) or _asks_for_others(options)):
            sources.append(_absolute(options.impl))
        takes_installed = not implementations.is_peer(options.impl)
    if takes_installed:
        sources += sorted(point.module for point in importlib.metadata.entry_points(group=_ENTRY_POINTS))
    return dataclasses.replace(options, cases=tuple(filter(_declarations, dict.fromkeys(sources))))


def domain_of(asked: Options | Settings) -> Domain:
    """Return the suite's domain with the cases of the sources."""
    return domain_with(asked.suite, asked.cases)


def domain_with(suite: str, sources: Sequence[str]) -> Domain:
    domain, key = domains.load(suite), (suite, tuple(sources))
    if not sources:
        return domain
    if key not in _domains:
        from augsuite.cases.declared import to_case

        # A file that is both a source and a neighbour of another one has run twice.
        found = {(own.file, own.line, own.name): own for source in sources for own in _declarations(source)}
        own = [to_case(each, domain) for each in found.values() if each.suite == suite]
        _domains[key] = domain.with_cases(own)
    return _domains[key]


def _absolute(name: str) -> str:
    return str(Path(name).absolute()) if name.endswith(".py") else name


def _asks_for_others(options: Options) -> bool:
    words = {word.lower() for word in options.case_list}
    for suite in dict.fromkeys([options.suite, *SUITES]):
        if words and suite in SUITES:
            known = domain_with(suite, [_absolute(name) for name in options.cases]).cases
            words -= {word for case in known for word in case.words}
    return bool(words)


def _may_declare(impl: str) -> bool:
    """Kernels belong in workers, where a crash costs little. So this process runs no file that it need not."""
    try:
        file = impl if impl.endswith(".py") else _file_of(impl)
        return bool(file and _DECLARES.search(Path(file).read_bytes()))
    except OSError:
        return False  # the worker names the cause


def _file_of(impl: str) -> str | None:
    """Find a module without running its packages."""
    from augsuite.implementations import modules

    top, *inner = modules.module_of(impl).split(".")
    finder = importlib.machinery.PathFinder
    spec = finder.find_spec(top, [*sys.path, ""])
    if spec is None and top and top not in sys.modules:
        spec = importlib.util.find_spec(top)  # an editable install may have a finder of its own
    for name in inner:
        spec = spec and finder.find_spec(name, list(spec.submodule_search_locations or ()))
    return spec.origin if spec else None


def _declarations(source: str) -> list[Declaration]:
    if source not in _declared:
        from augsuite.implementations import modules

        _declared[source] = list(_in_and_around(modules.import_for_cases(source)))
    return _declared[source]


def _in_and_around(module: object) -> Iterator[Declaration]:
    """Yield those of the module's own package or folder, and of the packages that it has imported anything of."""
    names = [getattr(module, "__name__", "")]
    for value in list(getattr(module, "__dict__", {}).values()):
        if isinstance(value, ModuleType | FunctionType):
            names.append(value.__name__ if isinstance(value, ModuleType) else value.__module__ or "")
    packages = {name.partition(".")[0] for name in names}
    for name, each in sorted(sys.modules.items(), key=lambda pair: pair[0]):
        if name.partition(".")[0] in packages and isinstance(each, ModuleType):
            yield from vars(each).get(DECLARATIONS, ())
