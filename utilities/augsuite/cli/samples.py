"""`augsuite samples` writes the synthetic sample inputs."""

import argparse
import filecmp
import tempfile
from collections.abc import Sequence
from pathlib import Path

from augsuite import bundled, saving
from augsuite.reports import own_files


def run(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(prog=program, description="Make the synthetic sample inputs.")
    parser.add_argument("--output_path", type=Path, metavar="DIR", help="default: the top of the checkout")
    root = parser.parse_args(arguments).output_path or bundled.in_checkout(bundled.ROOT)

    from augsuite import samples

    saving.require_writable(root)
    with tempfile.TemporaryDirectory(prefix="augsuite-") as drafts:
        samples.generate(Path(drafts))
        names = [path.relative_to(drafts) for path in Path(drafts).rglob("*") if path.is_file()]
        # RPP's own samples have some of the same names.
        taken = (name for name in names if (root / name).exists())
        foreign = (root / name for name in taken if not _is_copy(root / name, drafts / name, bundled.ROOT / name))
        own_files.refuse_to_replace(foreign, "--output_path")
        for name in names:
            saving.save(root / name, (drafts / name).read_bytes())
    print(root)
    return 0


def _is_copy(path: Path, *originals: Path) -> bool:
    return any(original.exists() and filecmp.cmp(path, original, shallow=False) for original in originals)
