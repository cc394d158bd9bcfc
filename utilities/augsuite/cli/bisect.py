"""`augsuite bisect`: says of the commit that is checked out whether a row is good, as `git bisect run` wants it."""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import json
import os
import statistics
import subprocess
import sys
import tempfile
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from augsuite import domains, git, implementations, results, results_file
from augsuite.cli import flags
from augsuite.errors import UsageError
from augsuite.plan import sources
from augsuite.plan.jobs import SUITES
from augsuite.results import Row, Status
from augsuite.text import one_line
from augsuite.timing.gate import FEWEST_ROUNDS, bracket_rank

_GOOD, _BAD, _UNTESTABLE = 0, 1, 125
_MOST_RUNS, _MOST_PAIRS = 3, 24


class _Untestable(Exception):
    pass


def run(arguments: Sequence[str], program: str) -> int:
    given = _parser(program).parse_args(arguments)
    theirs = flags.runner_parser(domains.load(given.suite), f"{program} {given.suite}").parse_args(given.words)
    try:
        status, why = _judge(given, theirs)
    except _Untestable as error:
        status, why = _UNTESTABLE, f"cannot be tested: {error}"
    print(one_line(why))
    return status


def _parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        usage="git bisect run %(prog)s --row NAME [options] SUITE [the runner's flags]",
        description="Say whether one row is good at the commit that is checked out. A night gives the whole command.",
        epilog="exit status: 0 good; 1 bad; 125 this commit cannot be tested; 128 bad usage, which ends the search",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--row", required=True, metavar="NAME", help="the row's QA name")
    add("--build", metavar="COMMAND", help="a shell command that builds a commit, run in the tree's top folder")
    add("--good", metavar="COMMIT", help="look for a slowdown against this commit, and not for a failure")
    add("--limit", type=_limit, default=1.1, metavar="X", help="bad is over X times its time (default: 1.1)")
    add("suite", choices=SUITES, metavar="SUITE", help=", ".join(SUITES))
    add("words", nargs=argparse.REMAINDER, metavar="FLAGS", help="as for that suite's runner")
    return parser


def _limit(text: str) -> float:
    if not (ratio := flags.float_or_nan(text)) > 1:
        raise argparse.ArgumentTypeError(f"must be a ratio above 1, not {text!r}")
    return ratio


@dataclass(frozen=True)
class _Trial:
    """Runs the row in a new process, and writes nothing into the repository."""

    suite: str
    words: Sequence[str]
    name: str
    scratch: Path

    def row(self, *more: str, imports: Sequence[Path] = ()) -> Row:
        """Raises _Untestable if the row did not run. `imports` are folders to take modules from first."""
        output = Path(tempfile.mkdtemp(dir=self.scratch))
        # Python would take the byte code of another commit for that of a file of the same size and second.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        if imports:
            environment["PYTHONPATH"] = os.pathsep.join(
                filter(None, [*map(str, imports), os.environ.get("PYTHONPATH")])
            )
        command = [sys.executable, "-P", "-m", "augsuite", self.suite, *self.words, *more, "--output_path", str(output)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
        if not (output / results_file.FILE_NAME).exists():
            raise _Untestable(" ".join(done.stderr.splitlines()[-1:]) or f"the run ended with {done.returncode}")
        row = next((row for row in results_file.load(output).rows if row.qa_name == self.name), None)
        if row is None or row.status is Status.SKIPPED:
            raise _Untestable(f"{self.name} was skipped: {row.reason}" if row else f"the run has no row {self.name}")
        return row

    def timing(self, *more: str, imports: Sequence[Path] = ()) -> results.Timing:
        row = self.row("--test_type", "1", "--qa_mode", "0", *more, imports=imports)
        if row.is_bad or row.timing is None:
            raise _Untestable(f"{self.name} {row.status.lower()}, so it has no time: {row.reason}")
        return row.timing


def _judge(given: argparse.Namespace, theirs: argparse.Namespace) -> tuple[int, str]:
    if (top := git.top_of(Path.cwd())) is None:
        raise UsageError("this folder is in no git repository")
    _build(given.build, top, "this commit")
    if (path := sources.locate(theirs.impl, theirs.rpp_lib)) is None:
        raise _Untestable(f"there is no {theirs.impl}")
    if not given.build and not (path.is_relative_to(top) and git.is_tracked(top, path)):
        raise UsageError(f"{path} is not tracked in {top}, so every commit would test the same code: give --build")
    with tempfile.TemporaryDirectory(prefix="augsuite-bisect-") as scratch:
        trial = _Trial(given.suite, given.words, given.row, Path(scratch))
        if given.good is None:
            row = trial.row()
            return (_BAD, f"bad: {row.qa_name}: {row.reason}") if row.is_bad else (_GOOD, f"good: {row.qa_name} passed")
        if not path.is_relative_to(top):
            raise UsageError(f"{path} lies outside {top}, so the good commit cannot have its own: install it with -e")
        with _worktree(top, given.good, Path(scratch) / "good") as tree:
            try:
                _build(given.build, tree, f"the good commit {given.good}")
            except _Untestable as error:  # that would be so at every step
                raise UsageError(str(error)) from None
            return _verdict(_ratios(trial, theirs, path, top, tree), given.limit)


def _ratios(trial: _Trial, theirs: argparse.Namespace, path: Path, top: Path, tree: Path) -> Iterator[list[float]]:
    """Yield series of our times over those of the good commit, whose worktree is `tree`."""
    is_file = implementations.is_file(theirs.impl)
    # A link such as libmine.so may lead to a file of another version there.
    named = Path(os.path.abspath(theirs.impl if is_file else theirs.rpp_lib or path))
    named = named if named.is_relative_to(top) and (is_file or theirs.impl == "rpp") else path
    if not (good := tree / named.relative_to(top)).exists():
        raise UsageError(f"the good commit has no {named.relative_to(top)}")
    folders = _import_folders(top)
    if theirs.impl == "rpp" or (is_file and not (theirs.impl.endswith(".py") and folders)):
        return _in_rounds(trial, good)
    folders = folders if is_file else [path.parent, *folders]
    return _in_turns(
        lambda: trial.timing(imports=folders),
        lambda: trial.timing(*["--impl", str(good)] * is_file, imports=[tree / f.relative_to(top) for f in folders]),
    )


def _import_folders(top: Path) -> list[Path]:
    """List the repository's folders that Python imports from, as after `pip install -e`."""
    folders = [Path(entry).resolve() for entry in sys.path]
    for package in importlib.metadata.distributions():
        with contextlib.suppress(LookupError, TypeError, ValueError):
            origin = json.loads(package.read_text("direct_url.json") or "{}")
            if origin["dir_info"]["editable"]:
                folders.append(Path(urllib.parse.unquote(origin["url"].removeprefix("file://"))).resolve())
    return [each for each in dict.fromkeys(folders) if each.is_relative_to(top) and git.is_tracked(top, each)]


def _build(command: str | None, tree: Path, what: str) -> None:
    if command and (status := subprocess.run(command, shell=True, cwd=tree, check=False).returncode):
        if status in (126, 127):
            raise UsageError(f"--build {command} cannot be run")
        raise _Untestable(f"the build of {what} ended with {status}")


@contextlib.contextmanager
def _worktree(top: Path, revision: str, tree: Path) -> Iterator[Path]:
    if (found := git.commit_of(top, revision)) is None:
        raise UsageError(f"{top} has no commit {revision}: a shallow clone needs `git fetch --unshallow`")
    if git.ask(top, "worktree", "add", "--detach", str(tree), found[0], timeout=None) is None:
        raise UsageError(f"git cannot make a worktree of {revision} in {tree}")
    try:
        yield tree
    finally:
        git.ask(top, "worktree", "remove", "--force", str(tree), timeout=None)


def _in_rounds(trial: _Trial, good: Path) -> Iterator[list[float]]:
    """Time a file with the good commit's as its baseline, so that both have the same load in each round."""
    for _ in range(_MOST_RUNS):
        timing = trial.timing("--baseline", str(good))
        if not timing.baselines:
            raise _Untestable(f"{good.name} of the good commit did not do the row's work")
        yield [ours / theirs for ours, theirs in zip(timing.samples_ms, timing.baselines[0].samples_ms, strict=False)]


def _in_turns(ours: Callable[[], results.Timing], good: Callable[[], results.Timing]) -> Iterator[list[float]]:
    """A process has only one package of a name, so each commit gets its own, and they take turns to go first."""
    for pair in range(_MOST_PAIRS):
        times = {each: each().median_ms for each in ((ours, good), (good, ours))[pair % 2]}
        yield [times[ours] / times[good]]


def _verdict(series: Iterator[list[float]], limit: float) -> tuple[int, str]:
    """Measure until the median ratio is 99 % sure to lie on one side of the limit."""
    ratios: list[float] = []
    for more in series:
        ratios = sorted([*ratios, *more])
        said = f"{statistics.median(ratios):.2f} times the good commit's time, with a limit of {limit:g}"
        if len(ratios) >= FEWEST_ROUNDS:
            rank = bracket_rank(len(ratios))
            if ratios[rank - 1] > limit:
                return _BAD, f"bad: {said}"
            if ratios[-rank] <= limit:
                return _GOOD, f"good: {said}"
    raise _Untestable(f"noise leaves it open: {said}")
