"""The test suite that says whether augmentation kernels are right, and how fast they are."""

from augsuite.cli import main

__all__ = ["main"]
