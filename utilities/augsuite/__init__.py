"""The test suite that says whether augmentation kernels are right, and how fast they are."""

from augsuite.adapters import differs, per_sample
from augsuite.cli import main

__all__ = ["differs", "main", "per_sample"]
