"""Arrays of rank 1 to 6, which have no layout. The plain form is the numbers themselves."""

from __future__ import annotations

import argparse
import contextlib
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from augsuite import bundled, npy
from augsuite.cases import Case, Subvariant, Unsuitable
from augsuite.cases.misc import BROADCASTS, CASES, GIVEN, RANKS, TO_CHW, rank_of
from augsuite.domains import edge_samples, random_samples, rpp_files, scanning
from augsuite.domains.contract import Domain, Inputs, Previews
from augsuite.domains.drawing import pictures
from augsuite.domains.layouts_and_depths import Axes, TensorValues
from augsuite.domains.scanning import scan
from augsuite.errors import Unreadable, UsageError, reading_file
from augsuite.plan.jobs import Mode
from augsuite.plan.options import Options
from augsuite.references import Array
from augsuite.samples import arrays

_DEFAULT_RANKS = {2, 3, 4}
_RPP_SAMPLES = 3
_RPP_SHAPES = {2: (100, 100), 3: (50, 50, 8), 4: (50, 50, 50, 4)}
_RPP_CASES_AT_RANK_4 = ("log", "log1p")


class _Arrays(Domain):
    name = "misc"
    noun = "tensors"
    cases = CASES
    depths = tuple(dict.fromkeys(pair for case in CASES for pair in case.formats.depths or ()))
    suffixes = staticmethod(scanning.array_suffixes)

    axes = Axes(tuple(f"axis {axis} at" for axis in range(RANKS[-1])))
    values = TensorValues()
    names = rpp_files.MISC
    read_rpp_golden = staticmethod(rpp_files.read_misc)
    random_samples = random_samples.MISC
    edge_samples = edge_samples.MISC
    previews = Previews(pictures.save_tensor_difference)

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
            if case.declared_at:
                return True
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

    def least_values(self, path: Path, read_mode: str, decoder: str) -> int:
        return _mapped(path).size if decoder == "npy" else 0

    def read(self, path: Path, read_mode: str, decoder: str) -> Array:
        if decoder == "generated":
            return arrays.sample(path.name, rank_of(read_mode))
        if decoder == "rpp":
            return _rpp_input(path, rank_of(read_mode))
        if (values := _mapped(path)).ndim != rank_of(read_mode):
            raise Unsuitable(f"it has rank {values.ndim}")
        return np.array(values)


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
