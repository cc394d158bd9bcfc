"""Every case can be drawn, whatever its result holds, and labels are drawn where the reference puts them."""

import numpy as np
import pytest

from augsuite import domains
from augsuite.cases.voxel import LABELS
from augsuite.domains.drawing import labels
from augsuite.domains.drawing.scene import Fault, Scene
from augsuite.engine import figures
from augsuite.engine.expected.oracles import Oracles
from augsuite.references import Answer, strips

SHAPES = {
    "image": [(1, 1, 1), (1, 900, 3), (5, 4, 2), (0, 4, 3), (3, 3, 13)],
    "voxel": [(1, 1, 1, 1), (4, 1, 400, 2), (9, 3, 4, 5), (2, 0, 3, 3), (3,)],
    "audio": [(), (1,), (0,), (700, 2), (5, 0), (1, 40), (2, 3, 4)],
}
SOURCES = {"image": (6, 5, 3), "voxel": (4, 3, 4, 5), "audio": (50,)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # as the engine does
@pytest.mark.parametrize(("suite", "shape"), [(suite, shape) for suite in SHAPES for shape in SHAPES[suite]])
def test_any_result_can_be_drawn(suite, shape):
    domain = domains.load(suite)
    case = next(case for case in domain.cases if not case.formats.reduces)
    for value in (np.float32(np.nan), np.float32(np.inf), np.float16(-3), np.uint8(0), np.int16(-9), np.uint64(7)):
        got, answer = np.full(shape, value), Answer(np.full(shape, 2.0))
        fault = Fault(tuple(side - 1 for side in shape), lambda cuts, both=(got, answer): figures._look(*both, cuts))
        for own in (None, fault)[: 1 + bool(got.size and got.ndim)]:
            drawing = domain.previews.draw(Scene(case, [np.full(SOURCES[suite], value)], {}, got, own))
            assert {len(panels) for panels in drawing.lines.values()} == {len(drawing.headings)}
            _, after, *_ = next(iter(drawing.lines.values()))
            assert after.caption.startswith("empty") == (not got.size)


@pytest.mark.parametrize("step", [1, 3])
def test_cuts_are_gathered_from_the_strips_of_an_answer(step):
    expected = np.random.default_rng(0).random((11, 7))
    parts = [slice(start, min(start + 2, 11)) for start in range(0, 11, 2)]
    answer = strips.LazyAnswer((11, 7), 0, parts, lambda start, stop: Answer(expected[start:stop]), 1)
    cuts = [np.s_[first::step, 2:5] for first in range(4)] + [np.s_[5:6, :]]
    for cut, (values, errors) in zip(cuts, figures._look(expected * 3, answer, cuts), strict=True):
        assert np.array_equal(values, expected[cut]) and np.allclose(errors, 2 * expected[cut])


def test_labels_lie_where_the_reference_moves_them(make_plan, tmp_path):
    plan, domain = make_plan("--qa_mode", 1, "--variants", LABELS, suite="voxel"), domains.load("voxel")
    oracles, compared = Oracles(domain, plan.settings), set()
    for job in (job for group in plan.groups(tmp_path) for job in group if job.variant.subvariant == LABELS):
        case = domains.find_case(domain, job.variant.case)
        batch = oracles.batch_inputs(case, job)
        for inputs, answer in zip(batch, oracles.expect(case, job.variant, batch, False, ()).answers, strict=True):
            source, moved = inputs.sample.sources[0][0], answer.values[0]
            places = labels.places(case, inputs.keywords, source.shape, moved.shape)
            label_map = labels.LabelMap(source, moved.shape, places, inputs.params.get("displacement"))
            for axis in range(3):
                planes = [label_map.plane(axis, n, plane.shape) for n, plane in enumerate(np.moveaxis(moved, axis, 0))]
                assert np.count_nonzero(np.stack(planes, axis) != moved) <= (len(answer.ties.at) if answer.ties else 0)
            compared |= {case.name} if moved.any() else set()
    assert compared >= {"slice", "flip_voxel", "hq_resize", "warp_affine"}
