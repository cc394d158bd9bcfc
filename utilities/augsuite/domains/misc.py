"""Arrays of rank 1 to 6, which have no layout. The plain form is the numbers themselves."""

from __future__ import annotations

import argparse
import contextlib
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from augsuite import bundled, npy
from augsuite.cases import Case, Params, Shape, Subvariant, Unsuitable
from augsuite.cases.misc import BROADCASTS, CASES, GIVEN, RANKS, TO_CHW, rank_of
from augsuite.domains import image_previews, scanning
from augsuite.domains.contract import Domain, Inputs, dtype_of
from augsuite.domains.plain import PlainNumbers
from augsuite.domains.scanning import scan
from augsuite.errors import RppGoldenSize, Unreadable, UsageError, reading_file
from augsuite.plan.jobs import Item, Mode, Variant
from augsuite.plan.options import Options
from augsuite.references import Array
from augsuite.samples import arrays

_DEFAULT_RANKS = {2, 3, 4}
_RPP_SAMPLES = 3
_RPP_SHAPES = {2: (100, 100), 3: (50, 50, 8), 4: (50, 50, 50, 4)}
_RPP_CASES_AT_RANK_4 = ("log", "log1p")
_LAST_RPP_GOLDEN = 4  # the layout of later cases' files is not known
_IN_RPP = re.compile(r"\dd(_permOrder\d|_axisMask\d+(_givenMeanStddev)?)?")


class _Arrays(PlainNumbers):
    name = "misc"
    noun = "tensors"
    cases: Sequence[Case] = CASES
    last_case = CASES[-1].number
    depths: Sequence[tuple[str, str]] = tuple(dict.fromkeys(pair for case in CASES for pair in case.depths or ()))
    axes: Sequence[str] = tuple(f"axis {axis} at" for axis in range(RANKS[-1]))
    suffixes = staticmethod(scanning.array_suffixes)
    golden_depths: Sequence[str] = ()  # all cases are raw
    has_unit_mode = False

    def add_flags(self, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("inputs")
        group.add_argument(
            "--input_path", type=Path, metavar="PATH", help="a .npy file, or a folder of them (default: seeded values)"
        )
        ranks = group.add_mutually_exclusive_group()
        ranks.add_argument("--num_dims", type=int, choices=RANKS, help="the rank of a sample")
        ranks.add_argument(
            "--num_dims_list",
            type=int,
            nargs="+",
            choices=RANKS,
            metavar="N",
            help="several ranks (default: 2 3 4; 2 in plain performance mode)",
        )
        group.add_argument(
            "--broadcast",
            type=int,
            nargs="+",
            choices=range(len(BROADCASTS)),
            help="cases 5 to 11: 0 equal shapes, 1 the first operand is broadcast, 2 the second, 3 both (default: all)",
        )
        group.add_argument(
            "--toggle",
            type=int,
            choices=(0, 1),
            default=0,
            help="1: normalize at rank 3, axis mask 3, turns HWC to CHW",
        )

    def inputs(self, options: Options, root: Path, large: bool) -> Inputs:
        asked = {options.num_dims} if options.num_dims else set(options.num_dims_list)
        # `--variants 5d_axisMask3` says the rank as well, as `_toCHW` says the toggle.
        named = [text.lower() for text in options.variants]
        # Timing every depth at every rank takes minutes.
        usual = {2} if large and options.mode is Mode.PERFORMANCE else _DEFAULT_RANKS
        ranks = asked or {rank for rank in RANKS for text in named if text.startswith(f"{rank}d")} or usual
        toggled = options.toggle or any(TO_CHW.lower() in text for text in named)
        passed_over: dict[Path, str] = {}
        if options.input_path:
            folder, decoder = options.input_path, "npy"
            files = [folder] if folder.is_file() else scan(self, folder, passed_over)
            found = _ranks(files)
            if found and asked - found:
                have = " and ".join(map(str, sorted(found)))
                raise UsageError(f"{folder} has rank {have}: leave out --num_dims and --num_dims_list")
            ranks = asked or found or ranks
        elif root != bundled.ROOT:
            folder, decoder = root / "TEST_MISC_FILES", "rpp"
            files = [folder / f"sample{number}" for number in range(_RPP_SAMPLES)]
            if not ranks <= _RPP_SHAPES.keys():
                raise UsageError("RPP has inputs of rank 2, 3 and 4 only: ask for no other with its goldens")
        else:
            folder, decoder = Path("generated"), "generated"
            files = [folder / name for name in (arrays.LARGE if large else arrays.SMALL)]

        def keeps(case: Case, subvariant: Subvariant) -> bool:
            rank, suffix = rank_of(subvariant.name), subvariant.name[2:]
            if rank not in ranks or (decoder == "rpp" and rank == 4 and case.name not in _RPP_CASES_AT_RANK_4):
                return False
            if case.name.startswith("tensor_"):
                return not options.broadcast or BROADCASTS.index(suffix) in options.broadcast
            if case.name == "normalize" and rank == 3 and suffix.removesuffix(TO_CHW) == "_axisMask3":
                return suffix.endswith(TO_CHW) == toggled
            # Given statistics would double the time that RPP's command takes.
            return not (large and GIVEN in suffix and not any("given" in text for text in named))

        have_goldens = (
            decoder == "generated" and ranks == _DEFAULT_RANKS and not (large or options.broadcast or toggled)
        )
        return Inputs(folder, None, have_goldens, decoder, {}, files=files, keeps=keeps, passed_over=passed_over)

    def folder_prefix(self, mode: Mode, backend: str) -> str:
        return f"{'OUTPUT_PERFORMANCE_MISC_LOGS' if mode.timed else 'QA_RESULTS_MISC'}_{backend.upper()}"

    def program(self, backend: str) -> str:
        return f"Tensor_misc_{backend}"

    def run_name(self, case: Case, variant: Variant, backend: str) -> str:
        return self.qa_name(case, variant)

    def qa_name(self, case: Case, variant: Variant) -> str:
        """RPP's names lack the depth, and for log and log1p the rank. Those of its default run stay so."""
        suffix = "" if variant.subvariant == "2d" and case.inputs == 1 else variant.suffix
        return case.name + suffix + ("" if variant.input_depth == _rpp_depth(case) else f"_{variant.depth_tag}")

    def least_values(self, path: Path, reading: str, decoder: str) -> int:
        return _mapped(path).size if decoder == "npy" else 0

    def read(self, path: Path, reading: str, decoder: str) -> Array:
        if decoder == "generated":
            return arrays.sample(path.name, rank_of(reading))
        if decoder == "rpp":
            return _rpp_input(path, rank_of(reading))
        if (values := _mapped(path)).ndim != rank_of(reading):
            raise Unsuitable(f"it has rank {values.ndim}")
        return np.array(values)

    def to_depth(self, values: Array, depth: str) -> Array:
        """Rounded and saturated. An infinity or a NaN stays one where it can."""
        dtype = dtype_of(depth)
        if values.dtype == dtype:
            return values
        wide = values.astype(np.float64, copy=False)
        if dtype.kind == "f":
            largest = float(np.finfo(dtype).max)
            return np.where(np.isinf(wide), wide, np.clip(wide, -largest, largest))
        limits = np.iinfo(dtype)
        return np.asarray(np.rint(np.clip(np.where(np.isnan(wide), 0, wide), limits.min, limits.max)), dtype)

    def rounds_input(self, depth: str) -> bool:
        return True

    def draw_shape(
        self, rng: np.random.Generator, trial: int, reading: str, fit: Callable[[Shape], Shape], with_region: bool
    ) -> tuple[Shape, Params]:
        return arrays.draw_shape(rng, rank_of(reading)) if trial else (1,) * rank_of(reading), {}

    def draw_sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return arrays.draw_values(rng, shape)

    def to_golden(self, values: Array) -> Array:
        return values

    def rpp_golden(self, root: Path, case: Case, variant: Variant, number: int, shape: tuple[int, ...]) -> Array | None:
        """A file has a block of three results for each of RPP's sub-variants, in our order."""
        reading = case.subvariant(variant.subvariant).reading
        path = root / "REFERENCE_OUTPUTS_MISC" / case.name / f"{reading}_output.bin"
        blocks = [s.name for s in case.subvariants if s.reading == reading and _IN_RPP.fullmatch(s.name)]
        if case.number > _LAST_RPP_GOLDEN or variant.subvariant not in blocks:
            return None
        if variant.input_depth != _rpp_depth(case) or not path.is_file():
            return None
        count = math.prod(shape)
        size, needed = path.stat().st_size, 4 * len(blocks) * _RPP_SAMPLES * count
        # Those of log1p are twice as long as their values, and one has a value more. Of rank 4 only the least is known.
        sizes = (2 * needed, 2 * needed + 4) if case.name == "log1p" else (needed,)
        if size < needed if len(shape) == 4 else size not in sizes:
            raise RppGoldenSize(path, size, sizes[0])
        start = (blocks.index(variant.subvariant) * _RPP_SAMPLES + number) * count
        return np.fromfile(path, "<f4", count, offset=4 * start).reshape(shape)

    def save_preview(
        self, output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
    ) -> None:
        raise NotImplementedError("the misc runner has no unit mode")

    def save_failure(self, stem: Path, case: Case, expected: Array, got: Array) -> Path:
        """As grey pictures, with the axes folded into the two that come nearest to a square."""
        rows = min((math.prod(got.shape[:axis]) for axis in range(got.ndim)), key=lambda n: max(n, got.size // n))
        folded = (x.astype(np.float64).reshape(rows, -1, 1) for x in (expected, got))
        image_previews.save_difference(path := stem.with_name(f"{stem.name}.png"), case, *folded)
        return path


def _rpp_depth(case: Case) -> str:
    """The input depth of RPP's QA."""
    return "I16" if case.name == "log1p" else "F32"


def _mapped(path: Path) -> Array:
    """Mapping reads no values, and cannot unpickle."""
    with reading_file(path):
        try:
            with path.open("rb") as file:
                npy.check(file, path.stat().st_size)
            values: Array = np.lib.format.open_memmap(path, "r")
        except (ValueError, OverflowError) as error:
            raise Unreadable(path, f"it is not a .npy file of numbers: {error}") from None
    if values.ndim not in RANKS:
        raise Unreadable(path, f"it has rank {values.ndim}, but a sample's must be from {RANKS[0]} to {RANKS[-1]}")
    if not values.size:
        raise Unreadable(path, f"it has the shape {values.shape}, so it has no values to check")
    return values


def _ranks(files: Sequence[Path]) -> set[int]:
    ranks = set()
    for path in files:
        with contextlib.suppress(Unreadable):  # the run meets it again, and names it
            ranks.add(_mapped(path).ndim)
    return ranks


def _rpp_input(path: Path, rank: int) -> Array:
    """All samples are in one file. That of rank 4 holds only the first, and the others are 0."""
    file, count = path.with_name(f"{rank}d_input.bin"), math.prod(_RPP_SHAPES[rank])
    held = 1 if rank == 4 else _RPP_SAMPLES
    if not file.is_file() or file.stat().st_size != 4 * held * count:
        raise UsageError(f"RPP's input {file} is missing or damaged: it should hold {held * count} float32 values")
    number = int(path.name.removeprefix("sample"))
    values = np.fromfile(file, "<f4", count, offset=4 * number * count) if number < held else np.zeros(count, "f4")
    return values.reshape(_RPP_SHAPES[rank])


DOMAIN: Domain = _Arrays()
