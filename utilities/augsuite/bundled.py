"""Where the bundled inputs and goldens are: inside the package in a wheel, at the top of a checkout."""

from pathlib import Path

from augsuite.errors import UsageError

_PACKAGE = Path(__file__).resolve().parent

IS_INSTALLED = (_PACKAGE / "data").is_dir()
ROOT = _PACKAGE / "data" if IS_INSTALLED else _PACKAGE.parents[1]
GOLDENS = ROOT / "REFERENCE_OUTPUT"


def in_checkout(folder: Path) -> Path:
    """Return `folder` as a place to write to, unless it is in an installed package, which only pip may change."""
    if IS_INSTALLED:
        raise UsageError(f"{folder} is part of the installed package: name another folder with --output_path")
    return folder
