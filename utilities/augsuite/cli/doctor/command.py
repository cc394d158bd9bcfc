"""`augsuite doctor` prints a line for each check, as it is made."""

from __future__ import annotations

import argparse
import contextlib
import platform
import sys
from collections.abc import Sequence

import augprim
from augsuite.cli.doctor import checks
from augsuite.cli.doctor.prober import Prober, ProbeResult
from augsuite.text import one_line


def run(arguments: Sequence[str], program: str) -> int:
    argparse.ArgumentParser(
        prog=program,
        description="Try the packages, CPU, decoders, GPU, peers, cache and data, and say what mends each gap.",
        epilog="exit status: 0 all that a run on the host needs is ok; 1 some of it is BROKEN. Gaps do not count",
    ).parse_args(arguments)
    print(one_line(f"augsuite {augprim.__version__}, Python {platform.python_version()} ({sys.executable})"))
    gaps: set[str] = set()
    broken: list[str] = []
    with contextlib.closing(Prober()) as prober:
        for title, section in checks.sections().items():
            print(f"\n{title}")
            for check in section:
                lacking = [name for name in check.after if name in gaps]
                found = ProbeResult(False, f"needs {', '.join(lacking)}") if lacking else prober.ask(check.probe)
                state = "ok" if found.works else "untried" if lacking else "BROKEN" if check.required else "gap"
                print(f"  {state:<9}{one_line(check.name):<23} {one_line(found.text)}", flush=True)
                if found.works:
                    continue
                gaps.add(check.name)
                if state == "BROKEN":
                    broken.append(check.name)
                is_advised = (
                    "compute capability" in found.text
                )  # that is for the GPU at hand, which the table does not know
                if check.remedy and not is_advised and not (lacking and broken):  # first things first
                    print(f"{'':<35}-> {check.remedy}")
    print(f"\nNot ready: mend {', '.join(broken)}." if broken else "\nReady to run on the host.")
    return 1 if broken else 0
