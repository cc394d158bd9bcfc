import json
import shutil
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

import augsuite
from augsuite import domains
from augsuite.cli import flags
from augsuite.engine.run_job import JobRunner
from augsuite.plan import own_cases, planner
from augsuite.plan.jobs import SUITES

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# A correct brightness that owes nothing to augprim's kernels, with a place at its end for a fault.
KERNEL = """
import ctypes, os, signal, time
import numpy as np
import augprim as ap

calls = 0

def per_sample(value, count):
    return value if isinstance(value, list) else [value] * count

def image_brightness(src, *, alpha, beta, out, roi=None, layout=None, dtype=None):
    global calls
    calls += 1
    {before}
    for x, y, a, b, r in zip(src, out, *(per_sample(value, len(src)) for value in (alpha, beta, roi))):
        x = x if src.layout[:3] == "PKD" else x.transpose(1, 2, 0)
        y = y if out.layout[:3] == "PKD" else y.transpose(1, 2, 0)
        if r:
            x = x[r[1] : r[1] + r[3], r[0] : r[0] + r[2]]
        levels = x.astype(float) * (255 if x.dtype.kind == "f" else 1) + 128 * (x.dtype.kind == "i")
        levels = np.clip(a * levels / (257 if x.dtype == np.uint16 else 1) + b, 0, 255)
        levels *= 257 if y.dtype == np.uint16 else 1
        y[...] = levels / 255 if y.dtype.kind == "f" else np.rint(levels) - 128 * (y.dtype.kind == "i")
    last = out.tensors[-1]
    {after}
    return out
"""


@pytest.fixture
def kernel(tmp_path):
    """Writes a user's implementation, with lines of code before and after its work, and gives its path."""

    def write(before="", after="", name="mine.py"):
        before, after = (textwrap.indent(code, "    ").lstrip() for code in (before, after))
        (tmp_path / name).write_text(KERNEL.format(before=before, after=after))
        return str(tmp_path / name)

    return write


@pytest.fixture
def make_plan():
    def make(*arguments, suite="image", edges=False):
        words = [*map(str, arguments), *["--quick"] * (not edges)]
        given = flags.runner_parser(domains.load(suite), "test").parse_args(words)
        own_cases.forget()
        return planner.make_plan(flags.to_options(suite, given))

    return make


@pytest.fixture
def outcomes(make_plan, tmp_path):
    """Runs a command line's jobs in this process, which spares starting a worker."""

    def run(*arguments, suite="image", edges=False):
        planned = make_plan(*arguments, suite=suite, edges=edges)
        job_runner = JobRunner(planned.settings)
        return [job_runner.run(job) for group in planned.groups(tmp_path) for job in group]

    return run


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs the whole runner in an empty folder. As in `make_plan`, the edge inputs must be asked for."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")

    def run(*arguments, suite="image", edges=False):
        before = set(Path().rglob("results.json"))
        status = augsuite.main([suite, *map(str, arguments), *["--quick"] * (not edges and suite in SUITES)])
        out, err = capfd.readouterr()
        done = SimpleNamespace(status=status, out=out, err=err, folder=None)
        for path in set(Path().rglob("results.json")) - before:
            done.folder, done.results = path.parent, json.loads(path.read_text())
            done.rows = done.results["rows"]
        return done

    return run


@pytest.fixture
def command(capfd):
    def run(*arguments):
        status = augsuite.main(list(map(str, arguments)))
        return SimpleNamespace(status=status, text="".join(capfd.readouterr()))

    return run


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if CHROMIUM is None:
        pytest.skip("no Chromium is on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error, show no dialog and fetch nothing else."""
    page, events = browser.new_page(), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda happened: events.append(happened))
    page.on("request", lambda request: request.is_navigation_request() or events.append(request))

    def visit(path):
        page.goto(path.resolve().as_uri())
        return page

    yield visit
    page.close()
    assert not events
