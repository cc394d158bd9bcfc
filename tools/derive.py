"""`make derived`: writes every file that follows from the ops and the case tables.

A golden is made only for a case that has none, so that a change to a reference still shows as a failure.
"""

from __future__ import annotations

import runpy
import sys
from pathlib import Path

import augsuite
import stubs
import surface
from augsuite import bundled, domains
from augsuite.plan.jobs import SUITES

DOCS = surface.ROOT / "docs"


def update(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
        print(path)


def main() -> int:
    for package in stubs.PACKAGES:
        update(stubs.path_of(package), stubs.text_of(package))

    now = surface.current()
    if broken := surface.breaks(surface.pinned(), now):
        print("error: the public surface must stay as it was released:", *broken, sep="\n  ", file=sys.stderr)
        return 1
    update(surface.PINNED, surface.text_of(now))

    for suite in SUITES:
        cases = (case.name for case in domains.load(suite).cases if case.reference)
        new = [name for name in cases if not (bundled.GOLDENS / suite / f"{name}.json").exists()]
        if new and (status := augsuite.main(["goldens", suite, "--case_list", *new])):
            return status

    pages = runpy.run_path(str(DOCS / "make_cases.py"))
    if (page := pages["page"]()) != (DOCS / "cases.md").read_text():
        pages["gallery"]().save(DOCS / "gallery.jpg", quality=85)  # first, so that a failed run is tried again
        update(DOCS / "cases.md", page)
    return 0


if __name__ == "__main__":
    sys.exit(main())
