"""The names that RPP gives to the runs and folders of pictures and volumes alike."""

from __future__ import annotations

from pathlib import Path

from augsuite.cases import Case
from augsuite.plan.jobs import Variant


def depth_tag(case: Case, variant: Variant) -> str:
    return variant.input_depth.lower() if case.reduces else variant.depth_tag


def run_name(case: Case, variant: Variant, backend: str) -> str:
    layouts = f"{variant.input_layout}_to{variant.output_layout}"
    return f"{case.name}_{depth_tag(case, variant)}_Tensor_{backend.upper()}_{layouts}{variant.suffix}"


def group_folder(output: Path, case: Case, variant: Variant, backend: str) -> Path:
    """Of the previews."""
    return output / variant.input_layout / f"rpp_{backend}_{variant.input_layout.lower()}_{case.group}"
