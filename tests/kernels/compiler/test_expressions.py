"""The expression language, and the functions that are built from it."""

import numpy as np
import pytest

import augprim as ap
from augprim import debug, host
from augprim.calls.ops.image import image_op
from augprim.compiler import interpreter
from augprim.compiler.expr import expression, graph, leaves, math_functions
from augprim.compiler.expr.primitives import FLOAT, INT

A, B = leaves.parameter(0, FLOAT), leaves.parameter(1, FLOAT)
GRID = np.linspace(-20, 20, 40001).astype(np.float32)


def value_of(root, *parameters):
    return interpreter.evaluate([root], lambda leaf: parameters[leaf.value])[0]


def test_if_on_a_traced_value_says_what_to_use():
    @image_op()
    def branching(src):
        return src if src > 3 else src * 2

    with pytest.raises(TypeError, match=r"use select\("):
        branching(np.zeros((4, 5, 3), np.uint8))


def test_sinpi():
    assert np.abs(value_of(math_functions.sinpi(A), GRID) - np.sin(np.pi * GRID.astype(float))).max() < 2e-7
    assert not value_of(math_functions.sinpi(A), np.arange(-9, 10)).any()


def test_exp2():
    powers = GRID * np.float32(6.25)
    assert np.abs(value_of(math_functions.exp2(A), powers) / 2 ** powers.astype(float) - 1).max() < 2e-7
    assert value_of(math_functions.exp2(A), np.array([-1000, -np.inf, 0])).tolist() == [0, 0, 1]


@pytest.mark.parametrize("exponent", [0, -0.0, 1e-35, 0.01, 0.45, 1, 2.2, 100, 3e38])
def test_power(exponent):
    exponent = np.float32([exponent])
    steps = np.arange(2**16, dtype=np.int32)
    share = leaves.parameter(0, INT, (0, 2**16 - 1)) / (2**16 - 1)
    floats = np.float32([0, 1e-45, 1e-39, *np.linspace(0, 1, 9999), 1.5, 200])
    for base, given in ((share, steps), (A, floats), (expression.saturate(A), floats)):
        with np.errstate(over="ignore"):
            wanted = np.minimum(value_of(base, given).astype(float) ** exponent, 2.0**127)
        errors = np.abs(value_of(math_functions.power(base, B), given, exponent) - wanted)
        assert errors[wanted <= 1].max() < 2e-7
        assert (errors <= 1e-5 * wanted)[wanted > 1].all()


def test_gamma_of_16_bits_scales_once_each_way_and_tests_for_no_subnormal():
    with debug.recorded() as kernels:
        ap.image.gamma_correction(np.zeros((4, 5, 3), np.uint16), gamma=0.8)
    assert len(graph.dependents(kernels[0].values, "load")) <= 34


def test_atan2():
    y, x = np.meshgrid(GRID[::100], GRID[::100])
    assert np.abs(value_of(math_functions.atan2(A, B), y, x) - np.arctan2(y.astype(float), x)).max() < 4e-7


@pytest.mark.parametrize("seed", range(20))
def test_bounds_hold_every_value(seed):
    rng = np.random.default_rng(seed)
    ends = [(-3.0, 7.5), (0, 255), (-40, 9)]
    pool = [leaves.parameter(n, FLOAT if n == 0 else INT, bounds) for n, bounds in enumerate(ends)]
    inputs = [np.append(rng.uniform(*bounds, 500), rng.choice(bounds, 500)) for bounds in ends]
    steps = [
        *(lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: abs(a), lambda a, b: -a),
        *(
            expression.minimum,
            expression.maximum,
            lambda a, b: expression.select(a < b, a, 3),
            lambda a, b: expression.floor(a / 3),
        ),
        *(
            lambda a, b: expression.to_int(a) & expression.to_int(b),
            lambda a, b: expression.to_int(a) ^ expression.to_int(b),
        ),
        *(lambda a, b: expression.to_int(a) >> 3, lambda a, b: expression.sqrt(abs(a))),
    ]
    for _ in range(25):
        pool.append(steps[rng.integers(len(steps))](*(pool[n] for n in rng.integers(len(pool), size=2))))
    for node in graph.ordered(pool):
        values = value_of(node, *inputs)
        assert node.bounds[0] <= values.min() and values.max() <= node.bounds[1], graph.listing([node])


def test_bytes_become_the_floats_that_division_gives():
    levels = np.arange(256, dtype=np.uint8).reshape(1, 16, 16)
    floats = ap.image.resize(levels, size=(16, 16), interpolation="nearest", dtype="F32")
    np.testing.assert_array_equal(floats, levels / np.float32(255))


def test_a_kernel_can_be_read_at_each_step():
    with debug.recorded() as kernels:
        ap.image.brightness(np.zeros((4, 5, 3), np.uint8), alpha=2)
    assert "fma" in kernels[0].text and "define" in host.source_code(kernels[0])
