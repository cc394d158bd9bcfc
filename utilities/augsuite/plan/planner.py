"""Turns options into a plan that fits in memory, and that into jobs. What can be refused before a run is, here."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import heapq
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from augsuite import bundled, machine
from augsuite.cases import Case
from augsuite.domains import Domain, Inputs, dtype_of, find_case, scan, scanning
from augsuite.errors import NothingSelected, UsageError, out_of_memory
from augsuite.plan import known_failures, write_known_failures
from augsuite.plan.jobs import Draws, Edge, Item, Job, Mode, Settings, Variant
from augsuite.plan.known_failures import KnownFailures
from augsuite.plan.options import Options
from augsuite.plan.own_cases import domain_of
from augsuite.plan.selection import is_wanted, require_variant_words, select_cases, variants_of
from augsuite.results import Row

_FILES_OPENED = 8
_BEST_COMPRESSION = 1024  # about deflate's. A header that claims more is likely damaged, which the run will report
_IDLE_WORKER_BYTES = 300 << 20  # Python, NumPy and the compiler
_WORKING_BYTES_PER_VALUE = 64  # a reference's float64 arrays, while a sample is small enough to be taken whole
_MOST_WORKING_BYTES = 700 << 20
_BATCH_SIZES = {Mode.QA: 3, Mode.PERFORMANCE_QA: 8}
_MOST_PREVIEWS = 20
_STRETCH_FILES = 16  # as many photographs of 12 megapixels fit in a worker's cache
_LARGE_BATCH_BYTES = 1 << 27  # a default batch is no larger, unless a single sample is
_MEMORY_BYTES = 2000 << 20  # for all workers together, when the samples are large
_BATCHES_IN_A_WORKER = 7  # its samples, input and output, and a float64 answer or a second run
_TRIALS_IN_A_BATCH = 5  # odd, so that the batches start on odd and even trials in turn

Files: TypeAlias = Sequence[tuple[Path, Path | None]]


class WorkerMemory(NamedTuple):
    """The memory of one worker."""

    least: int = 0  # it cannot run with less
    likely: int = _IDLE_WORKER_BYTES

    @property
    def workers(self) -> int:
        """How many workers fit in memory, but at least one."""
        return max(machine.memory_bytes() // self.likely, 1)

    def require(self) -> None:
        """Raise UsageError if not even one worker fits."""
        if self.least > (allowed := machine.memory_bytes()):
            needed = f"a batch of these inputs needs over {self.least >> 20} MiB"
            raise out_of_memory(f"{needed}, and this machine or container allows {allowed >> 20} MiB")


@dataclass(frozen=True)
class Plan:
    """The variants of one run and the files that they work on. The decode suite has a subclass."""

    options: Options
    settings: Settings
    variants: Sequence[Variant]
    files: Files
    batch_size: int
    passed_over: str  # what in the input folders was not taken, and why
    # By case, where it has second inputs or RPP's golden has another folder.
    own_files: Mapping[int, Files] = dataclasses.field(default_factory=dict)
    batch_bytes: int = 0  # where the domain knows it
    cycles: bool = False  # the last batch is filled with all the files in turn
    named_cases: Sequence[str] = ()  # by --case_list
    memory: WorkerMemory = dataclasses.field(default_factory=WorkerMemory)
    rerun_doubts: Sequence[str] = ()  # as in `results.Run`
    known: KnownFailures = dataclasses.field(default_factory=KnownFailures)
    part_of: Sequence[Variant] = ()  # of a plan that `only` has made: the variants of its case
    own_formats: Sequence[tuple[str, str]] = ()  # as `Inputs.formats`

    def only(self, variant: Variant) -> Plan:
        """Plan one variant, with the jobs that it has among the others."""
        own = [each for each in self.variants if each.case == variant.case]
        return dataclasses.replace(self, variants=[variant], named_cases=(), part_of=own)

    @functools.cached_property
    def folder(self) -> Path:
        """The innermost folder that holds all the files."""
        return Path(os.path.commonpath(list({os.path.dirname(path) for path, _ in self.files})) or ".")

    @property
    def workers_in_memory(self) -> int:
        return min(max(_MEMORY_BYTES // (_BATCHES_IN_A_WORKER * self.batch_bytes or 1), 1), self.memory.workers)

    @property
    def sweeps(self) -> list[range]:
        trials = range(self.settings.sweep)
        return [trials[start : start + _TRIALS_IN_A_BATCH] for start in trials[::_TRIALS_IN_A_BATCH]]

    def batch_count(self, case: int | None = None) -> int:
        """Count the batches of files."""
        return -(-len(self._files(case)) // self.batch_size)

    def job_count(self, case: int) -> int:
        """Count the jobs of one variant."""
        return self.batch_count(case) + len(self.settings.edges) + len(self.sweeps)

    @property
    def families(self) -> list[list[Variant]]:
        """Variants that differ only in layout and depth, and so can share references."""
        return [list(family) for _, family in itertools.groupby(self.variants, lambda v: (v.case, v.subvariant))]

    def batches(self, case: int | None = None) -> Iterator[tuple[Item, ...]]:
        """Yield the batches of files. The last file is repeated to fill the last batch."""
        files = self._files(case)
        stems: collections.Counter[str] = collections.Counter()

        def item(position: int) -> Item:
            number = position % len(files) if self.cycles else min(position, len(files) - 1)
            path, second_path = files[number]
            name = str(path.relative_to(self.folder)) if path.is_relative_to(self.folder) else ""
            if self.settings.mode is not Mode.UNIT or position >= _MOST_PREVIEWS:
                return Item(number, path, second_path, name=name)
            repeats = stems[path.stem]
            stems[path.stem] += 1
            return Item(number, path, second_path, f"{path.stem}_{repeats}" if repeats else path.stem, name)

        for start in range(0, len(files), self.batch_size):
            yield tuple(map(item, range(start, start + self.batch_size)))

    def groups(self, output: Path) -> Iterator[list[Job]]:
        """Yield the jobs, in groups that one worker should run together.

        Every family has its turn on a stretch of batches, which a worker keeps decoded, before the next is read.
        """
        families, length = self.families, max(self.settings.stretch // self.batch_size, 1)
        sources = {case: self.batches(case) for case in (None, *self.own_files)}
        for start in range(0, max(map(self.batch_count, sources)), length):
            stretches = {case: list(itertools.islice(batches, length)) for case, batches in sources.items()}
            for family in families:
                case = family[0].case
                for index, items in enumerate(stretches.get(case, stretches[None]), start + 1):
                    jobs = [Job(self.settings, variant, items, output) for variant in family]
                    if index == self.batch_count(case):  # this worker has the family's kernels loaded
                        made = [Job(self.settings, variant, (), output) for variant in family]
                        jobs += [self._edge_job(job, edge) for edge in self.settings.edges for job in made]
                        jobs += [dataclasses.replace(job, trials=trials) for trials in self.sweeps for job in made]
                    yield jobs

    def _edge_job(self, job: Job, edge: Edge) -> Job:
        after = self._neighbours.get(job.variant) if edge is Edge.STATE else None
        return dataclasses.replace(job, edge=edge, after=after)

    @functools.cached_property
    def _neighbours(self) -> dict[Variant, Variant]:
        """For each variant, the latest before it that differs only in its sub-variant."""
        latest: dict[Variant, Variant] = {}
        found = {}
        for variant in self.part_of or self.variants:
            if (key := dataclasses.replace(variant, subvariant="")) in latest:
                found[variant] = latest[key]
            latest[key] = variant
        return found

    def run_fields(self) -> dict[str, Any]:
        """Return the fields of `results.Run` that depend on the suite."""
        domain = domain_of(self.settings)
        return {
            "program": domain.names.program(self.settings.backend),
            "noun": domain.noun,
            "num_runs": self.settings.rounds,
            "case_count": len(domain.cases),
            "random_case_count": sum(case.judge is not None for case in domain.cases),
        }

    def row_names(self, variant: Variant) -> dict[str, Any]:
        """Return the fields of `results.Row` that name the variant."""
        domain = domain_of(self.settings)
        case = find_case(domain, variant.case)
        return {
            "name": case.name,
            "title": f"{case.name} {case.subvariant(variant.subvariant).label}".strip(),
            "run_name": domain.names.run_name(case, variant, self.settings.backend),
            "qa_name": domain.names.qa_name(case, variant),
        }

    def draws(self) -> dict[Variant, Draws]:
        """Known failures leave the room to new ones. What passes is best seen in the samples' own format."""
        found: dict[Variant, Draws] = {}
        for family in self.families:
            own = (n for n, each in enumerate(family) if (each.input_layout, each.input_depth) in self.own_formats)
            first = next(own, 0)
            found |= {each: Draws.FAILURES if n < first else Draws.ANY for n, each in enumerate(family)}
        return {variant: Draws.NOTHING if self._is_known(variant) else draws for variant, draws in found.items()}

    def _is_known(self, variant: Variant) -> bool:
        """Say whether a wrong result of the variant would be a known failure."""
        suite, backend = self.settings.suite, self.settings.backend
        lines = (line for line in self.known.lines if not line.speed_only and backend in (line.backends or [backend]))
        name = self.row_names(variant)["qa_name"] if self.known.lines else ""
        return any(line.names(suite, name) for line in lines)

    def gate(self, rows: list[Row]) -> list[Row]:
        """Apply the verdicts that need all rows of a finished run. Kernels have none."""
        return rows

    def _files(self, case: int | None) -> Files:
        return self.files if case is None else self.own_files.get(case, self.files)


def make_plan(options: Options, whole_selection: bool = True) -> Plan:
    """Plan a suite's kernels. Without `whole_selection`, --case_list and --variants may also name another suite's."""
    domain, mode = domain_of(options), options.mode
    if mode is Mode.UNIT and not domain.has_unit_mode:
        mode = Mode.QA
    if options.baseline and not mode.timed:
        raise UsageError("--baseline needs --test_type 1")
    if options.sweep and mode.timed:
        raise UsageError("--sweep needs --test_type 0: its trials are too small to time")
    if options.cluster is not None and options.jobs is not None:
        raise UsageError("--cluster runs one job at a time on each Dask worker: leave out --jobs")
    if options.single_image and options.batch_size not in (None, 1):
        raise UsageError("--single_image 1 means a batch size of 1: leave out --batch_size")
    cases = select_cases(domain, options)

    given: Path | None = options.reference_path
    is_rpp = given is not None and _is_rpp_suite(given)
    inputs = domain.inputs(options, given if given and is_rpp else bundled.ROOT, large=mode.timed and not given)
    overrides = inputs.overrides | _parameter_overrides(cases, options.param)
    oracle: Literal["reference", "golden", "rpp"] = "reference"
    reference_path = None
    if given and options.sample:
        raise UsageError("goldens hold for a whole folder: leave out --sample or --reference_path")
    if given and is_rpp:
        if overrides or not inputs.folder.resolve().is_relative_to(given.resolve()):
            raise UsageError("RPP's goldens hold for its own inputs and parameters only: give no others with them")
        oracle, reference_path = "rpp", given
    elif given:
        oracle, reference_path = "golden", _golden_folder(domain, given)
    elif inputs.have_goldens and mode in (Mode.QA, Mode.PERFORMANCE_QA) and not (overrides or options.sample):
        oracle, reference_path = "golden", bundled.GOLDENS

    fitting = max(_LARGE_BATCH_BYTES // max(inputs.sample_bytes, 1), 1)
    batch_size = 1 if options.single_image else options.batch_size or min(_BATCH_SIZES.get(mode, 1), fitting)
    batch_bytes = batch_size * inputs.sample_bytes
    settings = Settings(
        suite=domain.name,
        mode=mode,
        backend=options.backend,
        implementation=options.impl,
        cases=options.cases,
        baselines=tuple(dict.fromkeys(options.baseline)),
        rpp_lib=options.rpp_lib,
        mark=options.mark,
        oracle=oracle,
        reference_path=reference_path,
        overrides=tuple(overrides.items()),
        decoder=inputs.qa_decoder if inputs.qa_decoder and mode is Mode.QA and not reference_path else inputs.decoder,
        rounds=options.num_runs if mode.timed else 1,
        cold=options.cold,
        profiling=options.profiling,
        threads=options.threads,
        seed=options.seed,
        sweep=options.sweep,
        edges=_edges(options, mode),
        skip_bad_files=options.skip_bad_files,
        cache_bytes=batch_bytes * 3 // 2 or Settings.cache_bytes,  # a batch in each of its readings
    )
    formats, extras = (*options.layouts, *options.bit_depths), mode is Mode.QA and oracle != "rpp"
    offered = ((case, each) for case in cases for each in variants_of(domain, case, formats, extras, inputs.formats))
    variants = [variant for case, variant in offered if is_wanted(domain, case, variant, options)]
    variants = [v for v in variants if inputs.keeps(case := find_case(domain, v.case), case.subvariant(v.subvariant))]
    if not variants:
        raise NothingSelected("no variant of the chosen cases has these --layouts, --bit_depths and --variants")
    if whole_selection:
        require_variant_words(options.variants, {each.name for case in cases for each in case.subvariants})
    files, own_files, passed_over = find_files(domain, inputs, cases)
    files = scanning.sampled(files, options)
    own_files = {number: scanning.sampled(pairs, options) for number, pairs in own_files.items()}
    own_files |= {
        case.number: [(path, None) for path in scan(domain, inputs.folder.parent / case.rpp.inputs)]
        for case in cases
        if oracle == "rpp" and case.rpp.inputs
    }
    if inputs.cycles:
        files = files[:batch_size]
    # Large samples are kept a batch at a time. A case's goldens are opened once, so it then takes all files in one go.
    stretch = batch_size if batch_bytes else len(files) if oracle == "golden" else max(_STRETCH_FILES, batch_size)
    settings = dataclasses.replace(settings, stretch=stretch)
    memory = estimate(domain, variants, [path for path, _ in files], settings, batch_size)
    if options.cluster is None and options.backend == "host":  # other batches lie in memory that is not ours
        memory.require()
    named = tuple(case.name for case in cases) if options.case_list and whole_selection else ()
    return Plan(
        options,
        settings,
        variants,
        files,
        batch_size,
        passed_over,
        own_files,
        batch_bytes,
        inputs.cycles,
        named,
        memory,
        known=read_known_failures(options.known_failures, options.write_known_failures, options.cases),
        own_formats=inputs.formats,
    )


def read_known_failures(given: Path | None, to_write: Path | None, cases: Sequence[str]) -> KnownFailures:
    """Read the list, which is the one to write unless another is given. Raises UsageError if either will not do."""
    if to_write:
        write_known_failures.require_list(to_write, cases)
    return known_failures.load(given or to_write, cases, may_be_missing=given in (None, to_write))


def _edges(options: Options, mode: Mode) -> tuple[Edge, ...]:
    is_checked = mode in (Mode.QA, Mode.PERFORMANCE_QA) and not options.quick
    if options.exhaustive and not (is_checked and options.suite == "image"):
        raise UsageError("--exhaustive is for the image suite, with --qa_mode 1 and without --quick")
    asked = {Edge.HUGE: options.sweep, Edge.EXHAUSTIVE: options.exhaustive}
    return tuple(edge for edge in Edge if is_checked and asked.get(edge, True))


def find_files(domain: Domain, inputs: Inputs, cases: Sequence[Case]) -> tuple[Files, dict[int, Files], str]:
    """Return the files, the pairs for cases of two inputs (the shorter folder starts over), and what was left."""
    passed_over = dict(inputs.passed_over)
    first = inputs.files or scan(domain, inputs.folder, passed_over)
    files = [(path, None) for path in first]
    if inputs.second_folder is None:
        return files, {}, scanning.describe(passed_over)
    second = scan(domain, inputs.second_folder, passed_over)
    pairs = [(first[n % len(first)], second[n % len(second)]) for n in range(max(len(first), len(second)))]
    return files, {case.number: pairs for case in cases if case.sources.count == 2}, scanning.describe(passed_over)


def _parameter_overrides(cases: Sequence[Case], assignments: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    for (name, _), case in itertools.product(assignments, cases):
        if name not in case.params:
            raise UsageError(f"--param {name} does not fit {case.name}, which has: {', '.join(case.params) or 'none'}")
    return dict(assignments)


def _is_rpp_suite(folder: Path) -> bool:
    return any(folder.glob("REFERENCE_OUTPUT*/*/*.bin"))


def _golden_folder(domain: Domain, given: Path) -> Path:
    for folder in (given, given / bundled.GOLDENS.name):
        if (folder / domain.name).is_dir():
            return folder
    raise UsageError(f"--reference_path {given} is neither a folder made by `augsuite goldens` nor RPP's test_suite")


def estimate(
    domain: Domain, variants: Iterable[Variant], files: Sequence[Path], settings: Settings, batch_size: int
) -> WorkerMemory:
    """Work out the need for the batch that holds the largest of the files."""
    kinds = {(domain.read_mode(variant.input_layout, variant.input_depth), *variant.depths) for variant in variants}
    largest = heapq.nlargest(_FILES_OPENED, files, key=_file_bytes)
    least = likely = 0
    for reading in {reading for reading, _, _ in kinds}:
        values = max((_values(domain, path, reading, settings.decoder) for path in largest), default=0)
        working = min(_WORKING_BYTES_PER_VALUE * values, _MOST_WORKING_BYTES)
        working += min(values * min(settings.stretch, len(files)) * 4, settings.cache_bytes)  # decoded samples
        for source, result in ([dtype_of(depth).itemsize for depth in pair] for own, *pair in kinds if own == reading):
            # Only an input is sure to be as large as the sample, and only a lone file is sure to fill its batch.
            least = max(least, values * source * (batch_size if len(files) == 1 else 1))
            likely = max(likely, values * (source + result + 1) * batch_size + working)
    return WorkerMemory(least, _IDLE_WORKER_BYTES + likely)


def _file_bytes(path: Path) -> int:
    with contextlib.suppress(OSError):
        return 0 if path.is_dir() else path.stat().st_size
    return 0  # the sample is generated, or is made of several files


def _values(domain: Domain, path: Path, reading: str, decoder: str) -> int:
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):  # the run names a bad file
        values = domain.least_values(path, reading, decoder)
        return min(values, _BEST_COMPRESSION * _file_bytes(path) or values)
    return 0
