"""The cores and memory that this process may use: the machine's, or less under a container's quota (cgroup v1, v2)."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")


def usable_cores() -> int:
    """Count the cores that the affinity mask and the CPU quota allow. A part of a core counts as one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, _cpu_quota()))


def memory_bytes() -> int:
    """Return the size of the machine's memory, or the memory quota where that is less."""
    # Above `memory.high` nothing is killed, but without swap the process all but stops.
    quotas = (_lowest_limit("memory", int, name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes"))
    return int(min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *quotas))


@functools.cache  # every kernel call asks
def _cpu_quota() -> float:
    def cores(quota: str, period: str) -> float:
        return int(quota) / int(period)

    return min(
        _lowest_limit("cpu", cores, "cpu.max"), _lowest_limit("cpu", cores, "cpu.cfs_quota_us", "cpu.cfs_period_us")
    )


def _lowest_limit(controller: str, parse: Callable[..., float], *names: str) -> float:
    """Return the lowest limit that the words of these files give in any of our groups. "max" and -1 mean none."""
    limits = [math.inf]
    for folder in _groups(controller):
        with contextlib.suppress(OSError, ValueError):
            limits.append(parse(*(word for name in names for word in (folder / name).read_text().split())))
    return min(limit for limit in limits if limit > 0)


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of its ancestors, as far up as they are mounted."""
    try:
        groups, mounts = (os.fsdecode((_PROCESS / name).read_bytes()) for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    # Version 2 has one tree for all controllers, and names none.
    paths = {name: path for names, path in re.findall(r"(?m)^\d+:(.*?):(.*)$", groups) for name in names.split(",")}
    for root, point, v2, options in re.findall(r"(?m)^(?:\S+ ){3}(\S+) (\S+) .* - cgroup(2?) \S* (\S+)$", mounts):
        path = paths.get("" if v2 else controller)
        if path and (v2 or controller in options.split(",")):
            # A container may have only its own part of the tree mounted.
            own, top = Path(path), _unescaped(root)
            inner = own.relative_to(top) if own.is_relative_to(top) else Path()
            yield from (_unescaped(point) / group for group in (inner, *inner.parents))


def _unescaped(path: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path))
