"""What a command was asked to do. `cli` makes one `Options` from the flags, and every plan is made from that."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from augsuite.conventions import Mark
from augsuite.plan.jobs import Mode


@dataclass(frozen=True, kw_only=True)
class DecodeOptions:
    """The options that only the decode suite has."""

    image_list: tuple[Path, ...] = ()
    decoder: tuple[str, ...] = ()
    thread_counts: tuple[int, ...] = (1,)
    gpu: int = 0
    warm_up: int = 0  # batches
    images: int = 100  # to time
    prefetch: int | None = None
    min_throughput: float = 0.0
    print_every_n_iterations: int = -1


@dataclass(frozen=True, kw_only=True)
class Options:
    """One suite on one back end. A field has the name of its flag, whose --help describes it."""

    suite: str
    mode: Mode = Mode.UNIT  # --test_type and --qa_mode
    sweep: int = 0
    quick: bool = False
    exhaustive: bool = False
    backend: str = "host"
    impl: str = "augprim"
    commit: str = ""
    cases: tuple[str, ...] = ()  # `own_cases.find` adds those that need no flag
    rpp_lib: Path | None = None
    convention: tuple[str | tuple[str, Any], ...] = ()
    within: float | None = None

    # Selection. An empty tuple selects all.
    case_list: tuple[str, ...] = ()
    case_start: int | None = None
    case_end: int | None = None
    skip_cases: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    layouts: tuple[str, ...] = ()
    bit_depths: tuple[str, ...] = ()
    rerun_failed: Path | None = None

    known_failures: Path | None = None
    write_known_failures: Path | None = None

    # Inputs. Each domain adds the flags of those that it reads.
    input_path: Path | None = None
    input_path1: Path | None = None
    input_path2: Path | None = None
    data_path: Path | None = None
    header_path: Path | None = None
    size: tuple[str, ...] = ()
    roi: tuple[int, ...] = ()
    decoder_type: int = 0
    num_dims: int | None = None
    num_dims_list: tuple[int, ...] = ()
    broadcast: tuple[int, ...] = ()
    toggle: bool = False
    sample: int | None = None
    skip_bad_files: bool = False

    # Calls.
    batch_size: int | None = None
    single_image: bool = False
    param: tuple[tuple[str, Any], ...] = ()
    reference_path: Path | None = None
    seed: int = 0
    threads: int | None = None
    jobs: int | None = None
    cluster: str | None = None
    timeout: float = 300.0

    # Timing.
    num_runs: int = 100
    baseline: tuple[str, ...] = ()
    baseline_commit: tuple[str, ...] = ()
    cold: bool = False
    profiling: bool = False

    # Output.
    output_path: Path | None = None
    preserve_output: bool = True

    decode: DecodeOptions = DecodeOptions()

    @property
    def mark(self) -> Mark:
        """What --convention and --within say of every function."""
        return Mark("", self.convention, self.within)


def by_flag(words: Iterable[str]) -> list[list[str]]:
    """Divide a command line into its flags, each with its values."""
    groups: list[list[str]] = []
    for word in words:
        if word.startswith("--") or not groups:
            groups.append([])
        groups[-1].append(word)
    return groups
