"""A user's shared library, whose functions have the form that `augsuite header` prints."""

from __future__ import annotations

import ctypes
import functools
import re
from pathlib import Path
from typing import Any

from augprim.batches import devices
from augsuite.cases import Case
from augsuite.errors import IsolationError, UsageError
from augsuite.implementations import elf, importing
from augsuite.implementations.c_library.arguments import Arguments
from augsuite.implementations.c_library.native_loop import native_call
from augsuite.implementations.c_library.signature import (
    DECLINED,
    PREFIXES,
    STAMP,
    NoSignature,
    Signature,
    function_name,
    in_ascii,
    signature_of,
)
from augsuite.implementations.contract import CallFailed, PreparedCall, Request, UnsupportedFormat, WrongInterface

_KERNEL = re.compile(f"({'|'.join({*PREFIXES, *PREFIXES.values()})})_")
_SIGNS_OF_CUDA = ("nv_fatbin", "libcuda", "libnvrtc")
_OF_THE_STANDARD_LIBRARY = re.compile(r"_Z(GV)?Z?N?K?(St|9__gnu_cxx)")  # these are alike in two builds
_REBUILD = "run `augsuite header > augsuite.h`, and build all of it again"

_loaded: dict[Path, tuple[object, set[str]]] = {}  # the state of each file then, and its unique symbols


class Library:
    """Raises UsageError if the file cannot be used."""

    def __init__(self, name: str, backend: str) -> None:
        self.name, path = name, Path(name).resolve()
        try:
            functions, unique = elf.exports(path)
        except OSError as error:
            raise UsageError(f"{name} cannot be read: {error.strerror}") from None
        except ValueError as error:
            raise UsageError(f"{name} {error}") from None
        self.function_names = sorted(filter(_KERNEL.match, functions))
        mangled = sorted(set(filter(_KERNEL.match, map(elf.plain_name, functions))) - functions)
        self.warnings = [
            f"{each} in {name} has a C++ name, so it cannot be called: include augsuite.h and give it the very "
            'arguments that are declared there, or declare it extern "C"'
            for each in mangled
        ]
        if not self.function_names:
            raise UsageError(
                self.warnings[0]
                if mangled
                else f"{name} exports no function named image_<op>, voxel_<op>, audio_<op> or nd_<op>: "
                "`augsuite header` lists them, and they may be neither static nor hidden"
            )
        self._stamps = {tuple(text.split(" ", 1)) for text in elf.texts(path, STAMP)}
        self._library = self._open(path, unique)
        self._signatures: dict[str, Signature] = {}
        if backend == "host" and _has_cuda(path):
            self.warnings.append(f"{name} has CUDA code, but it is given host memory: for the GPU, add --backend gpu")
        elif backend != "host" and not any(map(_has_cuda, [path, *importing.dependencies(path).values()])):
            raise UsageError(f"{name} has no CUDA code, so it cannot read the GPU's memory: use --backend host")

    def _open(self, path: Path, unique: set[str]) -> ctypes.CDLL:
        stat = path.stat()
        state = stat.st_ino, stat.st_size, stat.st_mtime_ns
        if path in _loaded and _loaded[path][0] != state:
            raise UsageError(f"{self.name} has changed since this process loaded it, so its old code would run")
        unique = {symbol for symbol in unique if not _OF_THE_STANDARD_LIBRARY.match(symbol)}
        for other, (_, theirs) in _loaded.items():
            if other != path and (both := unique & theirs):
                raise IsolationError(
                    f"{path} and {other} would share the C++ variable {min(both)}: "
                    "build them with -fvisibility=hidden or -fno-gnu-unique"
                )
        try:
            library = importing.open_library(path)
        except OSError as error:
            reason, remedy = str(error).removeprefix(f"{path}: "), ""
            if "cannot open shared object" in reason:
                remedy = "; it needs that library, so add its folder to LD_LIBRARY_PATH, or link with -Wl,-rpath"
            elif "undefined symbol" in reason:
                remedy = "; link it with the library that has that symbol"
            if reason.startswith("cannot open shared object"):  # the loader's words for another CPU's library
                reason, remedy = "it seems to be built for another kind of processor", ""
            raise UsageError(f"{self.name} cannot be loaded: {reason}{remedy}") from None
        _loaded[path] = state, unique
        return library

    def has(self, op: str) -> bool:
        return bool(self._symbol(op))

    def _symbol(self, op: str) -> str:
        names = function_name(*op.split("_", 1)), in_ascii(op)
        return next((name for name in names if name in self.function_names), "")

    def bind(self, request: Request, dense: bool = False) -> PreparedCall:
        assert request.case is not None
        symbol, out = self._symbol(request.op), request.out
        arguments = Arguments(self._signature(request.op, request.case), request, dense)
        stream = 0 if out.device == "cpu" else devices.cupy().cuda.get_current_stream().ptr
        addresses = [*(each.ctypes.data for each in (arguments.src, arguments.out, arguments.params)), stream]

        def collect(code: Any) -> Any:
            if code == DECLINED:
                raise NotImplementedError(f"{symbol} returned AUG_DECLINED")
            if code:
                raise CallFailed(f"it returned the error code {code}")
            return out

        return PreparedCall(
            [native_call(self._library[symbol], len(out), addresses, arguments)],
            collect,
            changed=arguments.changed,
            on_dense_inputs=functools.partial(self.bind, request, dense=True) if arguments.has_gaps else None,
        )

    def _signature(self, op: str, case: Case) -> Signature:
        if op not in self._signatures:
            try:
                self._signatures[op] = signature_of(op.partition("_")[0], case)
            except NoSignature as reason:
                raise UnsupportedFormat(f"{op} has no form in C: {reason}") from None
        signature = self._signatures[op]
        # A library that was written without the header has no stamps, and is taken at its word.
        if any(name == signature.function and digest != [signature.digest] for name, *digest in self._stamps):
            raise WrongInterface(
                f"{self.name} was built with an augsuite.h in which {signature.function} had other parameters, "
                f"so it is not called: {_REBUILD}"
            )
        return signature


def _has_cuda(path: Path) -> bool:
    return any(next(elf.texts(path, sign), None) is not None for sign in _SIGNS_OF_CUDA)
