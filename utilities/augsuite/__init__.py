"""The test suite that says whether augmentation kernels are right, and how fast they are."""

from augsuite.cli import as_tests, main, replay, run
from augsuite.decorators import case, differs, per_sample
from augsuite.errors import UsageError

__all__ = ["UsageError", "as_tests", "case", "differs", "main", "per_sample", "replay", "run"]
