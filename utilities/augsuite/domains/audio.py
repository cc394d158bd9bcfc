"""Sound. The plain form is the numbers themselves: (frames,) or (frames, channels), or a spectrogram's two axes."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from augsuite import bundled
from augsuite.cases import Case, Params, Shape, Unsuitable
from augsuite.cases.audio import CASES
from augsuite.domains import scanning, sound_previews
from augsuite.domains.contract import Domain, Inputs
from augsuite.domains.plain import PlainNumbers
from augsuite.errors import GoldenError, RppGoldenSize, reading_file
from augsuite.plan.jobs import Item, Mode, Variant
from augsuite.plan.options import Options
from augsuite.references import Array

_FOLDER_PREFIXES = {Mode.UNIT: "OUTPUT_AUDIO", Mode.QA: "QA_RESULTS_AUDIO"}

# One of RPP's goldens is a slot for each of three results.
_RPP_INPUTS, _RPP_USUAL_SLOT = 3, (35848,)

# Ranges of frames, with their probabilities: shorter than a vector, than a window, and long enough for several blocks.
_SWEEP_LENGTHS = {(1, 4): 0.1, (5, 70): 0.25, (71, 600): 0.25, (601, 5000): 0.3, (5001, 20000): 0.1}


class _Clips(PlainNumbers):
    name = "audio"
    noun = "audio files"
    cases: Sequence[Case] = CASES
    last_case = CASES[-1].number
    depths: Sequence[tuple[str, str]] = (("F32", "F32"),)
    axes: Sequence[str] = ("row", "column")
    suffixes = staticmethod(scanning.sound_suffixes)
    golden_depths: Sequence[str] = ("F32",)
    has_unit_mode = True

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

    def folder_prefix(self, mode: Mode, backend: str) -> str:
        return f"{_FOLDER_PREFIXES.get(mode, 'OUTPUT_PERFORMANCE_AUDIO_LOGS')}_{backend.upper()}"

    def program(self, backend: str) -> str:
        return f"Tensor_audio_{backend}"

    def run_name(self, case: Case, variant: Variant, backend: str) -> str:
        return self.qa_name(case, variant)

    def qa_name(self, case: Case, variant: Variant) -> str:
        return case.name + variant.suffix

    def read(self, path: Path, reading: str, decoder: str) -> Array:
        clip, _ = _read(path)
        if not np.isfinite(clip).all():
            raise Unsuitable("it holds values that are not finite, for which the audio ops are not defined")
        return clip

    def least_values(self, path: Path, reading: str, decoder: str) -> int:
        import soundfile

        return int(soundfile.info(path).frames)  # most cases take one channel

    def adaptation(self, read: Shape, taken: Shape) -> str:
        mixed = len(read) == 2 and taken[1:] != read[1:]
        lengthened = taken[0] > read[0] and (len(taken) == 1 or taken[0] == 1)  # and so is no spectrogram
        return " and ".join(["averaged to one channel"] * mixed + ["lengthened with silence"] * lengthened)

    def to_depth(self, values: Array, depth: str) -> Array:
        return values

    def rounds_input(self, depth: str) -> bool:
        return False

    def draw_shape(
        self, rng: np.random.Generator, trial: int, reading: str, fit: Callable[[Shape], Shape], with_region: bool
    ) -> tuple[Shape, Params]:
        low, high = list(_SWEEP_LENGTHS)[rng.choice(len(_SWEEP_LENGTHS), p=list(_SWEEP_LENGTHS.values()))]
        frames = int(rng.integers(low, high + 1)) if trial else 1
        return (frames,) if rng.random() < 0.5 else (frames, int(rng.integers(1, 9))), {}

    def draw_sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        noise = rng.uniform(-1, 1, shape)
        time = np.arange(shape[0]).reshape(-1, *(1,) * (len(shape) - 1))
        start, stop = np.sort(rng.integers(0, shape[0] + 1, 2))
        kinds = [
            noise,
            noise * np.where((start <= time) & (time < stop), 1, rng.choice([0, 1e-4])),  # loud between silences
            np.sin(time * rng.uniform(0, np.pi, shape[1:]) + noise[0]),  # a tone in each channel
            np.full(shape, rng.choice([0, -1, 0.25])),
        ]
        return np.asarray(kinds[rng.choice(len(kinds), p=[0.35, 0.35, 0.2, 0.1])], np.float32)

    def to_golden(self, values: Array) -> Array:
        return values.astype(np.float32, order="C")

    def rpp_golden(self, root: Path, case: Case, variant: Variant, number: int, shape: tuple[int, ...]) -> Array | None:
        if case.rpp.constants is not None:
            results = case.rpp.constants.get(variant.subvariant)
            if results and number >= len(results):
                raise GoldenError(f"RPP's results for {case.name} were made from other inputs: it has {len(results)}")
            return np.array(results[number]) if results else None
        path = root / "REFERENCE_OUTPUTS_AUDIO" / case.name / f"{case.name}.bin"
        if variant.subvariant or not path.is_file():
            return None
        slot = case.rpp.slot or _RPP_USUAL_SLOT
        count = math.prod(slot)
        if (size := path.stat().st_size) != (needed := 4 * _RPP_INPUTS * count):
            raise RppGoldenSize(path, size, needed)
        if number >= _RPP_INPUTS or np.greater(shape, slot).any():
            raise GoldenError(f"{path} was made from other inputs: it has three results of up to {slot}")
        return np.fromfile(path, "<f4", count, offset=4 * number * count).reshape(slot)[tuple(map(slice, shape))]

    def save_preview(
        self, output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
    ) -> None:
        folder = output / self.qa_name(case, variant)
        picture = folder / f"{item.preview_stem}.png"
        if case.name == "to_decibels":
            (sound_previews.save_spectrum if values.ndim == 2 else sound_previews.save_plot)(picture, values)
        elif case.name in ("spectrogram", "mel_filter_bank"):
            decibels = sound_previews.to_decibels(values, params.get("power", 2))
            sound_previews.save_spectrum(picture, decibels.T if params.get("layout") == "TF" else decibels)
        else:
            # `in_rate` need not be the file's. Scaling the file's rate keeps the pitch either way.
            rate = _read(item.path)[1] * params.get("out_rate", 1) / params.get("in_rate", 1)
            sound_previews.save_sound(picture.with_suffix(".wav"), values, max(round(rate), 1))

    def save_failure(self, stem: Path, case: Case, expected: Array, got: Array) -> Path:
        sound_previews.save_comparison(path := stem.with_name(f"{stem.name}.png"), expected, got)
        return path


def _folder(root: Path, count: str) -> Path:
    return root.resolve() / "TEST_AUDIO_FILES" / f"{count}_samples_single_channel_src1"


def _read(path: Path) -> tuple[Array, int]:
    import augprim as ap  # not at the top: --help needs this module, and should not wait for a compiler

    with reading_file(path):
        return ap.read_audio(path)


DOMAIN: Domain = _Clips()
