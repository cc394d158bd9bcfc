"""Repeats a call that failed, in this process. It exits 1 while the call fails, and 0 once it passes.

    python THIS.py [another --impl]
    gdb --args python THIS.py
    compute-sanitizer python THIS.py

The .npz file of the same name has the inputs, the parameters and the expected result.
"""

import sys
from pathlib import Path

IMPL = '/home/example/kernels/mine.py'
NOTE = 'shrunk from 3 samples of 10x12x3, 9x8x3, 9x8x3'

if __name__ == "__main__":
    import augsuite

    print(f"This call was {NOTE}.")
    status = augsuite.replay(
        Path(__file__).resolve().with_suffix(".npz"),
        impl=sys.argv[1] if len(sys.argv) > 1 else IMPL,
        backend='host',
        threads=1,
        folder='/home/example/kernels',
    )
    sys.exit(status)

# While this file is unchanged, the next run into its folder deletes it. Checksum: 154ab9ea04951fc5
