"""Compiles LLVM IR and loads the code into this process, through the disk cache."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from augprim.compiler import cache
from augprim.host.llvm.cpu_target import Target

# llvmlite's objects are not thread-safe. Holding the lock during a fork keeps the child's copies consistent.
_lock = threading.RLock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

# Never emptied: code is unloaded with its library, and a plan or a worker thread may still point into it.
_libraries: dict[tuple[str, Target], Any] = {}


def load(description: str, source: Callable[[], str], target: Target, *names: str) -> list[int]:
    """Return the addresses of the named functions of `source()`. Equal descriptions must mean equal sources."""
    with _lock:
        if (description, target) not in _libraries:
            versions = f"{cache.generator_digest('host')} {llvmlite.__version__} {llvm.llvm_version_info}"
            code = cache.cached(
                f"{versions}\n{target}\n{description}", lambda: _machine(target).emit_object(_parsed(source(), target))
            )
            builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            for name in names:
                builder.export_symbol(name)
            _libraries[description, target] = builder.link(_linker(), f"library{len(_libraries)}")
        return [_libraries[description, target][name] for name in names]


def assembly(source: str, target: Target) -> str:
    with _lock:
        return str(_machine(target).emit_assembly(_parsed(source, target)))


def _parsed(source: str, target: Target) -> Any:
    machine = _machine(target)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    # The schedules already hoist, unroll and choose their shuffles. A full pipeline would triple the compile time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=0)))
    return module


@functools.cache
def _initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@functools.cache
def _machine(target: Target) -> Any:
    _initialise()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, reloc="pic", codemodel="small"
    )


@functools.cache
def _linker() -> Any:
    _initialise()
    return llvm.create_lljit_compiler(use_jit_link=True)
