"""The pool: any thread count, several callers at once, and forked children."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import augprim as ap

PICTURES = ap.batch(
    [np.random.default_rng(n).integers(0, 256, (h, w, 3), np.uint8) for n, (h, w) in enumerate([(700, 901), (9, 7)])],
    "PKD3",
)


@pytest.fixture(autouse=True)
def restore_thread_count():
    before = ap.get_num_threads()
    yield
    ap.set_num_threads(before)


def chain(gain=1.2):
    turned = ap.image.rotate(ap.image.brightness(PICTURES, alpha=gain), angle=20)
    small = ap.image.resize(ap.image.box_filter(turned, kernel_size=5), size=(300, 311), interpolation="lanczos")
    plain = ap.image.rotate(turned.tensors[0], angle=20, roi=(0, 0, 900, int(400 * gain)))  # which takes no plan
    return b"".join(sample.tobytes() for sample in (*ap.image.resize(small, size=(500, 400)), plain))


def test_the_thread_count_changes_nothing():
    results = set()
    for count in (1, 2, 7, 3):
        ap.set_num_threads(count)
        results.add(chain())
    assert len(results) == 1


def test_calls_from_several_threads():
    ap.set_num_threads(3)
    gains = [0.5 + n / 10 for n in range(4)] * 6
    expected = {gain: chain(gain) for gain in set(gains)}
    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(chain, gains)) == [expected[gain] for gain in gains]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_a_pool_of_its_own():
    ap.set_num_threads(3)
    expected = chain()
    child = os.fork()
    if child == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        os._exit(0 if chain() == expected and len(os.listdir("/proc/self/task")) >= 3 else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (10**6, ValueError), (2.0, TypeError), (True, TypeError)]
)
def test_bad_counts(count, error):
    with pytest.raises(error, match="n must"):
        ap.set_num_threads(count)
