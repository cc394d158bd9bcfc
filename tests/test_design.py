"""The shape of the code: imports run one way, and no renderer knows an op."""

import ast
import graphlib
import re
from pathlib import Path

import numpy as np
import pytest

import augprim as ap
from augprim.compiler.expr.primitives import PRIMITIVES

ROOT = Path(__file__).resolve().parents[1]
KERNELS, UTILITIES = ROOT / "kernels", ROOT / "utilities"

# From the bottom up: a part imports only from earlier lines. So the back ends share only the writing of host code.
# A module belongs to the longest name that holds it.
LAYERS = {
    "augprim": [
        "quota",
        "batches.devices batches.formats threads",
        "batches.placement",
        "batches.size_limits compiler.cache compiler.expr",
        "compiler.kernel",
        "compiler.interpreter compiler.passes",
        "compiler.kinds compiler.tracer",
        "host.llvm",
        "compiler.volume_tracer host cuda",
        "backends",
        "batches debug",
        "calls readers",
        "image voxel audio nd expr",
    ],
    "augsuite": [
        "conventions errors git interrupts source text engine.workers.process_group",
        "bundled cli.dependencies decorators npy references plan.jobs timing",
        "saving machine cases results plan.options",
        "samples backends results_file reports.own_files",
        "domains implementations",
        "reports",
        "plan",
        "engine.cache engine.outcomes",
        "engine.inputs engine.workers",
        "engine.expected",
        "engine.check",
        "engine.hand_over",
        "engine",
        "runner",
        "decode",
        "nightly",
        "cli",
        "__main__",
    ],
}

# What augsuite may take from augprim besides its public names, and what for.
INTERNALS = {
    "augprim.batches.formats": "the records of layouts and depths",
    "augprim.debug": "profiling, and compiling ahead of the timed calls",
    "augprim.batches.devices": "the array that a user's function of one sample returns",
    "augprim.quota": "the cores and memory that a container allows",
    "augprim.readers": "a volume's header, the readers' limits for .npy files, and which decoders ran",
}


def modules(root):
    return {
        ".".join(p.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): p for p in root.rglob("*.py")
    }


MODULES = modules(KERNELS) | modules(UTILITIES)


def imports(path):
    """The modules that a file imports, within functions and for the type checker too."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            found |= {name if (name := f"{node.module}.{a.name}") in MODULES else node.module for a in node.names}
    return found


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.fixture(scope="module")
def graph():
    return {name: imports(path) for name, path in MODULES.items()}


def edges(graph, source, target):
    return [(name, to) for name in graph if within(name, source) for to in sorted(graph[name]) if within(to, target)]


def test_no_modules_import_each_other(graph):
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, which names them


@pytest.mark.parametrize("package", LAYERS)
def test_imports_run_down_the_layers(graph, package):
    levels = {f"{package}.{part}": level for level, line in enumerate(LAYERS[package]) for part in line.split()}

    def part_of(name):
        return max((part for part in levels if within(name, part)), key=len)  # a new part needs a place in LAYERS

    pairs = [pair for pair in edges(graph, package, package) if package not in pair]
    parts = {pair: tuple(map(part_of, pair)) for pair in pairs}
    assert parts and [pair for pair, (a, b) in parts.items() if a != b and levels[a] <= levels[b]] == []


def test_augprim_knows_nothing_of_the_suite(graph):
    assert edges(graph, "augprim", "augsuite") == []


def test_the_references_reach_nothing_of_augprim(graph):
    assert edges(graph, "augsuite.references", "augprim") == []
    assert edges(graph, "augsuite.references", "augsuite") == edges(graph, *["augsuite.references"] * 2) != []


def test_the_suite_takes_few_internals(graph):
    public = {"augprim", *(f"augprim.{name}" for name in ap.__all__)}
    # The doctor's very job is to look inside.
    taken = [(name, to) for name, to in edges(graph, "augsuite", "augprim") if not within(name, "augsuite.cli.doctor")]
    assert [(name, to) for name, to in taken if to not in public and not within(to, *INTERNALS)] == []


@pytest.mark.parametrize("package", ["compiler", "host", "cuda"])
def test_no_renderer_knows_an_ops_name(package):
    names = {name for domain in (ap.image, ap.voxel, ap.audio, ap.nd) for name in domain.__all__}
    # Many an op is named by a word that the renderers use in its own sense, such as "copy". That may be no string.
    compound = {name for name in names if "_" in name and not hasattr(np, name)}
    for path in (KERNELS / "augprim" / package).rglob("*"):
        if path.suffix in (".py", ".cuh"):
            text = path.read_text(encoding="utf-8")
            assert not set(re.findall(r"\w+", text)) & compound, path.name
            assert not set(re.findall(r'"(\w+)"', text)) & names - set(PRIMITIVES), path.name
