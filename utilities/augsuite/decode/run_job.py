"""Runs one decode job: checks a batch, times the loop, and checks its last batch too."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
import statistics
import time
from collections import Counter
from collections.abc import Sequence

import augprim as ap
from augsuite import backends, domains, machine, saving
from augsuite.decode.check import check
from augsuite.decode.pipeline import GpuDevice, HostDevice, LoadedBatch, Pipeline, loaders_for
from augsuite.decode.plan import DecodeJob
from augsuite.engine.outcomes import Outcome, WorkerInfo
from augsuite.errors import Unreadable, UsageError, reading_file
from augsuite.plan.jobs import Job, Settings
from augsuite.results import Status, Timing
from augsuite.timing.rounds import Call, no_garbage_collection, warm_heap

_YARDSTICK_CALLS = 3


class DecodeJobRunner:
    """Runs decode jobs in a worker. Raises UsageError if the back end or a decoder cannot be had."""

    def __init__(self, settings: Settings, *_: object) -> None:
        """The other arguments are for taking turns and for baselines, and a pipeline has neither."""
        threads = settings.threads or ap.get_num_threads()
        self._settings = settings
        try:
            ap.set_num_threads(threads)
            if settings.backend == "gpu":
                ap.batch([], dtype="U8").gpu(settings.gpu)
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"{'-j' if isinstance(error, ValueError) else '-g gpu'}: {error}") from None
        self._device: HostDevice | GpuDevice = GpuDevice(settings.gpu) if settings.backend == "gpu" else HostDevice()
        for decoder in settings.compared:
            try:
                ap.imread([], device=self._device.name, decoder=decoder)
            except (ValueError, RuntimeError) as error:
                raise UsageError(str(error)) from None
        self._backend = backends.load(settings.backend, threads)
        self.info = WorkerInfo(threads, machine.describe() | self._backend.describe())

    def run(self, job: Job) -> Outcome:
        """Check and time, and start again without any bad file. To look for those first would warm the disk's cache."""
        assert isinstance(job, DecodeJob)
        bad: dict[str, str] = {}
        while paths := [path for path in job.paths if path not in bad]:
            try:
                with self._pipeline(job, paths) as pipeline:
                    return dataclasses.replace(self._checked_and_timed(job, pipeline), bad_files=bad)
            except (ap.ReadError, Unreadable) as error:
                path, cause = error.path, error.cause
            except OSError as error:
                if error.filename not in paths:
                    raise
                path, cause = error.filename, str(error.strerror)
            if path not in paths:
                raise Unreadable(path, cause)
            bad = (bad or self._find_bad_files(job)) | {path: cause}
        return Outcome(Status.SKIPPED, "no file can be read", bad_files=bad)

    def _find_bad_files(self, job: DecodeJob) -> dict[str, str]:
        """Find all bad files that the job would meet, so that it does not start again for each."""
        bad: dict[str, str] = {}
        for count, path in enumerate(job.paths):
            if count - len(bad) == (job.options.warm_up + job.batches) * job.batch_size:
                break
            try:
                with reading_file(path):
                    ap.imread([path], device=self._device.name, decoder=job.variant.decoder)
            except Unreadable as error:
                bad[path] = error.cause
        return bad

    def _pipeline(self, job: DecodeJob, paths: Sequence[str]) -> Pipeline:
        decoder, threads = job.variant.decoder, job.variant.threads
        seed = self._settings.seed if job.variant.pipeline == "rn50" else None
        loaders = job.options.prefetch or loaders_for(decoder, threads, job.batch_size, job.batches)
        return Pipeline(paths, job.batch_size, self._device, decoder, seed, threads, loaders)

    def _checked_and_timed(self, job: DecodeJob, pipeline: Pipeline) -> Outcome:
        start, cpu_start = time.perf_counter(), time.process_time()
        (first,) = pipeline.batches(range(1))
        wall_ms, cpu_ms = 1e3 * (time.perf_counter() - start), 1e3 * (time.process_time() - cpu_start)
        outcome = Outcome(Status.PASSED, oracle="reference", first_call_ms=wall_ms, first_call_cpu_ms=cpu_ms)
        outcome = self._checked(outcome, job, first, "")
        if outcome.status is not Status.PASSED:
            return outcome
        decoders: Counter[str] = Counter()
        timing, last = self._time(job, pipeline, _bytes_moved(first), decoders)
        # Only now have batches overlapped, which is when a buffer can be used too early or freed too soon.
        outcome = self._checked(outcome, job, last, "after timing, ")
        if outcome.status is not Status.PASSED:
            return outcome
        note = self._other_decoders(job.variant.decoder, decoders)
        if job.variant.decoder == "nvimgcodec" and "turbojpeg" in decoders and "nvimgcodec" not in decoders:
            reason = f"nvimgcodec took none of the JPEGs: {note}. To time that, give --decoder turbojpeg"
            return dataclasses.replace(outcome, status=Status.FAILED, reason=reason)
        return dataclasses.replace(outcome, timing=timing, reason=note)

    def _other_decoders(self, named: str, decoders: Counter[str]) -> str:
        """Say which of the timed pictures were decoded otherwise than the row's name and back end suggest."""
        expected = "nvimgcodec" if self._settings.backend == "gpu" else named
        others = {name: count for name, count in decoders.most_common() if name != expected}
        shares = ", ".join(f"{count} by {name}" for name, count in others.items())
        return shares and f"of {decoders.total()} pictures, the host decoded {shares}"

    def _checked(self, outcome: Outcome, job: DecodeJob, loaded: LoadedBatch, when: str) -> Outcome:
        result = check(loaded, like_libjpeg=self._settings.backend == "host" or job.variant.decoder != "nvimgcodec")
        if not result.fault:
            return dataclasses.replace(outcome, max_error=max(outcome.max_error or 0.0, result.max_error or 0.0))
        reason, picture = when + result.fault, None
        unsaved: list[str] = []
        if result.pictures:
            images = domains.load("image")
            path = job.output / "FAILURES" / f"{job.variant.name(self._settings.backend)}.png"
            expected, got = (images.values.to_golden(levels) for levels in result.pictures)
            with saving.noting(unsaved):
                images.previews.save_difference(path, images.cases[0], expected, got)  # any picture case will do
                reason, picture = f"{reason}; see {path}", path.relative_to(job.output).as_posix()
        return dataclasses.replace(
            outcome,
            status=Status.FAILED,
            reason=reason,
            max_error=result.max_error,
            picture=picture,
            unsaved="".join(unsaved),
        )

    def _time(
        self, job: DecodeJob, pipeline: Pipeline, bytes_moved: int, decoders: Counter[str]
    ) -> tuple[Timing, LoadedBatch]:
        """Take a sample for each batch; at night, one for each round: a loop's mean, and then the yardsticks."""
        for _ in pipeline.batches(range(job.options.warm_up)):
            pass
        nightly = self._settings.nightly
        fixed = {name: [call] for name, call in self._backend.yardsticks().items()} if nightly else {}
        ways = {"copy": self._backend.copies(bytes_moved // 2), **fixed}
        samples: list[float] = []
        yardsticks: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(self._settings.rounds):
            batches_ms, last = self._loop(job, pipeline, decoders)
            samples += [statistics.fmean(batches_ms)] if nightly else batches_ms
            for name, calls in ways.items():
                yardsticks[name].append(self._fastest_ms(calls))
        copy_ms = statistics.median(yardsticks["copy"])
        timing = Timing.of(samples, statistics.fmean(samples), bytes_moved, copy_ms, (), yardsticks if nightly else {})
        return dataclasses.replace(timing, frames_per_s=1e3 * job.batch_size / timing.avg_ms), last

    def _loop(self, job: DecodeJob, pipeline: Pipeline, decoders: Counter[str]) -> tuple[list[float], LoadedBatch]:
        """Time each batch, and add its pictures to `decoders`."""
        first, print_every = job.options.warm_up, job.options.print_every_n_iterations
        self._backend.wait()
        with no_garbage_collection(), warm_heap():
            marks = [time.perf_counter()]
            for done, loaded in enumerate(pipeline.batches(range(first, first + job.batches)), 1):
                marks.append(time.perf_counter())
                last = loaded
                decoders.update(loaded.decoders)
                if print_every > 0 and done % print_every == 0:
                    rate = done * job.batch_size / (marks[-1] - marks[0])
                    print(f"Iteration {done} of {job.batches}: {rate:.2f} frames/sec so far", flush=True)
            self._backend.wait()
            marks[-1] = time.perf_counter()
        return _batch_times_ms(marks, pipeline.loaders), last

    def _fastest_ms(self, ways: Sequence[Call]) -> float:
        return min(statistics.median(self._backend.wall_ms(way) for _ in range(_YARDSTICK_CALLS)) for way in ways)


def _batch_times_ms(marks: Sequence[float], loaders: int) -> list[float]:
    """Work out each batch's time. Those that were in work together arrive together, and so share their time."""
    edges = [*range(0, len(marks) - 1, loaders), len(marks) - 1]
    return [1e3 * (marks[b] - marks[a]) / (b - a) for a, b in itertools.pairwise(edges) for _ in range(a, b)]


def _bytes_moved(loaded: LoadedBatch) -> int:
    """Count the files and the result; all between them is temporary."""
    output = loaded.output
    return sum(map(os.path.getsize, loaded.paths)) + sum(map(math.prod, output.shape)) * output.dtype.itemsize
