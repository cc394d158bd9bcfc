"""The names that RPP's four test suites give to their folders, logs and runs. Users' scripts look for them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from augsuite.cases import Case
from augsuite.plan.jobs import Mode, Variant


class RppNames(NamedTuple):
    """One suite's names. In the strings, {} stands for the back end."""

    unit_folder: str
    qa_folder: str
    timing_folder: str
    program_name: str
    qa_name: Callable[[Case, Variant], str]
    has_layouts: bool = False

    def folder_prefix(self, mode: Mode, backend: str) -> str:
        folders = {Mode.UNIT: self.unit_folder, Mode.QA: self.qa_folder}
        return folders.get(mode, self.timing_folder).format(backend.upper())

    def program(self, backend: str) -> str:
        """Return RPP's name for the test program, which starts the names of the logs."""
        return self.program_name.format(backend)

    def run_name(self, case: Case, variant: Variant, backend: str) -> str:
        if not self.has_layouts:
            return self.qa_name(case, variant)
        layouts = f"{variant.input_layout}_to{variant.output_layout}"
        return f"{case.name}_{_depth_tag(case, variant)}_Tensor_{backend.upper()}_{layouts}{variant.suffix}"


def preview_folder(output: Path, case: Case, variant: Variant, backend: str) -> Path:
    return output / variant.input_layout / f"rpp_{backend}_{variant.input_layout.lower()}_{case.group}"


def voxel_name(case: Case, variant: Variant) -> str:
    """RPP's names have no depth, as it checks only F32."""
    return case.name if variant.input_depth == "F32" else f"{case.name}_{variant.depth_tag}"


def misc_depth(case: Case) -> str:
    """Return the input depth of RPP's QA of a misc case."""
    return "I16" if case.name == "log1p" else "F32"


def _depth_tag(case: Case, variant: Variant) -> str:
    return variant.input_depth.lower() if case.formats.reduces else variant.depth_tag


def _image_qa_name(case: Case, variant: Variant) -> str:
    layouts = variant.input_layout + ("" if case.formats.reduces else f"_to_{variant.output_layout}")
    return f"{case.name}_{_depth_tag(case, variant)}_Tensor_{layouts}{variant.suffix}"


def _voxel_qa_name(case: Case, variant: Variant) -> str:
    return f"{voxel_name(case, variant)}_Tensor_{variant.input_layout}{variant.suffix}"


def _audio_qa_name(case: Case, variant: Variant) -> str:
    return case.name + variant.suffix


def _misc_qa_name(case: Case, variant: Variant) -> str:
    """RPP's names lack the depth, and for log and log1p the rank. Those of its default run stay so."""
    suffix = "" if variant.subvariant == "2d" and case.sources.count == 1 else variant.suffix
    return case.name + suffix + ("" if variant.input_depth == misc_depth(case) else f"_{variant.depth_tag}")


IMAGE = RppNames(
    "OUTPUT_IMAGES_{}", "QA_RESULTS_{}", "OUTPUT_PERFORMANCE_LOGS_{}", "Tensor_{}", _image_qa_name, has_layouts=True
)
VOXEL = RppNames(
    "OUTPUT_VOXEL_{}",
    "QA_RESULTS_{}_VOXEL",
    "OUTPUT_PERFORMANCE_LOGS_{}_VOXEL",
    "Tensor_voxel_{}",
    _voxel_qa_name,
    has_layouts=True,
)
AUDIO = RppNames(
    "OUTPUT_AUDIO_{}", "QA_RESULTS_AUDIO_{}", "OUTPUT_PERFORMANCE_AUDIO_LOGS_{}", "Tensor_audio_{}", _audio_qa_name
)
MISC = RppNames(
    "QA_RESULTS_MISC_{}", "QA_RESULTS_MISC_{}", "OUTPUT_PERFORMANCE_MISC_LOGS_{}", "Tensor_misc_{}", _misc_qa_name
)
