"""Import a user's file so that it gets its own neighbours, even where another checkout has some of the same names.

The neighbours become submodules of a package made for that file. The file and they have an `__import__` of their own,
which turns `import helper` into an import from that package, whenever it runs. Calls are not wrapped.

Shared libraries that are opened by their full paths stay apart. But one that is asked for by name exists once in a
process, and the symbols of one opened with RTLD_GLOBAL replace those of later ones, so such clashes are refused.
"""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import filecmp
import functools
import hashlib
import importlib
import importlib.abc
import importlib.util
import inspect
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from augsuite.errors import IsolationError

_PREFIX = "augsuite_user_"

_checkouts: dict[str, _Checkout] = {}  # by the name of their package
_libraries: dict[Path, SharedLibraries] = {}  # of the implementations that are libraries themselves
_initialising: list[_Checkout] = []  # those in which an extension module is starting
_extensions: dict[str, ModuleType] = {}  # by path, since many cannot start twice in a process
_added_by_name: dict[str, set[str]] = {}  # the modules that each installed implementation has put on sys.path
_seen_on_path: set[str] = set()  # sys.path when last looked at, to tell what a checkout has added


def import_file(path: Path) -> ModuleType:
    """Run the file. Raises IsolationError, now or in a later call, where it would get another checkout's code."""
    _install_hooks()
    # Numba's cache stores the names of modules. Under ours, it would break the user's own programs.
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    os.environ["NUMBA_CACHE_DIR"] = os.path.join(caches, "augsuite", "numba")
    checkout = _Checkout(path)
    for name, module in list(sys.modules.items()):
        # An earlier import of this file, and neighbours under their plain names, which this checkout may have too.
        if _top(name) == checkout.package or _is_alias(name, module):
            del sys.modules[name]
    _checkouts[checkout.package] = checkout
    package = sys.modules[checkout.package] = importlib.util.module_from_spec(ModuleSpec(checkout.package, None))
    package.__path__ = checkout.folders

    name = f"{checkout.package}.__impl__"  # the file may be called numpy.py, or the same as a package that it imports
    loader = _SourceLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None  # as it has a loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    before, modules_before = list(sys.path), set(sys.modules)
    _new_on_path()
    try:
        loader.exec_module(module)
    finally:
        checkout.claim_new_folders()
        # Another checkout must find neither these folders on sys.path, nor what runpy and the like took from them.
        own = [folder for folder in checkout.folders if folder not in map(os.path.abspath, before)]
        sys.path[:] = before + [each for each in sys.path if each not in before and os.path.abspath(each) not in own]
        _new_on_path()
        new = sys.modules.keys() - modules_before
        taken = {each for each in new if _is_from(each, own)}
        for each in new:
            if _top(each) in taken:
                del sys.modules[each]
    return module


def open_library(path: Path) -> ctypes.CDLL:
    """Open an implementation that is a library. Raises IsolationError if it would run another's code, or OSError."""
    own = _libraries.get(path) or SharedLibraries(path)
    own.add(str(path), os.RTLD_LOCAL, _all_libraries())
    library = ctypes.CDLL(str(path), os.RTLD_LOCAL)
    _libraries[path] = own
    return library


def _all_libraries() -> list[SharedLibraries]:
    return [*(each.libraries for each in _checkouts.values()), *_libraries.values()]


def import_by_name(name: str, load: Callable[[], object]) -> object:
    """Load an installed implementation. Raises IsolationError if it and another add like-named modules to sys.path."""
    _new_on_path()
    module = load()
    own = {found.name for found in pkgutil.iter_modules(_new_on_path())} - {name.rpartition(".")[2]}
    for other, theirs in _added_by_name.items():
        if other != name and (both := own & theirs):
            raise IsolationError(
                f"{other} and {name} each put a module {min(both)} on sys.path, and would share one: "
                "name each by the path of its .py file"
            )
    _added_by_name.setdefault(name, own)
    return module


class _Checkout:
    """A user's file and its neighbours: the modules in its folder, and in those that it adds to sys.path."""

    def __init__(self, file: Path) -> None:
        self.file = file
        # The same in every run, for caches that store it.
        self.package = _PREFIX + hashlib.sha256(os.fsencode(file)).hexdigest()[:12]
        self.folders = [str(file.parent)]
        self.added_to_path: set[str] = set()
        self.libraries = SharedLibraries(file)
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._imported: dict[object, ModuleType] = {}
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            __getattr__=functools.partial(getattr, importlib), import_module=self.import_module
        )

    def claim_new_folders(self) -> None:
        new = _new_on_path()
        self.added_to_path.update(new)
        inserted = [entry for entry in new if entry in sys.path[: -len(new)]]
        appended = [entry for entry in new if entry not in inserted]
        self.folders[:] = dict.fromkeys(map(os.path.abspath, [*inserted, *self.folders, *appended]))

    def has(self, name: str) -> bool:
        """Whether this top-level name means a neighbour. As for a script, a neighbour hides an installed package."""
        if name in sys.stdlib_module_names or name == "augsuite":
            return False
        if (spec := PathFinder.find_spec(name, self.folders)) is None:
            return False
        if spec.origin is None or spec.origin == str(self.file):  # a folder with no __init__.py, or the file itself
            return (installed := _installed(name)) is None or installed.origin is None
        return _is_alias(name, sys.modules.get(name)) or not _is_from(name, self.folders)  # else it is loaded already

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        """What `importlib.import_module` is to the checkout."""
        return self._import(importlib.util.resolve_name(name, package), fromlist=("__name__",))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
    ) -> ModuleType:
        # C's PyImport_Import passes an empty list, and then expects the plain name in sys.modules.
        if level or fromlist == []:
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        key = (name, *fromlist) if fromlist else name
        if (module := self._imported.get(key)) is None:  # an import within a timed function must stay quick
            module = self._imported[key] = self._first_import(name, tuple(fromlist or ()))
        return module

    def _first_import(self, name: str, fromlist: tuple[str, ...]) -> ModuleType:
        self.claim_new_folders()
        if not self.has(_top(name)):
            try:
                module = builtins.__import__(name, fromlist=fromlist)
            finally:
                _new_on_path()  # what an installed package adds is not the checkout's
            if _is_alias(name, module):
                raise ModuleNotFoundError(f"No module named {name!r} beside {self.file}", name=name)
            return self._importlib if module is importlib else module
        if _top(name) == "augprim":
            raise IsolationError(
                f"{self.file} has an augprim of its own, but the suite runs on another: run each in its own environment"
            )
        module = builtins.__import__(f"{self.package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{_top(name)}"]

    @contextlib.contextmanager
    def under_plain_names(self) -> Iterator[None]:
        """Lend the neighbours their plain names, for compiled code, whose imports do not go through `__import__`."""

        def take_out() -> dict[str, ModuleType]:
            own = set(filter(self.has, set(map(_top, list(sys.modules)))))
            return {name: sys.modules.pop(name) for name in list(sys.modules) if _top(name) in own}

        hidden = take_out()
        _initialising.append(self)
        try:
            yield
        finally:
            _initialising.pop()
            take_out()
            sys.modules.update(hidden)


class _SourceLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _checkouts[_top(self.name)].builtins
        super().exec_module(module)


class _ExtensionLoader(ExtensionFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        checkout = _checkouts[_top(self.name)]
        checkout.libraries.add(self.path, sys.getdlopenflags(), _all_libraries())
        with checkout.under_plain_names():
            return _extensions.get(self.path) or super().create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        if self.path not in _extensions:
            with _checkouts[_top(self.name)].under_plain_names():
                super().exec_module(module)
            _extensions[self.path] = module


class _AliasLoader(importlib.abc.Loader):
    """Puts a checkout's module into sys.modules under its plain name."""

    def __init__(self, checkout: _Checkout) -> None:
        self._checkout = checkout

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]
        sys.modules[module.__name__] = importlib.import_module(f"{self._checkout.package}.{module.__name__}")


class _Finder:
    """Gives neighbours our loaders, and serves code that asks for one by its plain name, such as pickle or C."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        top = _top(name)
        if top in _checkouts:
            spec = PathFinder.find_spec(name, path)
            if spec and isinstance(spec.loader, SourceFileLoader | ExtensionFileLoader):
                ours = _SourceLoader if isinstance(spec.loader, SourceFileLoader) else _ExtensionLoader
                spec.loader = ours(name, spec.loader.path)
            return spec
        if _initialising and _initialising[-1].has(top):
            return ModuleSpec(name, _AliasLoader(_initialising[-1]))
        owners = [checkout for checkout in _checkouts.values() if checkout.has(top)]
        if not owners or _installed(top):
            return None
        if len(owners) > 1:
            raise IsolationError(
                f"{' and '.join(str(each.file) for each in owners)} each have a module {top}, and other code asks for "
                "it by name, so they cannot be kept apart: use an import statement, or rename one of them"
            )
        return ModuleSpec(name, _AliasLoader(owners[0]))


@functools.cache
def _install_hooks() -> None:
    sys.meta_path.insert(0, _Finder)
    open_library = ctypes.CDLL.__init__

    # An audit hook would do too, but it would slow every audited call in the process, the timed ones among them.
    @functools.wraps(open_library)
    def checked(self: ctypes.CDLL, name: Any, mode: int = ctypes.DEFAULT_MODE, *rest: Any, **keywords: Any) -> None:
        if name and (checkout := _calling_checkout()):
            checkout.libraries.add(os.fsdecode(name), mode, _all_libraries())
        open_library(self, name, mode, *rest, **keywords)

    ctypes.CDLL.__init__ = checked  # type: ignore[method-assign]


def _calling_checkout() -> _Checkout | None:
    """None within the import of an installed package, whose libraries are its own."""
    frame = inspect.currentframe()
    while frame is not None:
        checkout = _checkouts.get(_top(frame.f_globals.get("__name__", "")))
        if checkout or frame.f_code.co_name == "<module>":
            return checkout
        frame = frame.f_back
    return None


def _new_on_path() -> list[str]:
    new = [entry for entry in sys.path if entry not in _seen_on_path]
    _seen_on_path.clear()
    _seen_on_path.update(sys.path)
    return new


def _installed(name: str) -> ModuleSpec | None:
    """What Python would find under this name without what checkouts have added to sys.path."""
    path = [entry for entry in sys.path if not any(entry in each.added_to_path for each in _checkouts.values())]
    finders = (finder for finder in sys.meta_path if finder is not _Finder)
    specs = (finder.find_spec(name, path if finder is PathFinder else None) for finder in finders)
    return next(filter(None, specs), None)


def _is_from(name: str, folders: Sequence[str]) -> bool:
    """Whether the top-level module that is loaded under this name lies in one of the folders."""
    spec = None if "." in name else PathFinder.find_spec(name, folders)
    file = getattr(sys.modules.get(name), "__file__", None) if spec else None
    return bool(spec and spec.origin and file and os.path.realpath(file) == os.path.realpath(spec.origin))


def _is_alias(name: str, module: object) -> bool:
    own_name = vars(module).get("__name__", "") if type(module) is ModuleType else ""
    return own_name.startswith(_PREFIX) and not name.startswith(_PREFIX)


def _top(name: str) -> str:
    return name.partition(".")[0]


class _Library(NamedTuple):
    file: Path  # the one that was meant
    is_global: bool


class SharedLibraries:
    """The libraries that one implementation has opened, and those that they depend on."""

    def __init__(self, implementation: Path) -> None:
        self._implementation = implementation
        self._opened: set[str] = set()
        self._by_name: dict[str, _Library] = {}

    def add(self, opened: str, mode: int, others: Iterable[SharedLibraries]) -> None:
        """Note what `dlopen(opened, mode)` is about to load. Raises IsolationError if another's would be used."""
        if opened in self._opened:
            return
        meant = next(filter(Path.is_file, (self._implementation.parent / opened, Path(opened).absolute())), None)
        if meant is None:  # one of the system's
            return
        files = {meant.name: meant} | dependencies(meant)
        for other in (each for each in others if each is not self):
            for name in files.keys() & other._by_name.keys():
                ours, theirs = files[name], other._by_name[name]
                if ours == meant and os.path.isabs(opened):
                    remedy = "open both without RTLD_GLOBAL" if theirs.is_global else ""
                else:
                    remedy = "open it by its full path, link it statically, or give each build another soname"
                if remedy and theirs.file.exists() and not filecmp.cmp(ours, theirs.file, shallow=False):
                    raise IsolationError(
                        f"{self._implementation} needs {ours}, but would run the code of {theirs.file}, which "
                        f"{other._implementation} has loaded: {remedy}"
                    )
        self._opened.add(opened)
        self._by_name |= {name: _Library(file, bool(mode & os.RTLD_GLOBAL)) for name, file in files.items()}


def dependencies(library: Path) -> dict[str, Path]:
    """By the names that it asks for, the files that a process with nothing else loaded would get."""
    if shutil.which("ldd") is None:
        return {}
    listing = os.fsdecode(subprocess.run(["ldd", library], capture_output=True, check=False).stdout)
    return {name: Path(file) for name, file in re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE)}
