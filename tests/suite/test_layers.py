"""augsuite's imports run one way, those inside functions too."""

import ast
import graphlib
from pathlib import Path

import pytest

import augsuite

# From the bottom up. A part may import only those of the layers before its own.
LAYERS = [
    {"errors", "interrupts", "process_group", "text"},
    {"bundled", "dependencies", "adapters", "npy", "references", "jobs", "timing"},
    {"saving", "machine", "cases", "results"},
    {"samples", "backends", "reports", "ownership", "unchecked"},
    {"domains", "implementations", "stale_reports"},
    {"flags", "folders", "memory", "selection"},
    {"plan"},
    {"engine"},
    {"runner"},
    {"decode", "rank"},
    {"nightly", "doctor", "commands"},
    {"cli"},
    {"__init__"},
    {"__main__"},
]


@pytest.fixture(scope="module")
def imports():
    """For each module, those of ours that it imports. They go by their path, as ("engine", "bench")."""
    root = Path(augsuite.__file__).parent
    files = {path.relative_to(root).with_suffix("").parts: path for path in root.rglob("*.py")}

    def named(node):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            return [f"{node.module}.{alias.name}" for alias in node.names]
        return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []

    def module(name):
        parts = tuple(name.split(".")[1:])
        return next(own for stem in (parts, parts[:-1]) for own in (stem, (*stem, "__init__")) if own in files)

    return {
        own: {
            module(name)
            for node in ast.walk(ast.parse(path.read_bytes()))
            for name in named(node)
            if name.partition(".")[0] == "augsuite"
        }
        for own, path in files.items()
    }


def test_a_part_imports_only_the_layers_below_it(imports):
    height = {part: level for level, layer in enumerate(LAYERS) for part in layer}
    assert {own[0] for own in imports} <= height.keys(), "a new part needs a place in LAYERS"
    pairs = [(own, other) for own, others in imports.items() for other in others if other[0] != own[0]]
    assert (("runner",), ("plan",)) in pairs
    assert [(own, other) for own, other in pairs if height[other[0]] >= height[own[0]]] == []


def test_no_modules_import_each_other(imports):
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, which names them
