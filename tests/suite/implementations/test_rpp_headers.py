"""The bindings against the headers of an RPP of any known version, in the folder that $RPP_API names."""

import ctypes
import enum
import os
import subprocess
from pathlib import Path

import pytest

from augsuite import domains
from augsuite.engine.run_job import JobRunner
from augsuite.implementations.rpp import audio, definitions, headers, library
from augsuite.implementations.rpp.interface import Function
from augsuite.plan.jobs import SUITES

API = Path(os.environ.get("RPP_API", "")).absolute()
HEAD = {"rank": "numDims", "offset": "offsetInBytes", "type": "dataType"}
# With RPP's names for the fields that we call otherwise.
STRUCTURES = {
    "RpptDesc": (library.Descriptor, {**HEAD, "sizes": "n"}),
    "RpptGenericDesc": (library.GenericDescriptor, {**HEAD, "sizes": "dims"}),
    "RpptRGB": (definitions.RpptRGB, {}),
    "RpptUintVector2D": (definitions.RpptUintVector2D, {}),
    "RpptResamplingWindow": (
        audio._Window,
        {"coefficients": "coeffs", "lookup_size": "lookupSize", "lookup_pinned": "lookupPinned"}
        | {"alignment": None, "centers": "pCenter", "scales": "pScale"},
    ),
}
# Those that we pass as rows of 32-bit numbers.
ROWS = {
    "RpptROI": [f"xywhROI.{name}" for name in ("xy.x", "xy.y", "roiWidth", "roiHeight")],
    "RpptROI3D": [f"xyzwhdROI.{name}" for name in ("xyz.x", "xyz.y", "xyz.z", "roiWidth", "roiHeight", "roiDepth")],
    "RpptRoiLtrb": ["lt.x", "lt.y", "rb.x", "rb.y"],
    "RpptImagePatch": ["width", "height"],
    "RpptChannelOffsets": ["r.x", "r.y", "g.x", "g.y", "b.x", "b.y"],
    "RpptStrides": ["nStride", "cStride", "hStride", "wStride"],
}
STATUSES = {
    -2: "INVALID_ARGUMENTS",
    -5: "HIGH_SRC_DIMENSION",
    -6: "NOT_IMPLEMENTED",
    -11: "INVALID_SRC_DATATYPE",
    -12: "INVALID_DST_DATATYPE",
    -13: "INVALID_SRC_OR_DST_DATATYPE",
    -25: "INVALID_DIM_LENGTHS",
    -27: "INCOMPATIBLE_BACKEND",
}

pytestmark = pytest.mark.skipif(not os.environ.get("RPP_API"), reason="RPP_API does not name RPP's api folder")


def claims(is_3):
    for name, (structure, fields) in STRUCTURES.items():
        yield f"sizeof({name}) == {ctypes.sizeof(structure)}"
        for ours, _ in structure._fields_:
            if theirs := fields.get(ours, ours):
                yield f"offsetof({name}, {theirs}) == {getattr(structure, ours).offset}"
    for place, side in enumerate("nchw"):
        yield f"offsetof(RpptDesc, {side}) == {library.Descriptor.sizes.offset + 4 * place}"
    for name, fields in ROWS.items():
        yield f"sizeof({name}) == {4 * len(fields)}"
        yield from (f"offsetof({name}, {field}) == {4 * place}" for place, field in enumerate(fields))
    yield f"RPPT_MAX_DIMS == {library.MOST_AXES + 1}"
    later = () if is_3 else ("RpptBroadcastMode", "RpptColorRange", "RpptColorStandard", "RpptImageBorderType")
    later += () if is_3 else ("U16", "I32", "U32", "INCOMPATIBLE_BACKEND")
    for name, members in {**vars(definitions), "RpptLayout": library.Layout}.items():
        if isinstance(members, enum.EnumType) and name not in later:
            yield from (f"{name}::{member.name} == {member.value}" for member in members if member.name not in later)
    yield from (f"RPP_ERROR_{STATUSES[code]} == {code}" for code in library._REFUSALS if STATUSES[code] not in later)


def test_structures_and_enumerations(tmp_path):
    (tmp_path / "half.hpp").write_text("namespace half_float { struct half; }")
    checks = (f"static_assert({claim});" for claim in claims("rppt_brightness" in headers.declarations(API)))
    source = "\n".join(["#include <sys/types.h>", '#include "rppdefs.h"', *checks])
    command = ["c++", "-std=c++17", "-w", "-fsyntax-only", "-I", API, "-I", tmp_path, "-x", "c++", "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def hollow(tmp_path_factory):
    """An installed RPP with these headers, whose functions all refuse."""
    prefix, declared = tmp_path_factory.mktemp("hollow"), headers.declarations(API)
    for folder in ("lib", "include"):
        (prefix / folder).mkdir()
    (prefix / "include" / "rpp").symlink_to(API)
    results = dict.fromkeys(declared, -6) | dict.fromkeys(("rppCreate", "rppSetBatchSize", "rppDestroy"), 0)
    source = "\n".join(f"int {name}(void) {{ return {result}; }}" for name, result in results.items())
    target = prefix / "lib" / ("librpp.so.3.0.0" if "rppt_brightness" in declared else "librpp.so.2.2.0")
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", target], input=source, text=True, check=True)
    return target


def test_every_function_gets_the_arguments_that_it_declares(hollow, make_plan, tmp_path, monkeypatch):
    problems = {}

    def check(function, arguments):
        problems[function.symbol] = problems.get(function.symbol) or headers.disagreement(function.declared, arguments)

    monkeypatch.setattr(Function, "check", check)
    names = {"gaussian_noise", "salt_and_pepper_noise", "shot_noise"}
    for suite in SUITES:
        names |= {case.name for case in domains.load(suite).cases}
        planned = make_plan("--qa_mode", 1, "--impl", hollow, suite=suite)
        runner, seen = JobRunner(planned.settings), set()
        for job in (job for group in planned.groups(tmp_path) for job in group):
            if (kind := (job.variant.case, job.variant.subvariant, job.variant.depths)) not in seen:
                seen.add(kind)
                runner.run(job)
    assert {symbol: problem for symbol, problem in problems.items() if problem} == {}
    declared = {symbol.removeprefix("rppt_").removesuffix("_host") for symbol in headers.declarations(API)}
    assert {symbol.removeprefix("rppt_").removesuffix("_host") for symbol in problems} == declared & names
