#!/usr/bin/env python3
"""Check and time the N-dimensional kernels. The same as `augsuite misc`, but it needs no installed project."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:0] = [str(Path(__file__).resolve().parent / folder) for folder in ("kernels", "utilities")]
    from augsuite import main

    sys.exit(main(["misc", *sys.argv[1:]], program="runMiscTests.py"))
