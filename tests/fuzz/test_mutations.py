"""The fuzzer's targets on seeded changes to its seeds, which needs no atheris."""

import random

import pytest

from fuzz import seeds, targets

EXTREMES = (b"\0", b"\xff", b"\x80", b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff")


def mutated(data, choose):
    # Headers lie at the start, and a TIFF's directory may lie at the end.
    near = min(len(data), 160)
    at = choose.choice((choose.randrange(near), len(data) - 1 - choose.randrange(near), choose.randrange(len(data))))
    new = choose.choice((choose.choice(EXTREMES), choose.randbytes(1)))
    replaced = choose.choices((len(new), 0, len(data)), (8, 1, 1))[0]
    return data[:at] + new + data[at + replaced :]


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("name", targets.TARGETS)
def test_a_changed_file_is_read_or_refused(name, tmp_path, monkeypatch):
    for variable, limit in targets.LIMITS.items():
        monkeypatch.setenv(variable, limit)
    files, choose = getattr(seeds, name)(), random.Random(0)
    assert all(targets.attempt(name, data, tmp_path) for data in files)
    outcomes = {targets.attempt(name, mutated(choose.choice(files), choose), tmp_path) for _ in range(500)}
    assert outcomes == {True, False}
