"""`augsuite.replay`, which is all that a script in `FAILURES` takes from augsuite."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from augsuite.conventions import Mark
from augsuite.errors import GoldenError, UsageError
from augsuite.plan.jobs import Settings
from augsuite.plan.options import Options
from augsuite.text import legible


def replay(
    data: str | os.PathLike[str],
    *,
    impl: str = "augprim",
    cases: Sequence[str] = (),
    backend: str = "host",
    threads: int | None = None,
    convention: Sequence[str | tuple[str, Any]] = (),
    within: float | None = None,
    rpp_lib: str | None = None,
    reference_path: str | None = None,
    folder: str | None = None,
    timeout: float | None = None,
) -> int:
    """Repeat in this process the call that a run has saved as `FAILURES/<name>.npz`, and print what is wrong.

    Returns 1 while it fails, 0 if it passes, and 2 if it was not checked. The keywords are the runners' flags, but a
    convention is a preset or a (name, value) pair. The call is made in `folder`, if that exists. After `timeout`
    seconds the process ends with exit status 1.
    """
    from augsuite import implementations  # only now, so that `import augsuite` is quick
    from augsuite.engine.check.check_call import CallChecker
    from augsuite.engine.hand_over import call_file, call_words
    from augsuite.plan import own_cases
    from augsuite.results import Status

    path, implementation = Path(data).absolute(), implementations.absolute(impl)
    given = Options(suite="image", cases=tuple(map(implementations.absolute, cases)))
    library, goldens = (Path(each).absolute() if each else None for each in (rpp_lib, reference_path))
    try:
        with contextlib.ExitStack() as stack:
            if folder and os.path.isdir(folder):  # a module of cases may be found only there
                stack.enter_context(contextlib.chdir(folder))
            # It names the signal and the line of Python, after a debugger has seen it.
            if not faulthandler.is_enabled():
                faulthandler.enable(2)
                stack.callback(faulthandler.disable)
            own_cases.forget()
            sources = own_cases.find(given).cases
            suite, oracle, calls = call_file.load(path, sources)
            settings = Settings(
                suite,
                backend=backend,
                implementation=implementation,
                cases=sources,
                rpp_lib=library,
                mark=Mark("", tuple(convention), within),
                oracle=oracle if goldens else "reference",
                reference_path=goldens,
                threads=threads,
            )
            checker = CallChecker(settings)
            for op in (f"{suite}_{checker.case_of(call).name}" for call in calls):
                if not checker.candidate.has(op):
                    raise UsageError(f"{impl} has no {op}")
            print(legible(f"{op} of {impl}: {call_words.describe(checker.domain, calls)}"), flush=True)
            if timeout:
                faulthandler.dump_traceback_later(timeout, exit=True, file=2)
                stack.callback(faulthandler.cancel_dump_traceback_later)
            outcome, _ = checker.verdict(calls)
    except (UsageError, GoldenError, OSError) as error:
        print(f"error: {legible(str(error))}", file=sys.stderr)
        return 2
    print(legible(": ".join(filter(None, [outcome.status, outcome.reason]))), flush=True)
    return 1 if outcome.status.is_bad else 0 if outcome.status is Status.PASSED else 2
