"""Runs the tiles of a call on native threads. That takes a few microseconds, where Python's own pool takes 300.

The caller works too. If another call has the pool, it works alone, so calls are safe from any thread.
"""

from __future__ import annotations

import ctypes
import functools
import os
import struct
import threading
import time
from typing import Any

import numpy as np

from augprim import threads
from augprim.host.llvm import cpu_target, jit, python_calls
from augprim.host.llvm.ir import Function, Value, Variable, module

# A call starts with these fields, 8 bytes each. Only the tile function reads what follows.
# That function is `i32 tile(ptr call, ptr tile, ptr scratch)`. `scratch` points to SCRATCH_FIELDS i64 that belong to
# the thread and are zero at the start of a call; the first is freed at its end. A result other than 0 means no memory.
HEADER = struct.Struct("4q")
_WORKERS, _FUNCTION, _TILES, _TILE_COUNT = range(0, HEADER.size, 8)
TILE_BYTES = 40
SCRATCH_FIELDS = 10

# The pool's fields, each on a cache line of its own.
_POOL_BYTES = 11 * 128
_BUSY, _EPOCH, _WANTED, _ACTIVE, _NEXT, _CALL, _SLEEPERS, _FAILED, _ENDED, _MUTEX, _CONDITION = range(
    0, _POOL_BYTES, 128
)
# About 50 us: long enough to span the gap between two ops of a pipeline, short enough to leave the cores to others.
_SPINS = 2000
_YIELD_EVERY = 256  # spins
# To wake a worker takes the caller about 10 us, and the worker longer. For work that is worth only a few threads, that
# pays only in a run of calls, which keeps the worker awake.
_FEW_THREADS, _RUN_GAP_NS = 5, 30_000

_NO_MEMORY = "no memory is left for a kernel's scratch rows"
# Of the buffer protocol: two requests, and the size and fields of a `Py_buffer`.
_CONTIGUOUS, _WRITABLE, _BUFFER_BYTES, _LENGTH, _ITEM_BYTES = 0x38, 1, 80, 16, 24

_libc = ctypes.CDLL(None)
_libc.calloc.restype = ctypes.c_void_p


class Pool:
    def __init__(self) -> None:
        run, self._serve = jit.load("pool", _source, cpu_target.current(), "run", "serve")
        self._run = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(run)
        self._state = _libc.calloc(1, _POOL_BYTES)  # never freed: its threads outlive the interpreter
        _libc.pthread_mutex_init(ctypes.c_void_p(self._state + _MUTEX), None)
        _libc.pthread_cond_init(ctypes.c_void_p(self._state + _CONDITION), None)
        self._start, self._handle = _starter(), struct.pack("2P", run, self._state)
        self._started = 0
        self._growing = threading.Lock()

    def run(self, call: bytes, workers: int) -> None:
        if workers > self._started:
            self._grow(workers)
        if self._run(self._state, call, None):
            raise MemoryError(_NO_MEMORY)

    def run_tiles(
        self,
        function: int,
        pieces: bytes,
        tiles: bytes,
        most_threads: int,
        operands: tuple[Any, ...],
        packed_params: bytes,
        count: int,
        finish: tuple[int, int] | None = None,
    ) -> bool:
        """Run a `Tile` function. The operands are base addresses or NumPy arrays, the output last.

        Return False, with nothing done, unless the arrays are contiguous and aligned, and the output's is writable and
        apart from the others.

        `finish` is a second function and a size. The last input then becomes fresh memory of that size for each tile,
        and the function runs at the end, on a tile of the first piece whose columns are the numbers of the others.
        """
        workers = 0 if most_threads == 1 else min(most_threads, threads.get_num_threads()) - 1
        if workers > self._started:
            self._grow(workers)
        status = self._start(
            self._handle, workers, function, pieces, tiles, operands, packed_params, count, finish, most_threads
        )
        if status < 0:
            raise MemoryError(_NO_MEMORY)
        return status > 0  # type: ignore[no-any-return]

    def _grow(self, wanted: int) -> None:
        with self._growing:
            for _ in range(self._started, wanted):
                # A thread that cannot be started only leaves its share to the others.
                start, state = ctypes.c_void_p(self._serve), ctypes.c_void_p(self._state)
                _libc.pthread_create(ctypes.byref(ctypes.c_void_p()), None, start, state)
                self._started += 1


@functools.cache
def shared() -> Pool:
    return Pool()


os.register_at_fork(after_in_child=shared.cache_clear)  # a child has none of the parent's threads


def tile_number(function: Function) -> Value:
    """Emit the index, in the call's table, of the tile that a tile function was given."""
    call, tile, _ = function.arguments
    return (tile.to("i64") - (call + _TILES).load("i64")) // TILE_BYTES


def tile_count(function: Function) -> Value:
    """Emit the number of tiles in the call that a tile function is part of."""
    return (function.arguments[0] + _TILE_COUNT).load("i64")


@functools.cache
def _starter() -> Any:
    return python_calls.load("start_tiles", _start)


def _start(f: python_calls.Builtin) -> None:
    """Emit the body of `run_tiles`: put a call together, and run it without the GIL."""
    handle, workers, function, pieces, tiles, operands, params, count, finish, most_threads = map(f.argument, range(10))
    views, size = f.call("PyTuple_Size", "i64", 0, operands), f.size(params)
    f.require(f.no_error())
    call = f.allocate(views * 8 + size + (HEADER.size + 16))
    fields = f.integer(workers), f.integer(function), f.content(tiles), f.size(tiles) // TILE_BYTES
    for n, field in enumerate((*fields, f.content(pieces), f.integer(count))):
        (call + 8 * n).store(field)
    bases, buffer = call + (HEADER.size + 16), f.buffer(_BUFFER_BYTES)
    f.copy(bases + views * 8, f.content(params), size)
    low, high = Variable(f.const(0)), Variable(f.const(0))  # of the output
    with f.loop(0, views) as from_last:
        index, is_output = views - 1 - from_last, from_last.equals(0)
        operand = f.item(operands, index)
        is_array = f.is_a(operand, np.ndarray)
        with f.when(~is_array):
            (bases + index * 8).store(f.integer(operand))
        with f.when(is_array):
            request = is_output.select(f.const(_CONTIGUOUS | _WRITABLE, "i32"), _CONTIGUOUS)
            f.require(f.call("PyObject_GetBuffer", "i32", 0, operand, buffer, request).equals(0))
            start, length, item = ((buffer + at).load("i64") for at in (0, _LENGTH, _ITEM_BYTES))
            f.call("PyBuffer_Release", "void", 0, buffer)  # the caller holds the array
            f.require((start & (item - 1)).equals(0) & ((start >= high.get()) | (start + length <= low.get())))
            with f.when(is_output):
                low.set(start)
                high.set(start + length)
            (bases + index * 8).store(start)
    finishes, last, slot_bytes = ~f.is_a(finish, type(None)), Variable(f.const(0)), Variable(f.const(0))
    with f.when(finishes):
        last.set(f.integer(f.item(finish, f.const(0))))
        slot_bytes.set(f.integer(f.item(finish, f.const(1))))
    f.require(f.no_error())
    slots = f.allocate(slot_bytes.get() * fields[3])
    with f.when(finishes):
        (bases + (views - 2) * 8).store(slots)
    run, pool = ((f.content(handle) + at).load("ptr") for at in (0, 8))
    # Work that has no more tiles than threads may be long.
    is_short = (f.integer(most_threads) < fields[3].min(_FEW_THREADS + 1)).to("i64", unsigned=True).to("ptr")
    thread = f.call("PyEval_SaveThread", "ptr", 0)
    status = f.emit("i32", 0, f"call i32 {run.name}({pool}, {call}, {is_short})")
    with f.when(finishes):
        tile = f.buffer(TILE_BYTES)
        tile.store(f.const(0, "i64", TILE_BYTES // 8))
        (tile + 16).store(fields[3])
        for at, field in ((_WORKERS, f.const(0)), (_FUNCTION, last.get()), (_TILES, tile), (_TILE_COUNT, f.const(1))):
            (call + at).store(field)
        f.emit("i32", 0, f"call i32 {run.name}({pool}, {call}, {is_short})")
    f.call("PyEval_RestoreThread", "void", 0, thread)
    f.give(f.new_integer(status.equals(0).select(f.const(1), -1)))


def _source() -> str:
    return module(_work(), _run(), _serve())


def _atomic_load(address: Value) -> Value:
    return address.function.emit("i64", 0, f"load atomic i64, {address} seq_cst, align 8")


def _atomic_update(op: str, address: Value, operand: Value | int) -> Value:
    """Emit an atomic read-modify-write, which gives the old value."""
    operand = operand if isinstance(operand, Value) else address.function.const(operand)
    return address.function.emit("i64", 0, f"atomicrmw {op} {address}, {operand} seq_cst")


def _pause(f: Function) -> None:
    if cpu_target.current().triple.startswith("x86_64"):
        f.call("llvm.x86.sse2.pause", "void", 0)


def _now(f: Function) -> Value:
    """Emit the time in nanoseconds."""
    moment = f.buffer(16)
    f.call("clock_gettime", "i32", 0, f.const(time.CLOCK_MONOTONIC, "i32"), moment)
    return moment.load("i64") * 10**9 + (moment + 8).load("i64")


def _call_work(call: Value, counter: Value) -> Value:
    return call.function.emit("i32", 0, f"call i32 @work({call}, {counter})")


def _work() -> Function:
    """Emit the loop that takes tiles until none is left."""
    f = Function("work", 2)
    call, counter = f.arguments
    scratch = f.buffer(8 * SCRATCH_FIELDS)
    scratch.store(f.const(0, "i64", SCRATCH_FIELDS))
    status = Variable(f.const(0, "i32"))
    count, shares = (call + _TILE_COUNT).load("i64"), ((call + _WORKERS).load("i64") + 1) * 3
    with f.repeat() as again:
        # Neighbouring tiles stream better on one core, so a thread claims several: fewer as the end nears.
        run = ((count - _atomic_load(counter)).max(0) // shares).max(1)
        first = _atomic_update("add", counter, run)
        again.set(first < count)
        with f.when(again.get()), f.loop(first, (first + run).min(count)) as index:
            function, tile = (call + _FUNCTION).load("ptr"), (call + _TILES).load("ptr") + index * TILE_BYTES
            status.set(status.get() | f.emit("i32", 0, f"call i32 {function.name}({call}, {tile}, {scratch})"))
    f.call("free", "void", 0, scratch.load("ptr"))
    f.leave(status.get())
    return f


def _run() -> Function:
    """Emit the caller's side: publish the call, wake the workers, take tiles too, and wait for the rest.

    Its last argument is null, unless the work is short.
    """
    f = Function("run", 3)
    pool, call, is_short = f.arguments
    workers = (call + _WORKERS).load("i64")
    alone = Variable(workers < 1)
    with f.when(~alone.get()):
        alone.set(_atomic_update("xchg", pool + _BUSY, 1) > 0)
    with f.when(alone.get()):
        counter = f.on_stack("i64")
        counter.store(f.const(0))
        f.leave(_call_work(call, counter))

    (pool + _CALL).store(call)
    (pool + _NEXT).store(f.const(0))
    (pool + _FAILED).store(f.const(0))
    _atomic_update("xchg", pool + _WANTED, workers)
    _atomic_update("add", pool + _EPOCH, 1)
    wakes = is_short.equals(0) | (_now(f) - (pool + _ENDED).load("i64") < _RUN_GAP_NS)
    with f.when(wakes & (_atomic_load(pool + _SLEEPERS) > 0)):
        # Passing through the mutex makes sure that a worker on its way to sleep has got there.
        f.call("pthread_mutex_lock", "i32", 0, pool + _MUTEX)
        f.call("pthread_mutex_unlock", "i32", 0, pool + _MUTEX)
        with f.when(workers < 2):
            f.call("pthread_cond_signal", "i32", 0, pool + _CONDITION)
        with f.when(workers >= 2):
            f.call("pthread_cond_broadcast", "i32", 0, pool + _CONDITION)
    status = _call_work(call, pool + _NEXT)

    # Workers that have not woken by now may no longer join, so the call never waits for one to be scheduled.
    _atomic_update("xchg", pool + _WANTED, 0)
    spins = Variable(f.const(0))
    with f.repeat() as again:
        _pause(f)
        spins.set(spins.get() + 1)
        with f.when(spins.get() > _SPINS, rarely=True):
            f.call("sched_yield", "i32", 0)
        again.set(_atomic_load(pool + _ACTIVE) > 0)
    status |= _atomic_load(pool + _FAILED).to("i32")
    (pool + _ENDED).store(_now(f))
    _atomic_update("xchg", pool + _BUSY, 0)
    f.leave(status)
    return f


def _serve() -> Function:
    """Emit a worker's loop: spin, then sleep, until a call is published, and take its tiles."""
    f = Function("serve", 1)
    (pool,) = f.arguments
    seen = Variable(f.const(0))
    with f.repeat():
        spins = Variable(f.const(0))
        with f.repeat() as again:
            _pause(f)
            spins.set(spins.get() + 1)
            # On a busy machine it may have been woken on the caller's core, and would keep the caller waiting.
            with f.when((spins.get() % _YIELD_EVERY).equals(1)):
                f.call("sched_yield", "i32", 0)
            again.set(_atomic_load(pool + _EPOCH).equals(seen.get()) & (spins.get() < _SPINS))
        with f.when(spins.get() >= _SPINS):
            f.call("pthread_mutex_lock", "i32", 0, pool + _MUTEX)
            _atomic_update("add", pool + _SLEEPERS, 1)
            with f.repeat() as again:
                again.set(_atomic_load(pool + _EPOCH).equals(seen.get()))
                with f.when(again.get()):
                    f.call("pthread_cond_wait", "i32", 0, pool + _CONDITION, pool + _MUTEX)
            _atomic_update("sub", pool + _SLEEPERS, 1)
            f.call("pthread_mutex_unlock", "i32", 0, pool + _MUTEX)
        seen.set(_atomic_load(pool + _EPOCH))
        with f.when(_atomic_load(pool + _WANTED) > 0):
            _atomic_update("add", pool + _ACTIVE, 1)
            with f.when(_atomic_update("sub", pool + _WANTED, 1) > 0):
                _atomic_update("or", pool + _FAILED, _call_work((pool + _CALL).load("ptr"), pool + _NEXT).to("i64"))
            _atomic_update("sub", pool + _ACTIVE, 1)
    return f
