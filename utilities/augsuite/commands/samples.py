"""`augsuite samples`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from augsuite import bundled, saving


def run(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(prog=program, description="Make the synthetic sample inputs.")
    parser.add_argument("--output_path", type=Path, metavar="DIR", help="default: the top of the checkout")
    root = parser.parse_args(arguments).output_path or bundled.in_checkout(bundled.ROOT)

    from augsuite import samples

    saving.require_writable(root)
    samples.generate(root)
    print(root)
    return 0
