"""The flags of DALI's hw_decoder_bench.py that steer nothing here. They are taken, so that its commands run as is."""

from __future__ import annotations

import argparse
from typing import Any

_OTHER_PIPELINES = ("efficientnet_inference", "efficientnet_training", "vit")


def pipeline(name: str) -> str:
    """The type of -p, which says why it refuses DALI's other pipelines."""
    if name in _OTHER_PIPELINES:
        raise argparse.ArgumentTypeError(f"DALI's {name} pipeline is not implemented here: take decoder or rn50")
    return name


def _one_gpu(text: str) -> int:
    if text != "1":
        raise argparse.ArgumentTypeError(f"must be 1, not {text!r}: a run times one GPU, so start one for each with -d")
    return 1


def _shares(text: str) -> str:
    try:
        shares = [float(part) for part in text.split(":")]
    except ValueError:
        shares = []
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


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("other flags of DALI's hw_decoder_bench.py").add_argument
    add("-n", type=_one_gpu, metavar="1", help="the number of GPUs")
    for flag, (why, parsing) in _WITHOUT_EFFECT.items():
        add(flag, dest=_attribute(flag), help=f"no effect: {why}", **parsing)


def notes(flags: argparse.Namespace) -> list[str]:
    """A sentence for each flag that was given and has no effect."""
    given = (flag for flag in _WITHOUT_EFFECT if getattr(flags, _attribute(flag)) is not None)
    return [f"{flag} has no effect: {_WITHOUT_EFFECT[flag][0]}" for flag in given]


def _attribute(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")
