"""The seeded generator of the bundled samples. All of them are synthetic."""

from pathlib import Path

from augsuite.samples.pictures import write_pictures

__all__ = ["generate"]


def generate(root: Path) -> None:
    """Write the sample folders under `root`, replacing files of the same names."""
    write_pictures(root / "TEST_IMAGES")
