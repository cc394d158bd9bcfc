"""Plans `augsuite decode`: one variant and one job for each pipeline, decoder and thread count."""

from __future__ import annotations

import dataclasses
import functools
import importlib.metadata
import importlib.util
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from augsuite import bundled, domains
from augsuite.domains import scanning
from augsuite.errors import UsageError
from augsuite.plan.jobs import DECODE, Job, Mode, Settings, Variant
from augsuite.plan.options import DecodeOptions, Options
from augsuite.plan.planner import Plan
from augsuite.reports.wording import counted
from augsuite.results import Row, Status

# For each decoder, how the names of the packages that may stand behind it begin.
DECODER_PACKAGES = {
    "turbojpeg": ("pillow",),
    "opencv": ("opencv-",),
    "nvimgcodec": ("nvidia-nvimgcodec",),
}


class PipelineCase(NamedTuple):
    """A pipeline's case number, and the format of its result."""

    case: int
    layout: str
    depth: str


PIPELINES = {"decoder": PipelineCase(0, "PKD3", "U8"), "rn50": PipelineCase(1, "PLN3", "F16")}


@dataclass(frozen=True)
class DecodeVariant(Variant):
    pipeline: str
    decoder: str
    threads: int

    def name(self, backend: str) -> str:
        return f"{self.pipeline}_{backend.upper()}{self.suffix}"


@dataclass(frozen=True, kw_only=True)
class DecodeJob(Job):
    variant: DecodeVariant
    options: DecodeOptions
    paths: Sequence[str]
    batch_size: int
    batches: int  # to time


@dataclass(frozen=True)
class DecodePlan(Plan):
    """Each variant is one job, which goes through all the files itself."""

    variants: Sequence[DecodeVariant]

    @property
    def timed_batches(self) -> int:
        return self.options.decode.images // self.batch_size

    @functools.cached_property
    def folder(self) -> Path:
        return _folder(self.options)

    def batch_count(self, case: int | None = None) -> int:
        return 1

    def groups(self, output: Path) -> Iterator[list[Job]]:
        paths = [str(path) for path, _ in self.files]
        for variant in self.variants:
            yield [
                DecodeJob(
                    settings=self.settings,
                    variant=variant,
                    items=(),
                    output=output,
                    options=self.options.decode,
                    paths=paths,
                    batch_size=self.batch_size,
                    batches=self.timed_batches,
                )
            ]

    def run_fields(self) -> dict[str, Any]:
        return {
            "program": f"Decode_{self.settings.backend}",
            "noun": "images",
            "num_runs": self.settings.rounds if self.settings.nightly else self.timed_batches,
            "case_count": len(PIPELINES),
            "random_case_count": 0,
        }

    def row_names(self, variant: Variant) -> dict[str, str]:
        assert isinstance(variant, DecodeVariant)
        name = variant.name(self.settings.backend)
        title = f"{variant.pipeline} {variant.decoder}, {counted(variant.threads, 'thread')}"
        return {"name": variant.pipeline, "title": title, "run_name": name, "qa_name": name}

    def gate(self, rows: list[Row]) -> list[Row]:
        """Fail each decoder that misses --min_throughput at its best number of threads."""
        rows, least = list(rows), self.options.decode.min_throughput
        for decoder in self.settings.compared:
            own = (index for index, variant in enumerate(self.variants) if variant.decoder == decoder)
            best = max(own, key=lambda index: rows[index].frames_per_s)
            if 0 < (rate := rows[best].frames_per_s) < least:
                reason = f"{rate:.2f} frames/sec is below --min_throughput {least:g}"
                rows[best] = dataclasses.replace(rows[best], status=Status.FAILED, reason=reason)
        return rows


def make_plan(options: Options) -> DecodePlan:
    """Plan the pipelines that `options.case_list` names, or all."""
    own, batch_size = options.decode, options.batch_size or 1
    if own.images < 2 * batch_size:
        raise UsageError(f"-t {own.images} is under two batches of -b {batch_size}: a spread takes two")
    if own.prefetch and own.prefetch > min(own.thread_counts):
        raise UsageError(f"--prefetch {own.prefetch} needs as many threads, and -j gives {min(own.thread_counts)}")
    decoders = tuple(dict.fromkeys(own.decoder or [default_decoder(options.backend)]))
    pipelines = dict.fromkeys(options.case_list or PIPELINES)
    variants = []
    for name, decoder, threads in itertools.product(pipelines, decoders, own.thread_counts):
        case, layout, depth = PIPELINES[name]
        subvariant = f"{decoder}_threads{threads}"
        variants.append(DecodeVariant(case, subvariant, "PKD3", layout, "U8", depth, name, decoder, threads))
    settings = Settings(
        DECODE,
        Mode.PERFORMANCE,
        options.backend,
        bench="augsuite.decode.run_job:DecodeJobRunner",
        gpu=own.gpu,
        compared=decoders,
        threads=max(own.thread_counts),
        seed=options.seed,
        skip_bad_files=options.skip_bad_files,
    )
    passed_over: dict[Path, str] = {}
    paths = own.image_list or scanning.scan(domains.load("image"), _folder(options), passed_over)
    files = [(path, None) for path in paths]
    return DecodePlan(options, settings, variants, files, batch_size, scanning.describe(passed_over))


def _folder(options: Options) -> Path:
    if paths := options.decode.image_list:
        return Path(os.path.commonpath([path.absolute().parent for path in paths]))
    return options.input_path1 or bundled.ROOT / "TEST_IMAGES" / "eight_images_mixed_src1"


def default_decoder(device: str) -> str:
    """Choose the decoder here and not in `imread`, because a row must say which decoder it timed."""
    installed = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.nvimgcodec")
    return "nvimgcodec" if device == "gpu" and installed else "turbojpeg"


def versions(decoder: str) -> str:
    """List the installed packages of a decoder, as "pillow 12.0.0"."""
    installed = {(each.name or "", each.version) for each in importlib.metadata.distributions()}
    ours = (
        each for each in sorted(installed) if each[0].lower().replace("_", "-").startswith(DECODER_PACKAGES[decoder])
    )
    return ", ".join(map(" ".join, ours))
