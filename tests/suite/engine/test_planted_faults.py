"""QA must be able to fail: each fault is planted in each case, and must be caught wherever it changes the result."""

import ctypes

import numpy as np
import pytest

from augsuite import domains
from augsuite.engine.run_job import JobRunner
from augsuite.implementations import modules

# The suites, each with the flags that select a region, if it has any.
SUITES = {
    "image": ("--roi", 4, 6, 30, 20),
    "audio": (),
    "voxel": ("--roi", 5, 6, 1, 12, 14, 3),
}
CASES = {f"{suite}-{case.name}": (suite, case) for suite in SUITES for case in domains.load(suite).cases}


class NoPlace(Exception):
    """The op has nothing for this fault to act on."""


def wrong_last_pixel(case, call, keywords, out):
    call(**keywords, out=out)
    last = out.tensors[-1].reshape(-1)[-1:]
    # Just past the tolerance; for a random op, past what chance could give.
    last[...] = last + 0.01 * max(1, abs(last.item())) if out.dtype.kind == "f" else last ^ (0x55 if case.judge else 2)


def swapped_channels(case, call, keywords, out):
    call(**keywords, out=out)
    for sample in out if out.layout or case.formats.reduces else ():
        channels = sample if out.layout != "PKD3" else np.moveaxis(sample, -1, 0)
        channels[:3] = channels[:3][::-1].copy()


def ignored_roi_origin(case, call, keywords, out):
    def moved(roi):
        return list(map(moved, roi)) if isinstance(roi, list) else (0,) * (len(roi) // 2) + roi[len(roi) // 2 :]

    # A judge's own samples have none.
    call(**keywords | ({"roi": moved(keywords["roi"])} if "roi" in keywords else {}), out=out)


def truncation(case, call, keywords, out):
    call(**keywords, out=out)
    if case.formats.reduces:
        for sample in out:
            sample[...] = np.floor(sample)
    elif out.dtype.kind != "f":
        for sample, exact in zip(out, attempt(call, keywords | {"dtype": "F32"}), strict=True):
            # Just short of a whole number counts as that number: it is the float's rounding, and no fault.
            sample[...] = np.floor(np.clip(exact.astype(float) * (1 if case.storage.raw else 255), 0, 255) + 1e-3)


def unwritten_tail(case, call, keywords, out):
    tail = out.tensors[0].reshape(-1)[-3:]
    before = tail.copy()
    call(**keywords, out=out)
    tail[...] = before


def overrun(case, call, keywords, out):
    call(**keywords, out=out)
    sample = out.tensors[0]
    ctypes.memset(sample.ctypes.data + sample.nbytes, 0, 1)


def first_sample_s(name):
    def shared_parameter(case, call, keywords, out):
        if not isinstance(keywords.get(name), list):
            return call(**keywords, out=out)
        return attempt(call, keywords | {name: [keywords[name][0]] * len(out)})

    shared_parameter.__name__ = f"sample 0's {name}"
    return shared_parameter


def attempt(call, keywords):
    try:
        return call(**keywords)
    except (TypeError, ValueError):
        raise NoPlace from None


def planted(monkeypatch, suite, case, fault):
    """Makes augprim's op faulty. The list that is returned learns whether each call's result has changed."""
    op, changes = modules.augprim_op(f"{suite}_{case.name}"), []

    def faulty(*sources, out, **keywords):
        right = op(*sources, **keywords)
        try:
            result = fault(case, lambda **given: op(*sources, **given), keywords, out) or out
        except NoPlace:
            result = right
        changes.append(fault is overrun or not all(map(np.array_equal, result, right)))
        return result

    monkeypatch.setattr(modules, "augprim_op", lambda _: faulty)
    return changes


@pytest.mark.parametrize(("suite", "case"), CASES.values(), ids=CASES)
def test_qa_catches_every_fault_that_changes_the_result(suite, case, make_plan, tmp_path):
    names = dict.fromkeys(name for part in (case, *case.subvariants) for name in part.params)
    faults = [wrong_last_pixel, swapped_channels, truncation, unwritten_tail, overrun, *map(first_sample_s, names)]
    regional = {ignored_roi_origin: SUITES[suite]} if SUITES[suite] and case.sources.takes_roi else {}
    caught, missed = set(), []
    for fault, flags in (dict.fromkeys(faults, ()) | regional).items():
        plan = make_plan("--qa_mode", 1, "--case_list", case.number, *flags, suite=suite)
        with pytest.MonkeyPatch.context() as monkeypatch:
            changes, job_runner = planted(monkeypatch, suite, case, fault), JobRunner(plan.settings)
            for job, *_ in plan.groups(tmp_path):  # the first variant of each sub-variant
                changes.clear()
                outcome = job_runner.run(job)
                if not changes[0]:
                    assert outcome.status == "PASSED" or any(changes), (fault.__name__, outcome.reason)
                elif outcome.status == "FAILED":
                    caught.add(fault)
                else:
                    missed.append((fault.__name__, job.variant.subvariant, outcome.status, outcome.reason))
    assert not missed
    assert caught >= {wrong_last_pixel, unwritten_tail, overrun, *regional}
