"""The test suite that says whether augmentation kernels are right, and how fast they are."""

from augsuite.cli import main, replay
from augsuite.decorators import case, differs, per_sample

__all__ = ["case", "differs", "main", "per_sample", "replay"]
