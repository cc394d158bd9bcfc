"""`FAILURES/<name>.py`. A user's text goes into it only as a string literal, and never into a comment."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from augsuite import bundled, implementations, saving
from augsuite.engine.check.check_call import BatchCall, CallChecker
from augsuite.engine.outcomes import NO_ANSWER
from augsuite.plan.jobs import Failure
from augsuite.reports import own_files

_TEMPLATE = '''"""Repeats a call that failed, in this process. It exits 1 while the call fails, and 0 once it passes.

    python THIS.py [another --impl]
    gdb --args python THIS.py
    compute-sanitizer python THIS.py

The .npz file of the same name has the inputs, the parameters and the expected result.
"""

import sys
from pathlib import Path

IMPL = {impl!a}
NOTE = {note!a}

if __name__ == "__main__":
{checkout}    import augsuite

    print(f"This call was {{NOTE}}.")
    status = augsuite.replay(
        Path(__file__).resolve().with_suffix(".npz"),
        impl=sys.argv[1] if len(sys.argv) > 1 else IMPL,
{keywords}    )
    sys.exit(status)

'''


def save(path: Path, checker: CallChecker, failure: Failure, calls: Sequence[BatchCall], note: str) -> None:
    settings = checker.settings
    impl, rpp_lib = settings.implementation, settings.rpp_lib
    if impl == "rpp" and not rpp_lib:
        from augsuite.implementations.rpp.library import VARIABLE

        rpp_lib = Path(named) if os.path.isfile(named := os.environ.get(VARIABLE, "")) else None
    keywords = {
        "cases": list(settings.cases) if checker.case_of(calls[-1]).declared_at else None,
        "backend": settings.backend,
        "threads": checker.threads,
        "convention": list(settings.mark.convention) or None,
        "within": settings.mark.within,
        "rpp_lib": rpp_lib,
        "reference_path": settings.reference_path if any(call.by_golden for call in calls) else None,
        "folder": Path.cwd(),
        "timeout": failure.timeout if failure.reason.startswith(NO_ANSWER) else None,
    }
    given = {name: str(value.absolute()) if isinstance(value, Path) else value for name, value in keywords.items()}
    # The runners work in a checkout that is not installed, and so must this.
    folders = [str(bundled.ROOT / name) for name in ("kernels", "utilities")]
    script = _TEMPLATE.format(
        impl=implementations.absolute(impl),
        note=note,
        checkout="" if bundled.IS_INSTALLED else f"    sys.path[:0] = {folders!a}\n",
        keywords="".join(f"        {name}={value!a},\n" for name, value in given.items() if value is not None),
    )
    saving.save(path, own_files.sealed(script.encode(), path), durable=False)
