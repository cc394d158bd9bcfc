"""What a run says that it tested, the commits of a finding, `augsuite bisect` and summary.md."""

import dataclasses
import datetime
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import augsuite
from augsuite import results, results_file
from augsuite.cli import bisect, dependencies
from augsuite.nightly import bisect_command, findings, history
from augsuite.nightly import markdown as night_markdown
from augsuite.nightly.history import Finding
from augsuite.plan import sources
from augsuite.plan.jobs import SUITES, Mode
from augsuite.reports import markdown
from augsuite.results import Status
from augsuite.source import Source

STORED = Path(__file__).parents[2] / "stored" / "format1"
ONE_ROW = ["--case_list", "brightness", "--layouts", "PKD3", "--bit_depths", "U8", "--size", "16", "16"]
ONE_ROW += ["--threads", "1", "--jobs", "0", "--quick"]
ODD = "@octocat #1 <img src=x> [a](http://example.invalid) `` *b* | \x1b[31m\n# c " + "`" * 200


def git(folder, *words):
    named = ["-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(
        ["git", *named, *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(folder, subject="work"):
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", subject)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """A repository, as the current folder, with `augsuite` on the PATH."""
    (top := tmp_path / "my repo").mkdir()
    git(top, "init")
    (program := tmp_path / "augsuite").write_text(
        f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m augsuite "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(top)
    return top


def test_the_commit_is_that_of_the_implementation(repo, tmp_path, monkeypatch):
    Path("mine.py").touch()
    assert sources.describe("mine.py").commit == ""  # there is none yet
    first, head = commit(repo), commit(repo, "odd \x1b[31m <b> é")
    found = sources.describe("mine.py")
    assert (found.commit, found.subject, found.dirty) == (head, r"odd \x1b[31m <b> é", False)
    assert sources.describe("mine").commit == head
    assert sources.describe("mine.py", by_hand="HEAD~").commit == first
    assert sources.describe("mine.py", by_hand="--build 7").commit == "--build 7"

    git(tmp_path, "clone", "--depth", "1", repo.as_uri(), "shallow")
    git(tmp_path / "shallow", "checkout", "--detach")
    git(tmp_path / "shallow", "remote", "set-url", "origin", "https://me:secret@example.invalid/a.git")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "of a hook"))
    found = sources.describe(str(tmp_path / "shallow" / "mine.py"))
    assert found.commit == head and not re.search("secret|example", repr(found))
    monkeypatch.setenv("PATH", "")
    assert sources.describe("mine.py") == Source("mine.py", path=str(repo / "mine.py"))


def test_only_the_users_changes_count(repo):
    Path("mine.py").touch()
    commit(repo)
    for name in ("out/a.txt", "__pycache__/a.pyc", "OUTPUT_1/.augsuite", "h/nights/2025-01-06_02-00-00.000000Z/a"):
        Path(name).parent.mkdir(parents=True)
        Path(name).touch()
    assert not sources.describe("mine.py", output=Path("out")).dirty
    assert sources.describe("mine.py").dirty and sources.describe("mine.py", output=repo).dirty
    Path("mine.py").write_text("changed = 1")
    assert sources.describe("mine.py", output=Path("out")).label.endswith("+changes")


def test_a_build_belongs_to_the_repository_and_an_environment_does_not(repo, monkeypatch):
    Path(".gitignore").write_text("build\n")
    head = commit(repo)
    for name in ("build/librpp.so.2.1", "env/pyvenv.cfg", "env/lib/libmine.so", "env/lib/site-packages/theirs.py"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("code")
    Path("build/librpp.so").symlink_to("librpp.so.2.1")
    monkeypatch.setenv("RPP_LIB", "build/librpp.so")
    for name in ("rpp", "build/librpp.so"):
        found = sources.describe(name)
        assert (found.commit, found.version, found.sha256) == (head, "2.1", hashlib.sha256(b"code").hexdigest())
    assert sources.describe("env/lib/libmine.so").commit == ""

    (info := Path("env/lib/site-packages/theirs-1.5.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.5\n")
    (info / "top_level.txt").write_text("theirs\n")
    (info / "entry_points.txt").write_text("[augsuite.implementations]\nplugged = theirs\n")
    origin = {"url": "https://me:secret@example.invalid/a.git", "vcs_info": {"commit_id": "ab" * 20}}
    (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(info.parent.absolute())
    found = sources.describe("plugged")
    assert (found.commit, found.version, found.repository) == ("ab" * 20, "1.5", "") and "secret" not in repr(found)


def bisected(summary):
    """Run the command that a summary.md gives. Return the commit that git blames, and all that it printed."""
    (command,) = re.findall(r"Find the commit: `(.*)`", Path(summary).read_text())
    done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return re.findall(r"(\w+) is the first '?bad'? commit", done.stdout), done.stdout


def test_a_failure_is_one_finding_whose_command_finds_the_commit(repo, kernel, monkeypatch, capsys):
    monkeypatch.setattr("augsuite.nightly.run_night._QUICK_S", 0)
    night = ["nightly", "--history", "h", "--suites", "image", "--impl", "mine.py", "--baseline", "mine.py", *ONE_ROW]
    kernel(name="my repo/mine.py")
    good = commit(repo)
    assert augsuite.main(night) == 0
    Path(".git/info/exclude").write_text("h\n")
    commit(repo)
    kernel(after="last[...] //= 2", name="my repo/mine.py")
    culprit, bad = commit(repo), commit(repo)
    assert augsuite.main(night) == 1
    commit(repo)
    assert augsuite.main(night) == 1
    assert f"last good {good[:12]}, first bad {bad[:12]}" in capsys.readouterr().out

    latest, first_bad, _ = history.History(Path("h")).nights()
    assert latest.count(Status.FAILED) == 2 and latest.count_findings() == {Finding.STILL_FAILING: 1}
    since = latest.rows[0].since
    assert (since.night, since.last_good.commit, since.first_bad.commit) == (first_bad.started, good, bad)
    assert bisected("h/summary.md")[0] == [culprit]


def test_the_command_of_a_slowdown_finds_the_commit(repo, kernel, tmp_path):
    def timed(folder):
        words = ["--impl", "mine.py", "--test_type", "1", "--num_runs", "15", "--output_path", tmp_path / folder]
        stored = results_file.to_json(augsuite.run(["image", *ONE_ROW, *words]))
        # One measurement on a busy machine may be only a suspect, and it is the search that is tested here.
        stored["rows"][0] |= {"iqr_ms": 0.0, "yardsticks": {"copy": 1.0 if folder == "a" else 6.0}}
        (tmp_path / folder / "results.json").write_text(json.dumps(stored))

    kernel(before="time.sleep(0.002)", name="my repo/mine.py")
    commit(repo)
    timed("a")
    commit(repo)
    kernel(before="time.sleep(0.0150)", name="my repo/mine.py")
    culprit, _ = commit(repo), commit(repo)
    timed("b")
    assert augsuite.main(["compare", *(str(tmp_path / each) for each in "ab"), "--summary", "../change.md"]) == 1
    blamed, printed = bisected("../change.md")
    assert blamed == [culprit] and "good: " in printed and "bad: " in printed
    assert len(git(repo, "worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("suite", SUITES)
def test_the_command_selects_its_row_in_every_format_and_gives_each_flag_once(make_plan, suite):
    stored, plan = results_file.load(STORED / "qa"), make_plan("--qa_mode", 1, suite=suite)
    flags = "--qa_mode 1 --layouts PKD3 PLN1" if suite == "image" else "--qa_mode 1"
    run = dataclasses.replace(stored.run, suite=suite, tested=Source(repository="/r"), flags=flags)
    formats = ("input_layout", "output_layout", "input_depth", "output_depth")
    for variant in {tuple(getattr(each, name) for name in formats): each for each in plan.variants}.values():
        own = {name: getattr(variant, name) for name in formats} | plan.row_names(variant)
        words = words_of(dataclasses.replace(stored.rows[0], variant=variant.subvariant, **own), run)
        assert variant in make_plan(*words, suite=suite).variants, words


@pytest.mark.parametrize("suite", SUITES)
def test_plain_timing_has_the_row_of_a_slowdown_in_performance_qa(make_plan, suite):
    stored, flags = results_file.load(STORED / "performance_qa"), "--test_type 1 --qa_mode 1"
    plan = make_plan(*flags.split(), suite=suite)
    run = dataclasses.replace(stored.run, suite=suite, tested=Source(repository="/r"), flags=flags)
    formats = ("input_layout", "output_layout", "input_depth", "output_depth")
    for variant in {(each.case, each.subvariant): each for each in plan.variants}.values():
        own = {name: getattr(variant, name) for name in formats} | plan.row_names(variant)
        words = words_of(dataclasses.replace(stored.rows[0], variant=variant.subvariant, **own), run)
        timed = make_plan(*words, "--test_type", 1, "--qa_mode", 0, suite=suite)  # as `augsuite bisect` runs it
        assert own["qa_name"] in [timed.row_names(each)["qa_name"] for each in timed.variants], words


@pytest.mark.parametrize(("mode", "gate"), [(Mode.PERFORMANCE, ""), (Mode.PERFORMANCE_QA, "--qa_mode 1 ")])
def test_the_command_times_the_runs_batch_and_needs_no_list_of_known_failures(mode, gate):
    stored = results_file.load(STORED / "performance_qa")
    flags = "--test_type 1 --qa_mode 1 --impl /r/mine.py --known_failures /r/known.txt"
    run = dataclasses.replace(stored.run, mode=mode, batch_size=8, tested=Source(repository="/r"), flags=flags)
    assert shlex.join(words_of(stored.rows[0], run)).startswith(f"--test_type 1 {gate}--impl mine.py --batch_size 8 ")


def words_of(row, run):
    """The runner's flags in the command that looks for the row's commit."""
    judged = history.JudgedRow(history.SuiteRun(run, {}, [], "", ""), row, [])
    words = shlex.split(bisect_command.command(judged, Source(commit="a" * 40), Source(commit="b" * 40)))
    flags = [word for word in words if word.startswith("--")]
    assert len(flags) == len(set(flags)), words
    return words[words.index(run.suite) + 1 :]


@pytest.mark.parametrize("impl", ["mine", "adapter.py"])
def test_each_commit_is_timed_with_its_own_package(repo, monkeypatch, impl):
    def timing(self, *more, imports=()):
        text = (imports[0] / "mine" / "__init__.py").read_text()
        return results.Timing.of([float(text)], 1, 1, 1)

    (module := repo / "src" / "mine" / "__init__.py").parent.mkdir(parents=True)
    Path("adapter.py").write_text("from mine import *")
    module.write_text("1")
    good = commit(repo)
    monkeypatch.syspath_prepend(repo / "src")
    monkeypatch.setattr(bisect._Trial, "timing", timing)
    for time, status in (("1.05", 0), ("2", 1)):
        module.write_text(time)
        assert augsuite.main(["bisect", "--row", "a", "--good", good, "image", "--impl", impl]) == status


def test_what_cannot_be_tested_is_skipped_and_bad_usage_ends_the_search(repo):
    Path("mine.py").write_text("import nothing_of_this_name")
    commit(repo)
    Path("libmine.so").touch()

    def status(*own, impl="mine.py"):
        return augsuite.main(["bisect", "--row", "a", *own, "image", "--impl", impl, *ONE_ROW])

    assert status() == status("--build", "false") == status(impl="later.py") == 125
    assert status("--limt") == status("--good", "unknown") == status(impl="libmine.so") == 128
    with pytest.raises(bisect._Untestable, match="noise"):
        bisect._verdict(iter([[0.9, 1.5] * 10]), 1.2)


def test_a_missing_or_broken_package_blames_no_commit(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setitem(dependencies.PACKAGES, "nothing_of_this_name", "nothing")
        assert augsuite.main(["bisect", "--row", "a", "image"]) == 128
    assert "pip install nothing" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "augsuite.cli.bisect", None)
    monkeypatch.delattr("augsuite.cli.bisect")
    assert augsuite.main(["bisect", "--row", "a", "image"]) == 128
    assert "Traceback" in capsys.readouterr().err


def test_a_failure_is_dated_in_a_history_that_has_no_dates():
    latest, earlier, _ = history.History(STORED / "history").nights()
    failed = next(judged for judged in latest.rows if judged.row.is_bad)
    before = dataclasses.replace(latest, started=latest.started - datetime.timedelta(hours=1))
    findings.trace(failed, findings.read_histories([failed], [latest, before, earlier])[failed.key], latest)
    assert (failed.since.night, failed.since.bisect) == (before.started, "")


def test_users_text_stays_text_and_the_summary_stays_short():
    found = results_file.load(STORED / "qa")
    row = dataclasses.replace(found.rows[0], status=Status.FAILED, reason=ODD + "é" * 900, qa_name=ODD, title=ODD)
    rows = [*[row] * 3000, dataclasses.replace(row, known=ODD)]
    run = dataclasses.replace(found.run, impl=ODD, tested=Source(ODD, ODD, ODD), unchecked=ODD)
    found = dataclasses.replace(found, run=run, rows=rows)
    night = history.Night(datetime.datetime.now(), ODD, unchecked=ODD)
    for judged in night.add(found, ""):
        findings.judge(judged, findings.RowHistory())
        findings.trace(judged, findings.RowHistory(), night)
    for text in (markdown.of_run(found), night_markdown.document(night)):
        assert len(text.encode()) < 65_536 and "Failed: 3000 failed" in text and "1 known failure" in text
        spans = [span for block in MarkdownIt().parse(text) for span in block.children or ()]
        assert {span.type for span in spans} == {"text", "code_inline"}
        assert "\x1b" not in text and not any("octocat" in span.content for span in spans if span.type == "text")


def test_a_run_shows_its_commit_and_its_bases(repo, kernel, capsys):
    kernel(before="time.sleep(0.01)", name="my repo/mine.py")
    head, base = commit(repo), kernel(name="base.py")
    words = ["--impl", "mine.py", "--baseline", base, "--baseline_commit", "v1", "--num_runs", "9"]
    found = augsuite.run(["image", *ONE_ROW, *words, "--test_type", "1", "--qa_mode", "1", "--output_path", "."])
    assert results_file.load(repo).run == found.run and (found.run.tested.label, found.run.bases[0].label) == (
        head[:12],
        "v1",
    )
    summary = Path("summary.md").read_text()
    assert "Failed: 1 slower" in summary and "commit v1" in summary
    assert all(head[:12] in text for text in (summary, Path("report.html").read_text(), capsys.readouterr().out))


@pytest.mark.parametrize(
    "words",
    [["image", "--output_path", "."], ["nightly", "--history", "."], ["compare", "a", "b", "--summary", "summary.md"]],
)
def test_a_users_own_summary_stays(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    Path("summary.md").write_text("# Mine")
    assert augsuite.main(words) == 2 and "summary.md could be replaced" in capsys.readouterr().err
    assert Path("summary.md").read_text() == "# Mine"
