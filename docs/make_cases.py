"""The page of cases, from the case tables, and the gallery, from a run in unit mode. `make derived` saves them."""

import contextlib
import functools
import inspect
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import augsuite
from augsuite import bundled, conventions, domains
from augsuite.cases import Case
from augsuite.cli import flags
from augsuite.domains import Domain
from augsuite.implementations import modules

DOCS = Path(__file__).parent
SECTIONS = {
    "image": "Images",
    "voxel": "Volumes",
    "audio": "Audio",
    "misc": "N-dimensional arrays",
}
NEGLIGIBLE = 1e-30  # a fixed limit below this only lets subnormal results go
PICTURE = "3_img301x199.jpg"
CELL, CAPTION, COLUMNS = (194, 128), 22, 8
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
PEER_TABLES = """
import importlib, json, sys
from unittest import mock

libraries = "cuda.pathfinder cupy librosa scipy threadpoolctl torch torch.nn torchaudio torchvision.transforms"
libraries += " albucore cvcuda cykooz_resizer nvidia nvidia.dali"
v2 = "torchvision.transforms.v2"
sys.modules.update({name: mock.MagicMock() for name in [*libraries.split(), v2, f"{v2}.functional._color"]})
peers = {name: name for name in ("opencv", "pillow", "torchvision", "npp", "librosa", "torchaudio", "scipy", "torch")}
peers |= {name: name for name in ("cykooz", "albucore", "dali", "cvcuda")}
peers["numpy, cupy"] = "numpy_and_cupy"
tables = {name: importlib.import_module(f"augsuite.implementations.{module}")._OPS for name, module in peers.items()}
suites = importlib.import_module("augsuite.implementations.rpp")._SUITES
tables["rpp"] = [f"{name}_{op}" for name, suite in suites.items() for op in suite.ops]
print(json.dumps({name: list(table) for name, table in tables.items()}))
"""

INTRODUCTION = """# Cases

`make derived` writes this page from the case tables. Numbers below 200, and their names, are RPP's. Each
case is an op of that name in augprim, whose `help()` has the rest. *Limit* is the largest error that any one value may
have, as U8 and as F32; the case's row gives its reason, and what is added for large pictures, gains or loud inputs.
The *usual* depths are U8, I8, F16 and F32, and *any* layout is `PKD<n>` or `PLN<n>`. *Peers* are the
[baselines](runners.md#baselines), other than RPP, that do at least one of its variants.

![Every image case on one picture](gallery.jpg)
"""
CONVENTIONS_INTRODUCTION = """## Conventions

Libraries differ in these without being wrong. A kernel [names its own](own-kernels.md#other-maths) and is checked by
them. The first value is the default, and is what augprim does.
"""
MOST_NAMED = 16


def pairs(own: Iterable[tuple[str, str]] | None) -> str:
    return "all" if own is None else ", ".join(dict.fromkeys(source for source, _ in own))


def layouts(domain: Domain, case: Case) -> str:
    if domain.takes_any_channels(case):
        return "any"
    return pairs(domain.layouts_of(case) if domain.has_any_channels else case.formats.layouts)


def depths(domain: Domain, case: Case) -> str:
    if more := domain.more_depths_of(case):
        return f"{pairs(case.formats.depths) if case.formats.depths else 'usual'}, {pairs(more)}"
    return pairs(case.formats.depths)


def limits(case: Case) -> str:
    if case.judge:
        return "by distribution"
    found = [subvariant.tolerance or case.tolerance for subvariant in case.subvariants]

    def largest(depth: str) -> str:
        fixed = [tolerance.limits[depth] for tolerance in found if depth in tolerance.limits]
        relative = max(tolerance.relative.get(depth, 0) for tolerance in found)
        terms = [f"{max(fixed):.2g}"] if fixed and not 0 < max(fixed) < NEGLIGIBLE else []
        terms += [f"{relative:.2g} of the value"] if relative else []
        return " + ".join(terms) or ("by the input" if fixed else "-")

    return f"{largest('U8')}, {largest('F32')}"


@functools.cache
def peer_ops() -> dict[str, set[str]]:
    """The tables are read in a process of their own, where mocks stand in for the libraries."""
    done = subprocess.run(
        [sys.executable, "-c", PEER_TABLES], capture_output=True, text=True, check=True, env=ENVIRONMENT
    )
    return {name: set(ops) for name, ops in json.loads(done.stdout).items()}


def table(domain: Domain) -> list[str]:
    lines = ["| No. | Op | What it does | Sub-variants | Layouts | Depths | Limit | Peers |", "|---" * 8 + "|"]
    for case in domain.cases:
        summary = (inspect.getdoc(modules.augprim_op(f"{domain.name}_{case.name}")) or "").partition("\n")[0]
        cells = [
            case.number,
            f"`{case.name}`",
            summary.replace("|", r"\|").replace("*", r"\*"),
            flags.labels(case),
            layouts(domain, case),
            depths(domain, case),
            limits(case),
            ", ".join(name for name, ops in peer_ops().items() if f"{domain.name}_{case.name}" in ops),
        ]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return lines


def conventions_table() -> list[str]:
    cases = [case for suite in SECTIONS for case in domains.load(suite).cases]
    lines = [CONVENTIONS_INTRODUCTION, '| Name | Values | Meaning | Cases | In "rpp" |', "|---" * 5 + "|"]
    for name, convention in conventions.CONVENTIONS.items():
        values = ", ".join("the op's own" if value is None else f"`{value}`" for value in convention.values)
        concerned = list(dict.fromkeys(case.name for case in cases if name in case.keywords))
        named = ", ".join(concerned) if len(concerned) <= MOST_NAMED else f"{len(concerned)} cases"
        in_rpp = conventions.PRESETS["rpp"]({}).get(name)
        lines.append(
            f"| `{name}` | {values} | {convention.meaning} | {named} | {'' if in_rpp is None else f'`{in_rpp}`'} |"
        )
    return lines


def page() -> str:
    sections = (["## " + title, "", *table(domains.load(suite)), ""] for suite, title in SECTIONS.items())
    return "\n".join([INTRODUCTION, *(line for section in sections for line in section), *conventions_table(), ""])


def gallery() -> Image.Image:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for number in (1, 2):
            (root / f"src{number}").mkdir()
            with Image.open(bundled.ROOT / "TEST_IMAGES" / f"eight_images_mixed_src{number}" / PICTURE) as picture:
                picture.resize(CELL).save(root / f"src{number}" / "a.png")
        inputs = ["--input_path1", root / "src1", "--input_path2", root / "src2", "--output_path", root / "out"]
        with contextlib.redirect_stdout(io.StringIO()) as log:
            failed = augsuite.main(["image", "--bit_depths", "U8", "--layouts", "PKD3", "PLN1", *map(str, inputs)])
        if failed:
            raise SystemExit(f"{log.getvalue()}the run failed, so the gallery was not made")
        shown = {f"input {number}": root / f"src{number}" / "a.png" for number in (1, 2)}
        for case in domains.load("image").cases:
            shows_well = case.subvariants[:3][-1].name
            saved = sorted(root.glob(f"out/*/*/{case.name}_u8_*_to*{shows_well}/a.jpg"))
            shown |= {f"{case.number} {case.name}": path for path in saved[:1]}
        return contact_sheet(shown)


def contact_sheet(pictures: dict[str, Path]) -> Image.Image:
    width, height = CELL[0] + 8, CELL[1] + CAPTION + 4
    sheet = Image.new("RGB", (COLUMNS * width, -(-len(pictures) // COLUMNS) * height), "white")
    for index, (title, path) in enumerate(pictures.items()):
        left, top = index % COLUMNS * width + 4, index // COLUMNS * height + 4
        with Image.open(path) as picture:
            picture.thumbnail(CELL)
            sheet.paste(picture, (left + (CELL[0] - picture.width) // 2, top + (CELL[1] - picture.height) // 2))
        place = (left + CELL[0] // 2, top + CELL[1] + 3)
        ImageDraw.Draw(sheet).text(place, title, "black", ImageFont.load_default(12), anchor="ma")
    return sheet
