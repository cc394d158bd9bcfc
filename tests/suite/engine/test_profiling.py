"""`--profiling YES`: a line for each kernel, in RPP's files."""

import csv
import dataclasses
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import augprim as ap
from augprim import debug
from augsuite.backends import gpu
from augsuite.engine.aggregate import Aggregator
from augsuite.engine.benchmark import profile
from augsuite.reports import rpp_text
from augsuite.results import KernelTimes
from augsuite.timing.rounds import Series

PROFILE = ("--test_type", 1, "--num_runs", 3, "--profiling", "YES", "--jobs", 0)


@pytest.mark.parametrize("backend", ["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_each_variant_has_a_file_and_its_layout_has_them_all(run, backend):
    selection = ("--case_list", 0, "--bit_depths", "U8", "--layouts", "PKD3", "PLN3", "--batch_size", 4)
    done = run(*PROFILE, *selection, "--backend", backend)
    assert done.status == 0 and "Kernels tested - 4" in done.out

    def lines(stem):
        return list(csv.reader((done.folder / f"{stem}.stats.csv").read_text().splitlines()))

    heading, *all_ = lines("consolidated_results_Tensor_PKD3")
    assert heading == ["HIP Kernel Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage", "MinNs", "MaxNs"]
    assert all_ == [lines(f"Tensor_PKD3/case_0/output_case0_bitDepth0_oft{toggle}")[1] for toggle in (0, 1)]
    name, *numbers = all_[1]
    calls, total, average, percentage, least, most = map(float, numbers)
    assert name.endswith("_PKD3_toPLN3: map PKD3:U8 to PLN3:U8")
    assert (calls, percentage) == (3 * 2, 100)  # rounds, times batches
    assert 0 < least <= average <= most and total == pytest.approx(calls * average, abs=calls)


@pytest.mark.parametrize("suite", ["image", "voxel", "audio", "misc"])
def test_no_variant_overwrites_the_file_of_another(make_plan, suite):
    plan = make_plan("--qa_mode", 1, suite=suite)
    timing = SimpleNamespace(kernels=[KernelTimes("map", 1, 1, 1, 1)])
    rows = [dataclasses.replace(row, timing=timing) for row in Aggregator(plan).rows()]
    files = rpp_text.tables(SimpleNamespace(rows=rows))
    assert len({path.lower() for path in files if "/" in path}) == len(plan.variants)


def test_a_call_of_two_kernels_has_two_lines(run):
    done = run(*PROFILE, "--case_list", "normalize", "--num_dims", 3, "--variants", "axisMask3", "--toggle", 1,
               "--bit_depths", "F32", suite="misc")  # fmt: skip
    lines = list(csv.DictReader((done.folder / "consolidated_results.stats.csv").read_text().splitlines()))
    assert [line["HIP Kernel Name"].split()[1] for line in lines] == ["normalization", "transposition"]
    assert sum(float(line["Percentage"]) for line in lines) == pytest.approx(100, abs=1e-3)


@pytest.mark.parametrize("spans_streams", [True, False])
@pytest.mark.parametrize(("by_kernel", "name"), [(True, "map PLN1:U8 to PLN1:U8"), (False, "whole call")])
def test_on_a_gpu_a_launch_lies_between_events_and_within_ranges(monkeypatch, by_kernel, name, spans_streams):
    log, elapsed = [], iter([9.0, 1.0, 3.0])
    cuda = SimpleNamespace(
        Device=lambda: SimpleNamespace(attributes={}),
        Event=lambda **_: SimpleNamespace(record=lambda stream: log.append("event"), ptr=0),
        get_current_stream=lambda: SimpleNamespace(wait_event=lambda event: None),
        driver=SimpleNamespace(ctxGetCurrent=int),
        get_elapsed_time=lambda start, stop: next(elapsed),
        runtime=SimpleNamespace(deviceSynchronize=lambda: log.append("wait")),
        nvtx=SimpleNamespace(available=True, RangePush=log.append, RangePop=lambda: log.append("pop")),
    )
    cupy = SimpleNamespace(cuda=cuda, RawKernel=lambda source, name: lambda *launch: log.append(name))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    spanning = {
        "cuCtxWaitEvent": lambda *_: log.append("hold all"),
        "cuCtxRecordEvent": lambda *_: log.append("join all"),
    }
    driver = SimpleNamespace(**spanning if spans_streams else {})
    monkeypatch.setattr(gpu, "ctypes", SimpleNamespace(CDLL=lambda name: driver, c_void_p=int))
    monkeypatch.setattr(ap.Batch, "gpu", lambda batch: batch)
    images = ap.as_batch([np.zeros((1, 4, 4), np.uint8)], layout="PLN1")
    timed = Series(lambda: ap.image.brightness(images, alpha=2, beta=0), 0.1)

    with debug.backend(lambda *planned: lambda *launch: log.append("launch")):
        kernels = profile(gpu.Gpu(), "variant", timed, rounds=2, cold=False, by_kernel=by_kernel)
        before = ["join all", "delay", "event", "hold all"] if spans_streams else ["event", "wait"]
        after = "join all" if spans_streams else "wait"
        measured = [*before, name, "launch", "pop", after, "event", "wait"]
        assert log == measured + 2 * ["variant", *measured, "pop"]
        assert kernels == [KernelTimes(name, 2, 4.0, 1.0, 3.0)]
        log.clear()
        timed.call()
        assert log == ["launch"]  # nothing stays behind to slow the next timed rounds
