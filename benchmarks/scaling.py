"""How augprim's ops scale. Each part names the rows that miss its target.

    python benchmarks/scaling.py [PART ...] [--backend gpu] [--suite audio] [--case_list NAME ...] [--bit_depths U8 ...]

threads  all cores against one thread, on one 4K picture (host)
ragged   256 pictures of ImageNet's sizes against 64 of 1080p, for each byte (GPU)
pixels   ten times the pixels, out of cache
samples  ten times the samples, out of cache; in any suite
memory   the peak of temporary memory, with `out=`; in any suite
layouts  the dearest layout of each depth against the best, for each byte
formats  PKD4 U8, PKD3 U16 and PKD4 U16 against PKD3 U8, for each byte, over the main ops

The calls of the other parts come from the suite's case tables. Nothing is checked here: `augsuite rank` does that.
Workers compile side by side, and take turns to time.
"""

import argparse
import concurrent.futures
import contextlib
import ctypes
import dataclasses
import functools
import math
import multiprocessing
import statistics
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import augprim as ap
from augprim import debug
from augsuite import backends, bundled, domains, implementations, machine
from augsuite.cases import Case
from augsuite.cli import flags
from augsuite.engine.cache import Cache
from augsuite.engine.check.kernel_call import bytes_moved, request_for
from augsuite.engine.inputs import depth_conversion, sample_inputs
from augsuite.engine.inputs.read_samples import SampleReader
from augsuite.errors import UsageError
from augsuite.plan import planner, selection
from augsuite.plan.jobs import SUITES, Item, Mode, Variant
from augsuite.plan.options import Options
from augsuite.reports.rank import LAYOUT_LIMIT
from augsuite.results import grouped
from augsuite.timing.rounds import Call, no_garbage_collection
from augsuite.timing.turns import Turns

ROUNDS, SAMPLE_MS = 3, 0.3
MEMORY_BOUND = 0.5  # of a copy's speed on all cores: from there on, more cores cannot help an op much
HD, UHD = ("1080", "1920"), ("2160", "3840")
FORMATS = [("PKD3", "U8"), ("PKD4", "U8"), ("PKD3", "U16"), ("PKD4", "U16")]
# For pictures of 720 x 1280.
MAIN_CALLS: dict[str, dict[str, Any]] = {
    "brightness": {"alpha": 1.2, "beta": 10},
    "gamma_correction": {"gamma": 0.8},
    "vignette": {"vignette_intensity": 2},
    "flip": {"horizontal": True},
    "crop": {"roi": (101, 50, 1000, 600)},
    "resize nearest": {"size": (448, 800), "interpolation": "nearest"},
    "resize bilinear": {"size": (448, 800)},
    "resize bicubic": {"size": (448, 800), "interpolation": "bicubic"},
    "hq_resize": {"size": (224, 224)},
    "rotate nearest": {"angle": 30, "interpolation": "nearest"},
    "rotate bilinear": {"angle": 30},
    "box_filter": {"kernel_size": 5},
    "gaussian_filter": {"kernel_size": 5, "std_dev": 1.2},
    "erode": {"kernel_size": 3},
    "median_filter": {"kernel_size": 3},
}


class Load(NamedTuple):
    """A batch: the words of `--size`, and the number of samples. Other suites than image have their timing inputs."""

    size: tuple[str, ...]
    count: int


class Subject(NamedTuple):
    call: Call
    bytes_moved: int
    full_size: int  # in bytes, of the larger of the input and the output


class Figure(NamedTuple):
    name: str
    value: float
    detail: str
    counts: bool = True  # whether the target applies


class Laboratory:
    """A worker's state."""

    def __init__(self, suite: str, backend: str, locks: Path) -> None:
        self.domain, self.on_gpu, self.turns = domains.load(suite), backend == "gpu", Turns(locks)
        self.backend = backends.load(backend, ap.get_num_threads(), self.turns)
        self._augprim = implementations.load("augprim", backend, ap.get_num_threads())
        self._readers = functools.cache(lambda decoder: SampleReader(self.domain, decoder))
        self._typed: Cache[Any] = Cache(1 << 28, lambda sample: sample.nbytes)
        self._resident: Cache[ap.Batch] = Cache(1 << 30, size_of)

    def name(self, variant: Variant, layouts: bool = True) -> str:
        case = domains.find_case(self.domain, variant.case)
        words = [case.name, case.subvariant(variant.subvariant).label, layouts_of(variant) if layouts else ""]
        return " ".join(filter(None, [*words, ">".join(dict.fromkeys(variant.depths))]))

    def stage(self, variant: Variant, load: Load) -> Subject:
        """The call with its result in `out=`, made once."""
        domain, case = self.domain, domains.find_case(self.domain, variant.case)
        batch_inputs = self._batch_inputs(case, variant, load)
        # Of `out`, only the layout and the type count in binding.
        layout = None if case.formats.reduces else variant.output_layout or None
        like = ap.batch([], dtype=domains.dtype_of(variant.output_depth), layout=layout)
        with self.backend.turn():
            sources = [self._source(batch_inputs, operand, variant) for operand in range(case.sources.count)]
        request = request_for(domain, case, variant, batch_inputs, sources, like)
        op: Callable[..., Any] = self._augprim.bind(request).ways[0]
        if self.on_gpu:  # compiles without holding up the device
            with contextlib.suppress(Exception), debug.intercepted(lambda name, launch: None):
                op(out=None)
        with self.backend.turn():
            out = op(out=None)
        moved = bytes_moved(domain, case, batch_inputs, sources[0], out)
        return Subject(functools.partial(op, out=out), moved, max(size_of(sources[0]), size_of(out)))

    def times(self, *calls: Call, cold: bool = False) -> list[float]:
        """The medians of interleaved rounds, in ms."""
        clock = self.backend

        def sample(call: Call, wall_ms: float) -> float:
            clock.settle()
            if cold:
                clock.evict()
            else:
                call()  # as the suite does: the threads have gone to sleep
            return clock.sample(call, 1 if cold else math.ceil(SAMPLE_MS / wall_ms), wall_ms).ms

        with self.alone(), no_garbage_collection():
            walls = [clock.wall_ms(call) for call in calls]
            rounds = [list(map(sample, calls, walls)) for _ in range(ROUNDS)]
        return [statistics.median(samples) for samples in zip(*rounds, strict=True)]

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        with self.backend.turn(), self.turns.alone():
            yield

    def _batch_inputs(self, case: Case, variant: Variant, load: Load) -> list[sample_inputs.SampleInputs]:
        domain, subvariant = self.domain, case.subvariant(variant.subvariant)
        inputs = inputs_of(domain.name, load.size)
        files = inputs.files or domains.scan(domain, inputs.folder)
        items = [Item(place % len(files), files[place % len(files)]) for place in range(load.count)]
        read_mode = subvariant.read_mode or sample_inputs.read_mode_of(domain, case, variant.input_layout)
        samples = self._readers(inputs.decoder).samples(case, items, read_mode, subvariant.operands)
        return sample_inputs.resolve_inputs(
            domain, case, samples, [subvariant.over(case.params)] * load.count, variant.depths
        )

    def _source(self, batch_inputs: Sequence[sample_inputs.SampleInputs], operand: int, variant: Variant) -> ap.Batch:
        layout, depth = variant.input_layout, variant.input_depth
        keys = tuple((each.sample.digests[operand], layout, depth) for each in batch_inputs)

        def stored(plain: Any) -> Any:
            sample = depth_conversion.typed(self.domain, plain, depth)
            sample = ap.batch([self.domain.axes.to_layout(sample, layout)], layout=layout or None)
            return (sample.gpu() if self.on_gpu else sample).tensors[0]

        def make() -> ap.Batch:
            plain = (each.sample.sources[operand] for each in batch_inputs)
            samples = [self._typed.get(key, functools.partial(stored, p)) for key, p in zip(keys, plain, strict=True)]
            return ap.as_batch([sample.copy() for sample in samples], layout=layout or None)

        return self._resident.get(keys, make)


def threads(lab: Laboratory, variants: Sequence[Variant]) -> Figure:
    subject, cores = lab.stage(variants[0], Load(UHD, 1)), ap.get_num_threads()
    copy = lab.backend.copies(max(subject.bytes_moved // 2, 1))[-1]
    with lab.alone():
        together, copy_ms = lab.times(subject.call, copy)
        ap.set_num_threads(1)
        try:
            (alone,) = lab.times(subject.call)
        finally:
            ap.set_num_threads(cores)
    detail = f"{alone:.2f} ms on one thread, {together:.3f} on {cores}, {copy_ms / together:.0%} of a copy"
    return Figure(lab.name(variants[0]), alone / together, detail, copy_ms / together < MEMORY_BOUND)


def ragged(lab: Laboratory, variants: Sequence[Variant]) -> Figure:
    uniform, mixed = (lab.stage(variants[0], load) for load in (Load(HD, 64), Load(("ragged",), 256)))
    uniform_ms, mixed_ms = lab.times(uniform.call, mixed.call)
    ratio = mixed_ms / mixed.bytes_moved / (uniform_ms / uniform.bytes_moved)
    return Figure(lab.name(variants[0]), ratio, f"{mixed_ms:.3f} ms ragged, {uniform_ms:.3f} uniform")


def pixels(lab: Laboratory, variants: Sequence[Variant]) -> Figure:
    count = 16 if lab.on_gpu else 1
    return tenfold(lab, variants[0], Load(("720", "1280"), count), Load(("2304", "4000"), count))


def samples(lab: Laboratory, variants: Sequence[Variant]) -> Figure:
    size, count = (HD, 6) if lab.on_gpu else (("480", "640"), 4)
    if lab.domain.name != "image":  # every input, so that the larger batch has the same mixture
        inputs = inputs_of(lab.domain.name, ())
        count = len(inputs.files or domains.scan(lab.domain, inputs.folder))
    return tenfold(lab, variants[0], Load(size, count), Load(size, 10 * count))


def tenfold(lab: Laboratory, variant: Variant, *loads: Load) -> Figure:
    small, large = lab.times(*(lab.stage(variant, load).call for load in loads), cold=True)
    return Figure(lab.name(variant), large / small, f"{small:.3f} ms, then {large:.3f}")


def memory(lab: Laboratory, variants: Sequence[Variant]) -> Figure:
    subject = lab.stage(variants[0], Load(UHD, 1))
    with lab.backend.turn():
        subject.call()
        peaks = {"Python": python_peak(subject.call)}
        peaks |= {"CuPy": pool_peak(subject.call)} if lab.on_gpu else {"malloc": malloc_peak(subject.call)}
    detail = ", ".join(f"{name} {peak / 1e6:.2f} MB" for name, peak in peaks.items())
    return Figure(lab.name(variants[0]), max(peaks.values()) / subject.full_size, detail)


def python_peak(call: Call) -> int:
    """With NumPy's arrays."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def pool_peak(call: Call) -> int:
    cupy = sys.modules["cupy"]
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        call()
    return int(pool.total_bytes())


class Mallinfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("_0", "_1", "_2", "_3", "mapped", "_5", "_6", "used", "_8", "_9")]


def malloc_peak(call: Call) -> int:
    """A kernel's scratch lives until its last tile, so another thread that keeps asking glibc sees it."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo
    read_modes: list[int] = []
    done = threading.Event()

    def read() -> None:
        info = mallinfo()
        read_modes.append(info.mapped + info.used)

    def watch() -> None:
        while not done.wait(1e-4):
            read()

    read()
    (watcher := threading.Thread(target=watch)).start()
    try:
        while len(read_modes) < 50:
            call()
    finally:
        done.set()
        watcher.join()
    return max(read_modes) - read_modes[0]


def layouts(lab: Laboratory, variants: Sequence[Variant]) -> Figure:
    subjects = [lab.stage(variant, Load(HD, 16) if lab.on_gpu else Load(("480", "640"), 16)) for variant in variants]
    times = lab.times(*(subject.call for subject in subjects))
    costs = {layouts_of(v): 1e9 * ms / s.bytes_moved for v, s, ms in zip(variants, subjects, times, strict=True)}
    detail = ", ".join(f"{name} {cost:.3g}" for name, cost in costs.items())
    ratio = max(costs.values()) / min(costs.values())
    return Figure(lab.name(variants[0], layouts=False), ratio, f"ps a byte: {detail}")


def formats(lab: Laboratory, names: Sequence[str]) -> Figure:
    """The batches hold about as many bytes in every format, so that the cache serves them alike."""
    op, calls, moved = getattr(ap.image, names[0].split()[0]), [], []
    for layout, depth in FORMATS:
        dtype = np.dtype(f"u{int(depth[1:]) // 8}")
        picture = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (720, 1280, int(layout[3:])), dtype)
        count = (384 if lab.on_gpu else 48) // picture[0, 0].nbytes
        with lab.backend.turn():
            one = ap.batch([picture], layout, device="gpu" if lab.on_gpu else "cpu")
            source = ap.batch([one.tensors[0]] * count, layout)
        call = functools.partial(op, source, **MAIN_CALLS[names[0]])
        if lab.on_gpu:  # compiles without holding up the device
            with contextlib.suppress(Exception), debug.intercepted(lambda name, launch: None):
                call()
        with lab.backend.turn():
            out = call()
        calls.append(functools.partial(call, out=out))
        moved.append(size_of(source) + size_of(out))
    usual, *others = (1e9 * ms / size for ms, size in zip(lab.times(*calls), moved, strict=True))
    ratios = ", ".join(f"{' '.join(each)} {cost / usual:.2f}" for each, cost in zip(FORMATS[1:], others, strict=True))
    return Figure(names[0], max(others) / usual, f"{ratios}; PKD3 U8 takes {usual:.3g} ps a byte")


@dataclasses.dataclass(frozen=True)
class Part:
    measure: Callable[[Laboratory, Sequence[Any]], Figure]
    title: str
    target: float
    backends: Sequence[str] = ("host", "gpu")
    higher_is_better: bool = False
    any_suite: bool = False


PARTS = {
    # 10 on 16 cores.
    "threads": Part(
        threads, "speed-up of all cores, where arithmetic binds", machine.usable_cores() / 1.6, ["host"], True
    ),
    "ragged": Part(ragged, "time for a byte, ragged over uniform", 1.5, ["gpu"]),
    "pixels": Part(pixels, "time at ten times the pixels", 11),
    "samples": Part(samples, "time at ten times the samples", 11, any_suite=True),
    "memory": Part(memory, "temporary memory over the larger of input and output", 0.25, any_suite=True),
    "layouts": Part(layouts, "time for a byte, dearest layout over best", LAYOUT_LIMIT),
    "formats": Part(formats, "time for a byte, dearest of PKD4 and U16 over PKD3 U8", 1.3),
}


def size_of(batch: ap.Batch) -> int:
    return sum(int(sample.nbytes) for sample in batch)


def layouts_of(variant: Variant) -> str:
    return ">".join(dict.fromkeys((variant.input_layout, variant.output_layout)))


@functools.cache
def inputs_of(suite: str, size: tuple[str, ...]) -> domains.Inputs:
    options = Options(suite=suite, mode=Mode.PERFORMANCE, size=size)
    return domains.load(suite).inputs(options, bundled.ROOT, large=True)


laboratory = functools.cache(Laboratory)


def work(setting: tuple[str, str, Path], part: str, variants: Sequence[Any]) -> Figure | str:
    """A figure, or why there is none."""
    lab = laboratory(*setting)
    try:
        with contextlib.nullcontext() if lab.on_gpu else lab.turns.shared():
            return PARTS[part].measure(lab, variants)
    except Exception as error:  # one op must not cost the figures of all the others
        return f"{variants[0] if part == 'formats' else lab.name(variants[0])}: {type(error).__name__}: {error}"


def tasks(part: str, given: argparse.Namespace) -> list[list[Any]]:
    """For `layouts`, the variants that differ in nothing else. For the other parts, the first of those."""
    if part == "formats":
        return [[name] for name in MAIN_CALLS if not given.case_list or name.split()[0] in given.case_list]
    domain = domains.load(given.suite)
    options = Options(
        suite=given.suite,
        mode=Mode.PERFORMANCE,
        size=HD,
        case_list=tuple(given.case_list or ()),
        variants=tuple(given.variants or ()),
    )
    variants = planner.make_plan(options).variants
    firsts: dict[int, Variant] = {}

    def wanted(variant: Variant) -> bool:
        first = firsts.setdefault(variant.case, variant)
        return (
            variant.input_depth in (given.bit_depths or [first.input_depth])
            and not selection.changes_depth(domain, variant)
            and not (given.brief and variant.subvariant != first.subvariant)
        )

    groups = list(grouped(filter(wanted, variants), lambda v: (v.input_depth, v.case, v.subvariant)).values())
    groups.sort(key=lambda group: group[0].input_depth)  # so that a worker's inputs serve many
    return [group for group in groups if len(group) > 1] if part == "layouts" else [group[:1] for group in groups]


def report(name: str, found: Sequence[Figure | str], most: int, seconds: float) -> None:
    part = PARTS[name]
    figures = [figure for figure in found if isinstance(figure, Figure)]
    judged = sorted((f for f in figures if f.counts), key=lambda f: f.value, reverse=not part.higher_is_better)
    misses = [f for f in judged if (f.value < part.target if part.higher_is_better else f.value > part.target)]
    print(f"\n{name}: {part.title}. Target: at {'least' if part.higher_is_better else 'most'} {part.target:.3g}")
    if judged:
        median = statistics.median(figure.value for figure in judged)
        print(f"  {len(judged) - len(misses)} of {len(judged)} meet it; median {median:.2f}; took {seconds:.0f} s")
    if len(judged) < len(figures):
        print(f"  {len(figures) - len(judged)} more are bound by memory, at over {MEMORY_BOUND:.0%} of a copy's speed")
    for figure in judged[: max(most, len(misses))]:
        print(f"  {'MISS' if figure in misses else '':4} {figure.value:6.2f}  {figure.name:44} {figure.detail}")
    for reason in (each for each in found if isinstance(each, str)):
        print(f"  not measured: {reason}")
    sys.stdout.flush()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="default: all that the back end and the suite have")
    add("--backend", type=flags.backend_name, default="host", metavar="host|gpu")
    add("--suite", choices=SUITES, default="image")
    add("--case_list", nargs="+", metavar="CASE")
    add("--variants", nargs="+", metavar="TEXT")
    add("--bit_depths", nargs="+", type=str.upper, help="default: each case's first")
    add("--brief", action="store_true", help="only each case's first sub-variant")
    add("--worst", type=flags.positive, default=8, metavar="N", help="rows to list, beside all misses (default: 8)")
    add("--jobs", type=flags.positive, metavar="N", help="default: as cores and memory allow, up to 12")
    given = parser.parse_args(arguments)
    offered = [
        name
        for name, part in PARTS.items()
        if given.backend in part.backends and (part.any_suite or given.suite == "image")
    ]
    if unknown := [name for name in given.parts if name not in offered]:
        parser.error(f"{unknown[0]} is no part for this back end and suite, which have: {', '.join(offered)}")
    try:
        planned = {name: tasks(name, given) for name in given.parts or offered}
    except UsageError as error:
        parser.error(str(error))

    jobs = given.jobs or max(min(machine.usable_cores(), machine.memory_bytes() >> 33, 12), 1)
    pool = concurrent.futures.ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as locks, pool:
        setting = given.suite, given.backend, Path(locks)
        for name, groups in planned.items():
            start = time.monotonic()
            found = list(pool.map(functools.partial(work, setting, name), groups))
            report(name, found, given.worst, time.monotonic() - start)


if __name__ == "__main__":
    main()
