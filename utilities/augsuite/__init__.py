"""The test suite that says whether augmentation kernels are right, and how fast they are."""

from augsuite.adapters import per_sample
from augsuite.cli import main

__all__ = ["main", "per_sample"]
