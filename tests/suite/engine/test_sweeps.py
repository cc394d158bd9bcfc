"""Sweeps reach what the bundled pictures do not, and say how to get there again."""

import shlex

import numpy as np
import pytest

from augsuite import domains
from augsuite.cases import Case, PerSample, Sources, Subvariant, Unsuitable
from augsuite.cases.image.common import FLOAT32
from augsuite.cases.parameters import between, shared, whole
from augsuite.engine.inputs import sweeps
from augsuite.plan.jobs import Job, Settings, Variant
from augsuite.results import Status

IMAGES = domains.load("image")
ONE = ("--qa_mode", 1, "--case_list", "brightness", "--layouts", "PKD3", "--bit_depths", "U8")


def drawn(trials=range(40), seed=0, **row):
    case = Case(0, "some_op", "some_group", FLOAT32, reference=np.copy, **row)
    job = Job(Settings("image", seed=seed), Variant(0, "", "PKD3", "PKD3", "U8", "U8"), (), None, trials)
    return sweeps.batch_inputs(IMAGES, case, Subvariant(), "rgb", job)


def test_trials_cover_the_awkward_shapes_contents_and_values():
    batch_inputs = drawn(fuzz={"gain": between(0, 20), "size": shared(whole(1, 1000))})
    rois, pictures = [q.roi for q in batch_inputs], [q.sample.sources[0] for q in batch_inputs]
    assert rois[0][2:] == (1, 1) and any(x and y for x, y, _, _ in rois)
    assert {w % 16 for _, _, w, _ in rois if w > 14} >= {15, 0, 1}
    assert {int(p[0, 0, 0]) for p in pictures if p.min() == p.max()} == {0, 128, 255}
    assert {q.params["gain"] for q in batch_inputs} > {0, 20}
    assert len({q.params["size"] for q in batch_inputs}) == 1
    assert not drawn(range(5, 10))[0].roi


def test_trials_follow_from_the_seed():
    first, again, other = ([q.fingerprint for q in drawn(seed=seed)] for seed in (1, 1, -1))
    assert first == again and not set(first) & set(other)


def test_an_unsuitable_sample_is_drawn_anew():
    def wide(sample):
        if sample.region[1] < 30:
            raise Unsuitable("too narrow")
        return sample.region[1]

    assert min(q.params["width"] for q in drawn(range(5), params={"width": PerSample(wide)})) >= 30
    with pytest.raises(Unsuitable, match="no sample"):
        drawn(range(1), params={"width": PerSample(wide)}, sources=Sources(fit=lambda shape: (1, 1, 3)))


def test_a_right_kernel_passes_a_sweep(outcomes, kernel):
    found = outcomes("--qa_mode", 1, "--case_list", 0, "--layouts", "PLN1", "--sweep", 12, "--impl", kernel())
    assert [outcome.status for outcome in found] == [Status.PASSED] * 7 * 4


def test_a_failure_prints_the_command_that_repeats_it(run, kernel):
    faulty = kernel(after="for y in out:\n    if y.shape[1] % 16 == 0: y[-1, -1] ^= 8")
    assert run(*ONE, "--impl", faulty).status == 0
    done = run(*ONE, "--impl", faulty, "--sweep", 30, "--seed", 5)
    fault, command = done.rows[0]["reason"].split("; to repeat it: augsuite image ")
    assert done.status == 1 and command in done.out
    again = run(*shlex.split(command))
    assert fault.split("; see ")[0].endswith(again.rows[0]["reason"].split("; see ")[0])


@pytest.mark.parametrize("case", ["resize", "rotate", "color_jitter"])
def test_a_users_kernel_is_not_asked_for_rpps_faults(run, tmp_path, case):
    (tmp_path / "mine.py").write_text(
        "import augprim as ap\n"
        f"def image_{case}(src, **keywords):\n"
        "    assert 'rpp_compat' not in keywords\n"
        f"    return ap.image.{case}(src, **keywords)\n"
    )
    flags = ("--layouts", "PKD3", "--bit_depths", "U8", "--sweep", 10, "--jobs", 0)
    done = run("--qa_mode", 1, "--case_list", case, "--impl", tmp_path / "mine.py", *flags)
    assert done.status == 0 and {row["status"] for row in done.rows} == {"PASSED"}
