"""Describes the machine, the packages and augsuite's own commit. `plan.sources` finds the commit under test."""

from __future__ import annotations

import contextlib
import importlib.metadata
import json
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

import augprim
from augprim.quota import memory_bytes as memory_bytes
from augprim.quota import usable_cores as usable_cores
from augsuite import bundled

_COMMIT_DIGITS = 12
_PACKAGES = (
    "numpy",
    "llvmlite",
    "opencv-python-headless",
    "opencv-python",
    "Pillow",
    "torch",
    "torchvision",
)


def describe() -> dict[str, Any]:
    versions = {"python": platform.python_version(), "augsuite": augprim.__version__}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return {
        "hostname": platform.node(),
        "os": platform.platform(),
        "cpu": cpu_model(),
        "cores": usable_cores(),
        "commit": _commit(),
        "versions": versions,
    }


def last_level_cache_bytes() -> int:
    """Return the cache's size; where the system does not say, more than most processors have."""
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    sizes = (re.fullmatch(r"(\d+)K\s*", file.read_text()) for file in files)
    return max((int(size[1]) << 10 for size in sizes if size), default=128 << 20)


def cpu_model() -> str:
    with contextlib.suppress(OSError):
        if model := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return model[1]
    return platform.processor() or platform.machine()


def _commit() -> str | None:
    return _installed_commit() if bundled.IS_INSTALLED else _checked_out_commit()


def _installed_commit() -> str | None:
    """An installer keeps that of a git URL (PEP 610). A wheel has only its version."""
    try:
        origin = json.loads(importlib.metadata.distribution("augsuite").read_text("direct_url.json") or "{}")
        return str(origin["vcs_info"]["commit_id"])[:_COMMIT_DIGITS]
    except (importlib.metadata.PackageNotFoundError, KeyError, ValueError):
        return None


def _checked_out_commit() -> str | None:
    if not (bundled.ROOT / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "describe", "--always", f"--abbrev={_COMMIT_DIGITS}"]
    try:
        done = subprocess.run(command, cwd=bundled.ROOT, capture_output=True, text=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
