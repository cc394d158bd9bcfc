"""`augsuite decode`: its flags, which include those of DALI's hw_decoder_bench.py so that its commands run as is."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from augsuite import machine
from augsuite.cli import flags
from augsuite.cli.flags import positive, whole
from augsuite.decode.plan import DECODER_PACKAGES, PIPELINES, make_plan
from augsuite.plan.jobs import DECODE, Mode
from augsuite.plan.options import DecodeOptions
from augsuite.results import Results

_SYNONYMS = {"ndd_rn50": "rn50"}
_OTHER_PIPELINES = ("efficientnet_inference", "efficientnet_training", "vit")


def run(arguments: Sequence[str], program: str) -> Results:
    given = _parser(program).parse_args(arguments)
    backend, pipeline = "gpu" if given.device == "gpu" else "host", _SYNONYMS.get(given.pipeline, given.pipeline)
    own = DecodeOptions(**flags.fields_of(DecodeOptions, vars(given)))
    options = flags.to_options(
        DECODE, given, mode=Mode.PERFORMANCE, backend=backend, case_list=[pipeline], jobs=0, decode=own
    )
    plan = make_plan(options)
    ignored = [flag for flag in _WITHOUT_EFFECT if getattr(given, flag) is not None]
    notes = [f"{flag} has no effect: {_WITHOUT_EFFECT[flag][0]}" for flag in ignored]

    from augsuite import runner  # only now, so that --help is quick
    from augsuite.decode.terminal import DecodeView

    return runner.run(options, lambda _: plan, DecodeView(plan, notes))


def _parser(program: str) -> argparse.ArgumentParser:
    parser = flags.Parser(
        prog=program,
        usage="%(prog)s [options]",
        description="Check and time reading and decoding pictures, alone or with ResNet-50's training transforms.",
        epilog="exit status: 0 passed; 1 a wrong output, a crash, or below --min_throughput; 2 bad usage or input",
    )
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group().add_argument
    source(
        "-i", dest="input_path1", type=Path, metavar="DIR", help="pictures, in sub-folders too (default: eight bundled)"
    )
    source("--image_list", nargs="+", type=Path, metavar="FILE", help="these pictures, in this order")
    add(
        "-p",
        dest="pipeline",
        type=_pipeline,
        choices=[*PIPELINES, *_SYNONYMS],
        default="decoder",
        help="default: decoder",
    )
    add("-g", dest="device", choices=("cpu", "gpu"), default="cpu", help="default: cpu")
    add("-d", dest="gpu", type=whole, default=0, metavar="N", help="which GPU (default: 0)")
    add("-b", dest="batch_size", type=positive, default=1, metavar="N", help="batch size (default: 1)")
    add("-w", dest="warm_up", type=whole, default=0, metavar="N", help="batches to run untimed (default: 0)")
    add("-t", dest="images", type=positive, default=100, metavar="N", help="images to time (default: 100)")
    usual = [min(4, machine.usable_cores())]
    add(
        "-j",
        dest="thread_counts",
        type=_thread_counts,
        default=usual,
        metavar="N",
        help="threads (default: up to 4), or START:END:STEP",
    )
    add(
        "--decoder",
        nargs="+",
        choices=list(DECODER_PACKAGES),
        help="several to compare (default: turbojpeg; on a GPU nvimgcodec, if it is installed)",
    )
    add("--prefetch", type=positive, metavar="N", help="batches in work at once (default: -j; a few for nvimgcodec)")
    add("--min_throughput", type=_rate, default=0.0, metavar="N", help="fail below this many images a second")
    add("--print_every_n_iterations", type=int, default=-1, metavar="N", help="running figures every N batches")
    add("--seed", type=whole, default=0, metavar="N", help="of the crops and mirrors (default: 0)")
    add("--output_path", type=Path, metavar="DIR", help="where the files go (default: a new dated folder)")
    flags.add_skip_flag(parser)
    flags.add_commit_flag(parser.add_argument)

    add = parser.add_argument_group("other flags of DALI's hw_decoder_bench.py").add_argument
    add("-n", type=_one_gpu, metavar="1", help="the number of GPUs")
    for flag, (why, parsing) in _WITHOUT_EFFECT.items():
        add(flag, dest=flag, help=f"no effect: {why}", **parsing)
    return parser


def _thread_counts(text: str) -> list[int]:
    parts = text.split(":")
    if len(parts) == 1:
        return [positive(text)]
    if len(parts) != 3 or positive(parts[0]) > positive(parts[1]):
        raise argparse.ArgumentTypeError(f"must be N, or START:END:STEP with START <= END, not {text!r}")
    return list(range(int(parts[0]), int(parts[1]) + 1, positive(parts[2])))


def _rate(text: str) -> float:
    if not 0 <= (rate := flags.float_or_nan(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number of images a second, not {text!r}")
    return rate


def _pipeline(name: str) -> str:
    if name in _OTHER_PIPELINES:
        raise argparse.ArgumentTypeError(f"DALI's {name} pipeline is not implemented here: take decoder or rn50")
    return name


def _one_gpu(text: str) -> int:
    if text != "1":
        raise argparse.ArgumentTypeError(f"must be 1, not {text!r}: a run times one GPU, so start one for each with -d")
    return 1


def _shares(text: str) -> str:
    shares = [flags.float_or_nan(part) for part in text.split(":")]
    if len(shares) not in (1, 3) or not all(0 <= share <= 1 for share in shares):
        raise argparse.ArgumentTypeError(f"must be a share from 0 to 1, or START:END:STEP, not {text!r}")
    return text


_NUMBER = {"type": int, "metavar": "N"}
_SIZES_ARE_READ = "memory is sized from each file's header"
# For each flag, why it has no effect, and how it is parsed.
_WITHOUT_EFFECT: dict[str, tuple[str, dict[str, Any]]] = {
    "--hw_load": (
        "nvimgcodec uses the GPU's JPEG engine alone if there is one, and the other decoders never use it",
        {"type": _shares, "metavar": "SHARE"},
    ),
    "--width_hint": (_SIZES_ARE_READ, _NUMBER),
    "--height_hint": (_SIZES_ARE_READ, _NUMBER),
    "-m": ("a whole batch is resized at once", _NUMBER),
    "--exec_dynamic": ("ops are called directly, with no executor", _NUMBER),
    "--experimental_decoder": ("--decoder picks the decoder", {"action": "store_true", "default": None}),
    "--aug-strategy": (
        "it belongs to DALI's efficientnet_training pipeline",
        {"choices": ("autoaugment", "trivialaugment", "none")},
    ),
}
