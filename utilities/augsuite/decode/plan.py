"""From the flags of `augsuite decode` to its plan and its jobs."""

from __future__ import annotations

import argparse
import importlib.metadata
import importlib.util
import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from augsuite import bundled, domains, machine
from augsuite.cli.flags import add_skip_flag, positive
from augsuite.decode import dali_flags
from augsuite.domains import scanning
from augsuite.errors import UsageError
from augsuite.plan.jobs import DECODE, Job, Mode, Settings, Variant
from augsuite.plan.planner import Plan

# For each decoder, how the names of the packages that may stand behind it begin.
_PACKAGES = {
    "turbojpeg": ("pyturbojpeg", "simplejpeg"),
    "opencv": ("opencv-",),
    "nvimgcodec": ("nvidia-nvimgcodec",),
}


class Form(NamedTuple):
    """Of a pipeline's result."""

    case: int
    layout: str
    depth: str


PIPELINES = {"decoder": Form(0, "PKD3", "U8"), "rn50": Form(1, "PLN3", "F16")}
_SYNONYMS = {"ndd_rn50": "rn50"}


@dataclass(frozen=True)
class Contender(Variant):
    pipeline: str
    decoder: str
    threads: int

    def name(self, backend: str) -> str:
        return f"{self.pipeline}_{backend.upper()}{self.suffix}"


@dataclass(frozen=True, kw_only=True)
class DecodeJob(Job):
    variant: Contender
    paths: Sequence[str]
    batch_size: int
    warm_up: int  # batches
    batches: int
    lanes: int | None
    print_every: int


def parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        usage="%(prog)s [options]",
        description="Check and time reading and decoding pictures, alone or with ResNet-50's training transforms.",
        epilog="exit status: 0 passed; 1 a wrong output, a crash, or below --min_throughput; 2 bad usage or input",
    )
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group().add_argument
    source("-i", dest="inputs", type=Path, metavar="DIR", help="pictures, in sub-folders too (default: eight bundled)")
    source("--image_list", nargs="+", type=Path, metavar="FILE", help="these pictures, in this order")
    add(
        "-p",
        dest="pipeline",
        type=dali_flags.pipeline,
        choices=[*PIPELINES, *_SYNONYMS],
        default="decoder",
        help="default: decoder",
    )
    add("-g", dest="device", choices=("cpu", "gpu"), default="cpu", help="default: cpu")
    add("-d", dest="gpu", type=_whole, default=0, metavar="N", help="which GPU (default: 0)")
    add("-b", dest="batch_size", type=positive, default=1, metavar="N", help="batch size (default: 1)")
    add("-w", dest="warm_up", type=_whole, default=0, metavar="N", help="batches to run untimed (default: 0)")
    add("-t", dest="images", type=positive, default=100, metavar="N", help="images to time (default: 100)")
    usual = [min(4, machine.usable_cores())]
    add(
        "-j",
        dest="threads",
        type=_sweep,
        default=usual,
        metavar="N",
        help="threads (default: up to 4), or START:END:STEP",
    )
    add(
        "--decoder",
        nargs="+",
        choices=list(_PACKAGES),
        help="several to compare (default: turbojpeg; on a GPU nvimgcodec, if it is installed)",
    )
    add("--prefetch", type=positive, metavar="N", help="batches in work at once (default: -j; a few for nvimgcodec)")
    add("--min_throughput", type=_rate, default=0.0, metavar="N", help="fail below this many images a second")
    add("--print_every_n_iterations", type=int, default=-1, metavar="N", help="running figures every N batches")
    add("--seed", type=_whole, default=0, metavar="N", help="of the crops and mirrors (default: 0)")
    add("--output_path", type=Path, metavar="DIR", help="where the files go (default: a new dated folder)")
    add_skip_flag(parser)
    dali_flags.add_to(parser)
    return parser


def make_plan(flags: argparse.Namespace, pipelines: Sequence[str]) -> Plan:
    if flags.images < 2 * flags.batch_size:
        raise UsageError(f"-t {flags.images} is under two batches of -b {flags.batch_size}: a spread takes two")
    if flags.prefetch and flags.prefetch > min(flags.threads):
        raise UsageError(f"--prefetch {flags.prefetch} needs as many threads, and -j gives {min(flags.threads)}")
    decoders = tuple(dict.fromkeys(flags.decoder or [default_decoder(flags.device)]))
    variants: list[Variant] = []
    for name, decoder, threads in itertools.product(pipelines, decoders, flags.threads):
        case, layout, depth = PIPELINES[name := _SYNONYMS.get(name, name)]
        subvariant = f"{decoder}_threads{threads}"
        variants.append(Contender(case, subvariant, "PKD3", layout, "U8", depth, name, decoder, threads))
    backend = "gpu" if flags.device == "gpu" else "host"
    settings = Settings(
        DECODE,
        Mode.PERFORMANCE,
        backend,
        bench="augsuite.decode.bench:DecodeBench",
        gpu=flags.gpu,
        compared=decoders,
        threads=max(flags.threads),
        seed=flags.seed,
        skip_bad_files=flags.skip_bad_files,
    )
    passed_over: dict[Path, str] = {}
    paths = flags.image_list or scanning.scan(domains.load("image"), folder(flags), passed_over)
    files = [(path, None) for path in paths]
    return Plan(settings, variants, files, flags.batch_size, {}, passed_over=scanning.describe(passed_over))


def default_decoder(device: str) -> str:
    """Not `imread`'s own choice, because a row must say which decoder it timed."""
    installed = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.nvimgcodec")
    return "nvimgcodec" if device == "gpu" and installed else "turbojpeg"


def folder(flags: argparse.Namespace) -> Path:
    if flags.image_list:
        return Path(os.path.commonpath([path.absolute().parent for path in flags.image_list]))
    return flags.inputs or bundled.ROOT / "TEST_IMAGES" / "eight_images_mixed_src1"


def jobs(plan: Plan, flags: argparse.Namespace, output: Path) -> list[DecodeJob]:
    paths = [str(path) for path, _ in plan.files]
    return [
        DecodeJob(
            settings=plan.settings,
            variant=variant,
            items=(),
            output=output,
            paths=paths,
            batch_size=plan.batch_size,
            warm_up=flags.warm_up,
            batches=flags.images // plan.batch_size,
            lanes=flags.prefetch,
            print_every=flags.print_every_n_iterations,
        )
        for variant in plan.variants
        if isinstance(variant, Contender)
    ]


def versions(decoder: str) -> str:
    """The installed packages of a decoder, as "simplejpeg 1.9.0"."""
    installed = {(each.name or "", each.version) for each in importlib.metadata.distributions()}
    ours = (each for each in sorted(installed) if each[0].lower().replace("_", "-").startswith(_PACKAGES[decoder]))
    return ", ".join(map(" ".join, ours))


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 0, not {text!r}")
    return int(text)


def _sweep(text: str) -> Sequence[int]:
    parts = text.split(":")
    if len(parts) == 1:
        return [positive(text)]
    if len(parts) != 3 or positive(parts[0]) > positive(parts[1]):
        raise argparse.ArgumentTypeError(f"must be N, or START:END:STEP with START <= END, not {text!r}")
    return range(int(parts[0]), int(parts[1]) + 1, positive(parts[2]))


def _rate(text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 0 <= rate < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number of images a second, not {text!r}")
    return rate
