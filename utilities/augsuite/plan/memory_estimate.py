"""How much memory a run will need, estimated from the headers of its largest files."""

from __future__ import annotations

import contextlib
import heapq
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from augsuite import machine
from augsuite.domains import Domain, dtype_of
from augsuite.errors import out_of_memory
from augsuite.plan.jobs import Settings, Variant

_FILES_OPENED = 8
_BEST_COMPRESSION = 1024  # about deflate's. A header that claims more is likely damaged, which the run will report
_IDLE_WORKER_BYTES = 300 << 20  # Python, NumPy and the compiler
_WORKING_BYTES_PER_VALUE = 64  # a reference's float64 arrays, while a sample is small enough to be taken whole
_MOST_WORKING_BYTES = 700 << 20


class WorkerMemory(NamedTuple):
    """The memory of one worker."""

    least: int = 0  # it cannot run with less
    likely: int = _IDLE_WORKER_BYTES

    @property
    def workers(self) -> int:
        """How many workers fit in memory, but at least one."""
        return max(machine.memory_bytes() // self.likely, 1)

    def require(self) -> None:
        """Raise UsageError if not even one worker fits."""
        if self.least > (allowed := machine.memory_bytes()):
            needed = f"a batch of these inputs needs over {self.least >> 20} MiB"
            raise out_of_memory(f"{needed}, and this machine or container allows {allowed >> 20} MiB")


def estimate(
    domain: Domain, variants: Iterable[Variant], files: Sequence[Path], settings: Settings, batch_size: int
) -> WorkerMemory:
    """Work out the need for the batch that holds the largest of the files."""
    kinds = {(domain.read_mode(variant.input_layout), *variant.depths) for variant in variants}
    largest = heapq.nlargest(_FILES_OPENED, files, key=_file_bytes)
    least = likely = 0
    for reading in {reading for reading, _, _ in kinds}:
        values = max((_values(domain, path, reading, settings.decoder) for path in largest), default=0)
        working = min(_WORKING_BYTES_PER_VALUE * values, _MOST_WORKING_BYTES)
        working += min(values * min(settings.stretch, len(files)) * 4, settings.cache_bytes)  # decoded samples
        for source, result in ([dtype_of(depth).itemsize for depth in pair] for own, *pair in kinds if own == reading):
            # Only an input is sure to be as large as the sample, and only a lone file is sure to fill its batch.
            least = max(least, values * source * (batch_size if len(files) == 1 else 1))
            likely = max(likely, values * (source + result + 1) * batch_size + working)
    return WorkerMemory(least, _IDLE_WORKER_BYTES + likely)


def _file_bytes(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_size
    return 0  # the sample is generated, or is one of several in a file


def _values(domain: Domain, path: Path, reading: str, decoder: str) -> int:
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):  # the run names a bad file
        values = domain.least_values(path, reading, decoder)
        return min(values, _BEST_COMPRESSION * _file_bytes(path) or values)
    return 0
