"""Where the tests find the checkout, and the data in and beside it."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests" / "stored" / "format1"
SHARED = ROOT.parent / "shared"  # may be absent; tests that need it then skip
