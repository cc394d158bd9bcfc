"""Native threads that share the tiles of a call. Python's own pool takes 300 us to do what takes this one a few.

The caller works too. If another call has the pool, it works alone, so calls are safe from any thread.
"""

from __future__ import annotations

import ctypes
import functools
import os
import struct
import threading

from augprim.host.llvm import cpu_target, jit
from augprim.host.llvm.ir import Function, Value, Variable, module

# A call starts with these, 8 bytes each; what follows is the tile function's own business.
# That function is `i32 tile(ptr call, ptr tile, ptr scratch)`. `scratch` points to SCRATCH_WORDS words of the thread's
# own, zero at the start of a call; the first is freed at its end. A result other than 0 means that memory ran out.
HEADER = struct.Struct("4q")
_HELPERS, _FUNCTION, _TILES, _TILE_COUNT = range(0, HEADER.size, 8)
TILE_BYTES = 40
SCRATCH_WORDS = 10

# The pool's fields, each on a cache line of its own.
_BUSY, _EPOCH, _SEATS, _ACTIVE, _NEXT, _CALL, _SLEEPERS, _FAILED, _MUTEX, _CONDITION, _POOL_BYTES = range(0, 1408, 128)
# About 50 us: long enough to span the gap between two ops of a pipeline, short enough to leave the cores to others.
_SPINS = 2000

_libc = ctypes.CDLL(None)
_libc.calloc.restype = ctypes.c_void_p


class Pool:
    def __init__(self) -> None:
        run, self._serve = jit.load("pool", _source, cpu_target.current(), "run", "serve")
        self._run = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)(run)
        self._state = _libc.calloc(1, _POOL_BYTES)  # never freed: its threads outlive the interpreter
        _libc.pthread_mutex_init(ctypes.c_void_p(self._state + _MUTEX), None)
        _libc.pthread_cond_init(ctypes.c_void_p(self._state + _CONDITION), None)
        self._workers = 0
        self._growing = threading.Lock()

    def run(self, call: bytes, helpers: int) -> None:
        if helpers > self._workers:
            self._grow(helpers)
        if self._run(self._state, call):
            raise MemoryError("no memory is left for a kernel's scratch rows")

    def _grow(self, workers: int) -> None:
        with self._growing:
            for _ in range(self._workers, workers):
                # A thread that cannot be started only leaves its share to the others.
                start, state = ctypes.c_void_p(self._serve), ctypes.c_void_p(self._state)
                _libc.pthread_create(ctypes.byref(ctypes.c_void_p()), None, start, state)
                self._workers += 1


@functools.cache
def shared() -> Pool:
    return Pool()


os.register_at_fork(after_in_child=shared.cache_clear)  # a child has none of the parent's threads


def tile_number(function: Function) -> Value:
    """Which tile of the call's table a tile function was given."""
    call, tile, _ = function.arguments
    return (tile.to("i64") - (call + _TILES).load("i64")) // TILE_BYTES


def _source() -> str:
    return module(_work(), _run(), _serve())


def _read(address: Value) -> Value:
    return address.function.emit("i64", 0, f"load atomic i64, {address} seq_cst, align 8")


def _change(op: str, address: Value, operand: Value | int) -> Value:
    """Gives the value before."""
    operand = operand if isinstance(operand, Value) else address.function.const(operand)
    return address.function.emit("i64", 0, f"atomicrmw {op} {address}, {operand} seq_cst")


def _relax(f: Function) -> None:
    if cpu_target.current().triple.startswith("x86_64"):
        f.call("llvm.x86.sse2.pause", "void", 0)


def _call_work(call: Value, counter: Value) -> Value:
    return call.function.emit("i32", 0, f"call i32 @work({call}, {counter})")


def _work() -> Function:
    """Take tiles until none is left."""
    f = Function("work", 2)
    call, counter = f.arguments
    scratch = f.buffer(8 * SCRATCH_WORDS)
    scratch.store(f.const(0, "i64", SCRATCH_WORDS))
    status = Variable(f.const(0, "i32"))
    count, shares = (call + _TILE_COUNT).load("i64"), ((call + _HELPERS).load("i64") + 1) * 3
    with f.repeat() as again:
        # Neighbouring tiles stream better on one core, so a claim is a run of them, which shrinks as the end nears.
        run = ((count - _read(counter)).max(0) // shares).max(1)
        first = _change("add", counter, run)
        again.set(first < count)
        with f.when(again.get()), f.loop(first, (first + run).min(count)) as index:
            function, tile = (call + _FUNCTION).load("ptr"), (call + _TILES).load("ptr") + index * TILE_BYTES
            status.set(status.get() | f.emit("i32", 0, f"call i32 {function.name}({call}, {tile}, {scratch})"))
    f.call("free", "void", 0, scratch.load("ptr"))
    f.leave(status.get())
    return f


def _run() -> Function:
    f = Function("run", 2)
    pool, call = f.arguments
    helpers = (call + _HELPERS).load("i64")
    alone = Variable(helpers < 1)
    with f.when(~alone.get()):
        alone.set(_change("xchg", pool + _BUSY, 1) > 0)
    with f.when(alone.get()):
        counter = f.on_stack("i64")
        counter.store(f.const(0))
        f.leave(_call_work(call, counter))

    (pool + _CALL).store(call)
    (pool + _NEXT).store(f.const(0))
    (pool + _FAILED).store(f.const(0))
    _change("xchg", pool + _SEATS, helpers)
    _change("add", pool + _EPOCH, 1)
    with f.when(_read(pool + _SLEEPERS) > 0):
        # Passing through the mutex makes sure that a worker on its way to sleep has got there.
        f.call("pthread_mutex_lock", "i32", 0, pool + _MUTEX)
        f.call("pthread_mutex_unlock", "i32", 0, pool + _MUTEX)
        with f.when(helpers < 2):
            f.call("pthread_cond_signal", "i32", 0, pool + _CONDITION)
        with f.when(helpers >= 2):
            f.call("pthread_cond_broadcast", "i32", 0, pool + _CONDITION)
    status = _call_work(call, pool + _NEXT)

    # Workers that have not woken by now get no seat, so the call never waits for one to be scheduled.
    _change("xchg", pool + _SEATS, 0)
    spins = Variable(f.const(0))
    with f.repeat() as again:
        _relax(f)
        spins.set(spins.get() + 1)
        with f.when(spins.get() > _SPINS, rarely=True):
            f.call("sched_yield", "i32", 0)
        again.set(_read(pool + _ACTIVE) > 0)
    status |= _read(pool + _FAILED).to("i32")
    _change("xchg", pool + _BUSY, 0)
    f.leave(status)
    return f


def _serve() -> Function:
    f = Function("serve", 1)
    (pool,) = f.arguments
    seen = Variable(f.const(0))
    with f.repeat():
        spins = Variable(f.const(0))
        with f.repeat() as again:
            _relax(f)
            spins.set(spins.get() + 1)
            again.set(_read(pool + _EPOCH).equals(seen.get()) & (spins.get() < _SPINS))
        with f.when(spins.get() >= _SPINS):
            f.call("pthread_mutex_lock", "i32", 0, pool + _MUTEX)
            _change("add", pool + _SLEEPERS, 1)
            with f.repeat() as again:
                again.set(_read(pool + _EPOCH).equals(seen.get()))
                with f.when(again.get()):
                    f.call("pthread_cond_wait", "i32", 0, pool + _CONDITION, pool + _MUTEX)
            _change("sub", pool + _SLEEPERS, 1)
            f.call("pthread_mutex_unlock", "i32", 0, pool + _MUTEX)
        seen.set(_read(pool + _EPOCH))
        with f.when(_read(pool + _SEATS) > 0):
            _change("add", pool + _ACTIVE, 1)
            with f.when(_change("sub", pool + _SEATS, 1) > 0):
                _change("or", pool + _FAILED, _call_work((pool + _CALL).load("ptr"), pool + _NEXT).to("i64"))
            _change("sub", pool + _ACTIVE, 1)
    return f
