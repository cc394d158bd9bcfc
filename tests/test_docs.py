"""The manual is true: its links lead somewhere, its examples run, and its commands and flags are the parsers' own."""

import argparse
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import nibabel
import numpy as np
import pytest
from PIL import Image

import augsuite
from augsuite.cli.commands import _COMMANDS
from augsuite.engine.hand_over import failures

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SCRIPTS = {"runTests": "image", "runVoxelTests": "voxel", "runAudioTests": "audio", "runMiscTests": "misc"}
SUITES = list(SCRIPTS.values())


class Block(NamedTuple):
    page: str
    language: str
    text: str


BLOCKS = [
    Block(name, language, textwrap.dedent(text))
    for name, page in PAGES.items()
    for language, text in re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
]


def block(page, words):
    """The one block of that page which has those words."""
    (found,) = (each for each in BLOCKS if each.page == page and words in each.text)
    return found


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Runs the test among the files that the examples name."""
    paths = [ROOT / "kernels", ROOT / "utilities", *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, paths)))
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for n, name in enumerate(["a.jpg", "b.jpg", *(f"photos/{n}.jpg" for n in range(10))]):
        Image.fromarray(np.random.default_rng(n).integers(0, 256, (300 + 7 * n, 400 - 5 * n, 3), np.uint8)).save(name)
    nibabel.save(nibabel.Nifti1Image(np.ones((20, 16, 12), np.float32), np.eye(4)), "scan.nii")
    for each in BLOCKS:
        if named := re.match(r"(?:#|//) (\w+\.(?:py|c|cu))\n", each.text):
            Path(named[1]).write_text(each.text)


# The pages


def test_the_table_of_cases_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_cases.py"))["page"]()
    assert PAGES["cases.md"].read_text() == page, "run: make derived"


@pytest.mark.parametrize("page", [*PAGES.values(), ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_the_source_files_that_are_named_exist(page):
    homes = [ROOT, ROOT / "kernels" / "augprim", ROOT / "utilities" / "augsuite"]
    for name in re.findall(r"`([a-z_]+/[a-z_/]+\.py)`", page.read_text()):
        assert any((home / name).exists() for home in homes), name


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES["README.md"].read_text(), re.MULTILINE)
    assert {"README.md", *listed} == set(PAGES)


# Python

LOADER = block("pipelines.md", "DataLoader")
UNDER_PYTEST = block("ci.md", "as_tests")
NEW_OP = [each for each in BLOCKS if each[:2] == ("architecture.md", "python")]


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(each, id=each.page, marks=[pytest.mark.gpu] * (".gpu()" in each.text))
        for each in BLOCKS
        if each.language == "python" and each not in [LOADER, UNDER_PYTEST, *NEW_OP]
    ],
)
def test_an_example_runs_and_prints_what_the_page_shows(folder, capsys, example):
    exec(example.text, {"__name__": "example"})
    shown = BLOCKS[BLOCKS.index(example) + 1].text if "print(" in example.text else ""
    assert capsys.readouterr().out == shown


def test_the_contributors_op_agrees_with_its_reference():
    function, rest = {"__name__": "example"}, {}
    exec(NEW_OP[0].text, function)
    exec("".join(each.text for each in NEW_OP[1:]), rest)
    picture = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    expected = np.rint(rest["dim"](picture.astype(float), share=0.25))
    assert np.array_equal(function["dim"](picture, share=0.25), expected)


_LOADED = """
assert [len(batch) for batch in batches] == [4, 4, 2] and preview.shape == (10, 3, 224, 224)
for got, wanted in zip(torch.cat(batches), preview, strict=True):
    assert torch.equal(got, wanted) or torch.equal(got, wanted.flip(2))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("worker_threads", [1, 3])
def test_the_data_loader_runs(folder, worker_threads):
    pytest.importorskip("torch", reason="needs PyTorch")
    assert "set_num_threads(1)" in LOADER.text
    example = LOADER.text.replace("set_num_threads(1)", f"set_num_threads({worker_threads})")
    # Several threads whatever the machine, so that the parent has a pool when it forks.
    script = f"import augprim\naugprim.set_num_threads(4)\n{example}{_LOADED}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


# Commands and flags


class Parsed(BaseException):
    """Stops a command once its own parser has read its flags."""


def parse(command, *words):
    """The command's real parser, and the words that it does not know. Nothing is run."""
    real = argparse.ArgumentParser.parse_known_args

    def parse_and_stop(parser, args=None, namespace=None):
        if parser.prog == "augsuite" or not parser.add_help:  # these only pick the command, or look for its folder
            return real(parser, args, namespace)
        parser.allow_abbrev = False
        raise Parsed(parser, real(parser, args, namespace)[1] if words else [])

    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", parse_and_stop), pytest.raises(Parsed) as stop:
        augsuite.main([command, *words])
    return stop.value.args


def commands(page):
    """The words of each command line, in a block, indented or inline, without its comment and its redirections."""
    start = rf"(?:^ *|`|/bin/|run: |nvtx )(?:augsuite (\w+)|python ({'|'.join(SCRIPTS)})\.py)"
    for command, script, rest in re.findall(rf"{start}([^`#>\n]*)", page.read_text(), re.MULTILINE):
        if command != "and":  # the README's title
            yield [command or SCRIPTS[script], *shlex.split(re.sub(r"[][]", "", rest))]


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_command_lines_are_accepted(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a command claims its --output_path before it reads its other flags
    for words in commands(page):
        _, unknown = parse(*words)
        if unknown and words[0] == "nightly":  # which hands them on to the runners
            unknown = min((parse(suite, *unknown)[1] for suite in SUITES), key=len)
        assert not unknown, words


def test_every_command_has_an_example(capsys):
    augsuite.main(["nothing"])
    offered = set(re.findall(r"\w+", capsys.readouterr().err.partition("choose from")[2]))
    assert {words[0] for page in PAGES.values() for words in commands(page)} == offered


def test_the_flags_that_are_named_exist_and_help_describes_every_flag():
    parsers = [parse(command)[0] for command in _COMMANDS]
    assert [action.dest for parser in parsers for action in parser._actions if not action.help] == []
    real = {flag for parser in parsers for flag in parser._option_string_actions}
    real |= {flag for path in ROOT.glob("benchmarks/*.py") for flag in re.findall(r'"(--[\w-]+)"', path.read_text())}
    real |= {"--basetemp", "--lf"}  # pytest's
    real |= {"--host", "--dashboard-address", "--no-dashboard", "--nworkers", "--resources"}  # Dask's
    for page in [*PAGES.values(), ROOT / "CHANGELOG.md"]:
        assert not set(re.findall(r"`(--[\w-]+)", page.read_text())) - real, page.name


# The first steps, through a shell as a reader would type them


def follow(example, narrowing=""):
    """Runs a block of commands up to the first that fails. `narrowing` is added to each, to keep it short."""
    python = shlex.quote(sys.executable)
    names = f'python() {{ {python} "$@"; }}; augsuite() {{ python -m augsuite "$@" {narrowing}; }}'
    done = subprocess.run(["sh", "-ec", f"{names}\n{example.text}"], capture_output=True, text=True, timeout=300)
    return done.returncode, done.stdout + done.stderr


def rows_that_ran(folder):
    return [row for row in json.loads(Path(folder, "results.json").read_text())["rows"] if row["status"] != "SKIPPED"]


def test_the_main_job(folder):
    narrowing = "--layouts PKD3 --variants Bilinear --num_runs 1 --jobs 0 --output_path out"
    status, said = follow(block("README.md", "--case_list 21 36"), narrowing)
    # A busy machine may spoil the verdict on speed, and only that.
    assert status == 0 or (status == 1 and said.count("FAILED!") == said.count(": slower than")), said
    assert {row["name"] for row in rows_that_ran("out") if row["baselines"]} == {"resize", "color_twist"}


def test_voxel_qa_on_a_real_scan(folder):
    status, said = follow(
        block("README.md", "$MRI"), "--case_list flip_voxel --layouts PLN1 --jobs 0 --output_path out"
    )
    assert status == 0, said
    assert {(row["status"], row["oracle"]) for row in rows_that_ran("out")} == {("PASSED", "reference")}


def test_a_night_writes_its_page(folder):
    narrowing = "--backend host --layouts PLN1 --bit_depths U8 --size 32 32 --num_runs 1 --jobs 0"
    status, said = follow(block("README.md", "augsuite nightly"), narrowing)
    assert status == 0, said
    assert "brightness" in Path("nights/index.html").read_text()


def test_the_readme_quotes_what_a_run_says(folder, capsys, monkeypatch):
    monkeypatch.setitem(failures._ROW_S, "host", 40)  # or a busy machine would stop the shrinking early
    _, *words = block("README.md", "--impl mine.py").text.split()
    status = augsuite.main([*words, "--jobs", "1", "--layouts", "PKD3", "--bit_depths", "U8"])
    said = capsys.readouterr().out
    quoted = " ".join(block("README.md", "FAILED!").text.split())
    assert status == 1 and re.search(".*".join(map(re.escape, quoted.split("[…]"))), " ".join(said.split())), said


def test_the_planted_bug_is_found_and_its_mending_passes(folder):
    check = block("README.md", "--impl mine.py")
    status, said = follow(check, "--jobs 0 --output_path before")
    assert status == 1 and "biased, as if truncated" in said, said
    assert {(row["status"], row["max_error"]) for row in rows_that_ran("before")} == {("FAILED", 1)}

    Path("mine.py").write_text(re.sub(r"(np\.clip\(.*255\))", r"np.rint(\1)", Path("mine.py").read_text()))
    status, said = follow(check, "--jobs 0 --output_path after")
    assert status == 0 and len(rows_that_ran("after")) == 6, said
    status, said = follow(block("own-kernels.md", "--impl mine.py"), "--jobs 0 --layouts PKD3 --num_runs 1")
    assert status == 1 and said.count("FAILED!") == 1 and "slower than augprim" in said, said


def test_the_planted_bug_becomes_a_known_failure(folder):
    write, check = (Block("ci.md", "sh", line) for line in block("ci.md", "--write_known").text.splitlines())
    assert [follow(each, "--jobs 0 --quick --layouts PLN1")[0] for each in (write, check)] == [1, 0]


def test_pytest_finds_the_planted_bug(folder):
    example = block("ci.md", "pytest test_mine.py")
    status, said = follow(example._replace(text=f"python -m {example.text}"))
    assert status == 1 and "2 failed" in said and "biased, as if truncated" in said, said


def test_the_function_of_a_batch_passes(folder):
    status, said = follow(block("own-kernels.md", "--impl batched.py"), "--jobs 0 --sweep 10")
    assert status == 0, said


def test_the_marked_function_passes_with_its_reasons(folder):
    status, said = follow(block("own-kernels.md", "--impl opencv_way.py"), "--jobs 0 --layouts PKD3 --output_path out")
    assert status == 0, said
    assert ["OpenCV's cubic" in row["reason"] for row in rows_that_ran("out")] == [True, True]


def test_the_defined_filter_passes_the_case_of_the_other_page(folder):
    op = block("own-ops.md", "def bilateral").text.partition("smooth =")[0]
    Path("my_bilateral.py").write_text(op.replace("def bilateral", "def image_bilateral"))
    narrowing = "--jobs 0 --layouts PKD3 --bit_depths F32 --output_path out"
    status, said = follow(block("own-cases.md", "--impl my_bilateral.py"), narrowing)
    assert status == 0 and rows_that_ran("out"), said


def follow_with_compiler(compiler, output, narrowing):
    if sys.platform != "linux" or not shutil.which(compiler):
        pytest.skip(f"needs {compiler}, on Linux")
    example = block("c-kernels.md", f"-o {output}")
    header, build, check = example.text.splitlines()
    return follow(example._replace(text=f"{header}\n{build}\n{check} {narrowing} --output_path out"))


def test_the_avx2_kernel_passes_and_is_timed(folder):
    if not {"avx2", "fma"} <= set(Path("/proc/cpuinfo").read_text().split() if sys.platform == "linux" else ()):
        pytest.skip("needs AVX2 and FMA, on Linux")
    status, said = follow_with_compiler("cc", "libmine.so", "--jobs 0 --bit_depths U8")
    assert status == 0 and len(rows_that_ran("out")) == 3, said
    narrowing = "--jobs 0 --layouts PLN1 --num_runs 1 --size 64 64 --output_path timed"
    status, said = follow(block("c-kernels.md", "--baseline augprim"), narrowing)
    assert status == 0 and rows_that_ran("timed")[0]["baselines"], said


def test_the_cuda_kernel_builds_and_declines_the_host(folder):
    narrowing = "--jobs 0 --backend host --sweep 1 --quick --layouts PLN1 --bit_depths U8"
    _, said = follow_with_compiler("nvcc", "libmine_cuda.so", narrowing)
    assert "returned AUG_DECLINED" in said and "add --backend gpu" in said, said


@pytest.mark.gpu
def test_the_cuda_kernel_passes_is_timed_and_a_stride_bug_in_it_is_found(folder):
    status, said = follow_with_compiler("nvcc", "libmine_cuda.so", "--jobs 1 --bit_depths U8")
    assert status == 0 and len(rows_that_ran("out")) == 5, said
    narrowing = "--impl libmine_cuda.so --backend gpu --jobs 1 --layouts PLN1 --num_runs 3 --output_path timed"
    status, said = follow(block("c-kernels.md", "--baseline augprim"), narrowing)
    assert status == 0 and rows_that_ran("timed")[0]["baselines"], said
    Path("mine.cu").write_text(Path("mine.cu").read_text().replace("row(t.strides[0])", "row(t.shape[1])"))
    status, said = follow_with_compiler("nvcc", "libmine_cuda.so", "--jobs 1 --bit_depths U8 --layouts PLN1")
    assert status == 1 and "the strides" in said, said


def test_goldens_of_ones_own_are_used(folder):
    for path in sorted(Path("photos").iterdir())[2:]:
        path.unlink()
    status, said = follow(block("checks.md", "augsuite goldens"), "--case_list bitwise_not")
    assert status == 0, said
    assert "golden" in {row["oracle"] for row in rows_that_ran(next(Path().glob("QA_RESULTS_*")))}
