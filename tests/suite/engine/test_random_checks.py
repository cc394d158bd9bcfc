"""What the engine asks of a random op, shown on one that is simple enough to spoil in every way."""

import textwrap

import numpy as np
import pytest

import augprim as ap
from augsuite import backends, domains
from augsuite.backends.host import Host
from augsuite.cases import Case
from augsuite.cases.image.common import MOVED
from augsuite.cases.parameters import SEEDS
from augsuite.results import Status

KERNEL = """
import os
import numpy as np
import augprim as ap

def image_coin(src, *, seed, out, roi=None, layout=None, dtype=None):
    for n, y in enumerate(out):
        y = y if out.layout == "PKD3" else y.transpose(1, 2, 0)
        key, heads, part = [seed, n], 0.5, np.s_[:]
{fault}
        y[part] = (255 * (np.random.default_rng(key).random(y.shape) < heads))[part]
"""


def judge(evidence):
    (probe,) = evidence.run([np.zeros((40, 40, evidence.sources[0].shape[2]))])
    return "" if abs(probe.mean() / 255 - 0.5) < 5 * 0.5 / np.sqrt(probe.size) else "the coin is not fair"


@pytest.fixture
def toss(outcomes, tmp_path, monkeypatch):
    case = Case(0, "coin", "games", MOVED, judge=judge, params={"seed": 7}, fuzz={"seed": SEEDS})
    monkeypatch.setattr(domains.load("image"), "cases", [case])

    def run(fault, *arguments):
        (path := tmp_path / "coin.py").write_text(KERNEL.format(fault=textwrap.indent(fault, " " * 8)))
        return outcomes("--qa_mode", 1, "--bit_depths", "U8", "--impl", path, *arguments)

    return run


def test_a_fair_and_repeatable_op_passes(toss):
    assert {(outcome.status, outcome.oracle) for outcome in toss("", "--sweep", 7)} == {(Status.PASSED, "reference")}


def test_a_stray_write_in_a_side_check_is_not_passed_over(toss):
    stray = "if y.dtype.kind == 'f': np.lib.stride_tricks.as_strided(y, (y.size + 1,), (4,))[-1] = 0"
    (outcome,) = toss(stray, "--layouts", "PLN1")
    assert outcome.tainted and "wrote outside the output" in outcome.reason


def test_a_random_op_can_be_timed(toss):
    (outcome,) = toss("", "--layouts", "PLN1", "--test_type", 1, "--num_runs", 1, "--roi", 0, 0, 9, 9)
    assert outcome.status is Status.PASSED and outcome.timing


def test_a_device_must_give_what_the_host_gives(outcomes, monkeypatch):
    device = type("Device", (Host,), {"launches": True})(1)
    arguments = ("--qa_mode", 1, "--case_list", "jitter", "--layouts", "PLN1", "--bit_depths", "U8")
    jitter, load, on_host = ap.image.jitter, backends.load, []

    def load_backend(name, threads, turns=None):
        on_host[:] = [True] * (name == "host")
        return load(name, threads) if on_host else device

    monkeypatch.setattr(backends, "load", load_backend)
    assert outcomes(*arguments, "--backend", "gpu")[0].status is Status.PASSED
    monkeypatch.setattr(ap.image, "jitter", lambda src, seed, **rest: jitter(src, seed=seed + len(on_host), **rest))
    assert "the host gave another result" in outcomes(*arguments, "--backend", "gpu")[0].reason


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("heads = 0.6", "the coin is not fair"),
        ("key = None", "the same seed gave another result: sample 0"),
        ("key = n", "another seed gave the same result"),
        ("key.append(ap.get_num_threads())", "depends on the number of threads"),
        ("key.append(src.layout == 'PLN3')", "the layouts PLN3 to PLN3 gave another result"),
        ("part = np.s_[:-1]", "111 values of sample 0 (1_img37x29.jpg) are never written"),
        ("if y.shape[0] == 40: src.tensors[0][0, 0, 0] = 1", "changed the input of sample 0 (a probe)"),
    ],
)
def test_a_fault_is_caught_and_named(toss, fault, said):
    (outcome,) = toss(fault, "--layouts", "PKD3")
    assert outcome.status is Status.FAILED
    assert said in outcome.reason


def test_draws_by_layout_excuse_another_layout_and_nothing_else(toss):
    flags = "--layouts", "PKD3", "--convention", "draws=by_layout"
    assert toss("key.append(src.layout == 'PLN3')", *flags)[0].status is Status.PASSED
    for fault in ("heads = 0.6", "key = None", "key = n"):
        assert toss(fault, *flags)[0].status is Status.FAILED
