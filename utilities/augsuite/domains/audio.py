"""Sound. The plain form is the numbers themselves: (frames,) or (frames, channels), or a spectrogram's two axes."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from augsuite import bundled
from augsuite.cases import Case, Params, Shape, Unsuitable
from augsuite.cases.audio import CASES
from augsuite.domains import edge_samples, previews, random_samples, rpp_files, scanning
from augsuite.domains.contract import Domain, Inputs, Previews
from augsuite.domains.drawing import sounds
from augsuite.domains.layouts_and_depths import Axes, Values
from augsuite.errors import reading_file
from augsuite.plan.jobs import Item, Variant
from augsuite.plan.options import Options
from augsuite.references import Array

_MOST_CHANNELS = 64  # of a clip that is shorter than it is wide


def _save_result(
    output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
) -> None:
    folder = output / rpp_files.AUDIO.qa_name(case, variant)
    picture = folder / f"{item.preview_stem}.png"
    if case.name == "to_decibels":
        (previews.save_spectrum if values.ndim == 2 else previews.save_plot)(picture, values)
    elif case.declared_at and values.ndim > 1:  # nothing says that it is a sound
        previews.save_spectrum(picture, sounds.to_decibels(np.abs(values).reshape(len(values), -1), 1))
    elif case.name in ("spectrogram", "mel_filter_bank"):
        decibels = sounds.to_decibels(values, params.get("power", 2))
        previews.save_spectrum(picture, decibels.T if params.get("layout") == "TF" else decibels)
    else:
        # `in_rate` need not be the file's. Scaling the file's rate keeps the pitch either way.
        rate = _read(item.path)[1] * params.get("out_rate", 1) / params.get("in_rate", 1)
        previews.save_sound(picture.with_suffix(".wav"), values, max(round(rate), 1))


class _Clips(Domain):
    name = "audio"
    noun = "audio files"
    cases = CASES
    depths = (("F32", "F32"),)
    suffixes = staticmethod(scanning.sound_suffixes)

    axes = Axes(("row", "column"))
    values = Values()
    names = rpp_files.AUDIO
    read_rpp_golden = staticmethod(rpp_files.read_audio)
    random_samples = random_samples.AUDIO
    edge_samples = edge_samples.AUDIO
    previews = Previews(sounds.save_difference, _save_result, sounds.draw)

    def add_flags(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument_group("inputs").add_argument(
            "--input_path",
            type=Path,
            metavar="PATH",
            help="a sound file, or a folder of them (default: three bundled clips; eight for timing)",
        )

    def inputs(self, options: Options, root: Path, large: bool) -> Inputs:
        path: Path = options.input_path or _folder(root, "eight" if large else "three")
        have_goldens = path.resolve() == _folder(bundled.ROOT, "three")
        return Inputs(path, None, have_goldens, "soundfile", {}, files=[path] if path.is_file() else ())

    def read(self, path: Path, read_mode: str, decoder: str) -> Array:
        clip, _ = _read(path)
        if not np.isfinite(clip).all():
            raise Unsuitable("it holds values that are not finite, for which the audio ops are not defined")
        if not self.allows(clip.shape):
            raise Unsuitable("it has more channels than frames, which the audio ops take for a mix-up of the axes")
        return clip

    def allows(self, shape: Shape) -> bool:
        return len(shape) == 1 or shape[1] <= max(shape[0], _MOST_CHANNELS)

    def least_values(self, path: Path, read_mode: str, decoder: str) -> int:
        import soundfile

        return int(soundfile.info(path).frames)  # most cases take one channel

    def adaptation(self, read: Shape, taken: Shape) -> str:
        mixed = len(read) == 2 and taken[1:] != read[1:]
        lengthened = taken[0] > read[0] and (len(taken) == 1 or taken[0] == 1)  # and so is no spectrogram
        return " and ".join(["averaged to one channel"] * mixed + ["lengthened with silence"] * lengthened)


def _folder(root: Path, count: str) -> Path:
    return root.resolve() / "TEST_AUDIO_FILES" / f"{count}_samples_single_channel_src1"


def _read(path: Path) -> tuple[Array, int]:
    import augprim as ap  # not at the top: --help needs this module, and should not wait for a compiler

    with reading_file(path):
        return ap.read_audio(path)


DOMAIN: Domain = _Clips()
