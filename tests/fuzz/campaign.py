"""Fuzzes every target in turns, until each has run for long enough since its last finding. Needs atheris.

FOLDER/status.txt shows the state. FOLDER/TARGET/open holds each finding's input and log; once it passes, it moves to
FOLDER/TARGET/mended. Each turn takes the newest commit of the branch, and a second start goes on where the first ended.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from fuzz.targets import TARGETS

_TURN_SECONDS = 60
_FIRST_TURN_SECONDS = 8  # at the start and after a finding, when findings come quickly
_MOST_OPEN = 8  # or failed starts in a row; a target with as many waits for a new commit
_PARTS = ("kernels", "tests")


@dataclasses.dataclass
class Tally:
    seconds: float = 0  # of CPU time spent fuzzing, without the start of each process
    clean_seconds: float = 0
    executions: int = 0
    edges: int = 0
    failed_starts: int = 0
    commit: str = ""


def _inputs(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix != ".log")


def _check_out(branch: str, folder: Path) -> Path:
    """A copy that no edit changes under a running worker."""
    commit = subprocess.check_output(["git", "rev-parse", "--short", branch], text=True).strip()
    tree = folder / "trees" / commit
    if not tree.exists():
        archive = subprocess.check_output(["git", "archive", commit, *_PARTS])
        tree.mkdir(parents=True)
        subprocess.run(["tar", "-xC", tree], input=archive, check=True)
    return tree


def _work(tree: Path, folder: Path, task: object) -> subprocess.CompletedProcess[str]:
    path = os.pathsep.join([*(str(tree / part) for part in _PARTS), *sys.path])
    return subprocess.run(
        [sys.executable, "-m", "fuzz.worker", folder.name, folder, str(task)],
        env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"},
        cwd=tree,
        capture_output=True,
        text=True,
        errors="replace",
    )


def _turn(tree: Path, folder: Path, tally: Tally) -> None:
    for part in ("corpus", "open", "mended"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    if tally.commit != tree.name:
        for finding in _inputs(folder / "open"):
            if _work(tree, folder, finding).returncode == 0:
                for path in finding.parent.glob(f"{finding.name}*"):
                    path.replace(folder / "mended" / path.name)
    tally.commit = tree.name
    done = _work(tree, folder, _TURN_SECONDS if tally.clean_seconds else _FIRST_TURN_SECONDS)
    tail = done.stderr[-6000:] + done.stdout[-6000:]  # atheris prints the exception to the second
    (folder / "last.log").write_text(tail)
    seconds, executions = json.loads(["[0, 0]", *re.findall(r"^progress (.*)", done.stderr, re.MULTILINE)][-1])
    tally.seconds += seconds
    tally.executions += executions
    tally.edges = int([tally.edges, *re.findall(r" cov: (\d+)", done.stderr)][-1])
    tally.failed_starts = 0 if executions else tally.failed_starts + 1
    tally.clean_seconds = tally.clean_seconds + seconds if done.returncode == 0 else 0
    for finding in _inputs(folder / "open"):
        if not (log := finding.with_suffix(".log")).exists():
            log.write_text(tail)


def _report(folder: Path, tallies: dict[str, Tally], state: str) -> None:
    (folder / "tallies.json").write_text(json.dumps({name: vars(tally) for name, tally in tallies.items()}))
    row = "{:8}{:>8}{:>18}{:>12}{:>7}{:>6}{:>8}{:>15}  {}\n".format
    text = f"{state}, {time.ctime()}\n"
    text += row(
        "target", "CPU s", "since a finding", "executions", "edges", "open", "mended", "failed starts", "commit"
    )
    for name, tally in tallies.items():
        seconds, clean_seconds, executions, edges, *rest = dataclasses.astuple(tally)
        findings = [len(_inputs(folder / name / part)) for part in ("open", "mended")]
        text += row(name, int(seconds), int(clean_seconds), executions, edges, *findings, *rest)
    (folder / "status.txt").write_text(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time for each target")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--branch", default="HEAD")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    stored = json.loads(file.read_text()) if (file := folder / "tallies.json").exists() else {}
    tallies = {name: Tally(**stored.get(name, {}) | {"failed_starts": 0}) for name in TARGETS}
    turns = dict.fromkeys(TARGETS, 0)

    def has_passed(name: str) -> bool:
        return tallies[name].clean_seconds >= options.seconds and not _inputs(folder / name / "open")

    def is_due(name: str, tree: Path) -> bool:
        tally = tallies[name]
        is_stuck = max(tally.failed_starts, len(_inputs(folder / name / "open"))) >= _MOST_OPEN
        if is_stuck or tally.clean_seconds >= options.seconds:
            return tally.commit != tree.name and not has_passed(name)  # a new commit may have mended it
        return True

    running: dict[Future[None], str] = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        while True:
            tree = _check_out(options.branch, folder)
            due = [name for name in TARGETS if name not in running.values() and is_due(name, tree)]
            for name in sorted(due, key=turns.__getitem__)[: options.jobs - len(running)]:
                turns[name] += 1
                running[pool.submit(_turn, tree, folder / name, tallies[name])] = name
            if not running:
                break
            _report(folder, tallies, f"running {' and '.join(running.values())}")
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                del running[future]
                future.result()
    failed = [name for name in TARGETS if not has_passed(name)]
    _report(folder, tallies, f"ended, and failed for {', '.join(failed)}" if failed else "ended, and passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
