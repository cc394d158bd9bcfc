"""Seeded trials: samples and parameters of our own drawing, a few to a ragged batch."""

from __future__ import annotations

import zlib

import numpy as np

from augsuite.cases import Case, Draw, Params, PerSample, Subvariant, Unsuitable
from augsuite.domains import Domain
from augsuite.engine.inputs.sample_inputs import (
    Question,
    Specimen,
    UnsuitableSample,
    ask,
    digest,
    made_for,
    with_operands,
)
from augsuite.plan.jobs import Job

_MOST_REDRAWS = 200
_IMITATE_RPP = ("augprim", "rpp")  # nobody else promises RPP's faults


def questions(domain: Domain, case: Case, subvariant: Subvariant, reading: str, job: Job) -> list[Question]:
    """The same for every layout and depth, so that one run of the reference serves them all."""
    name, trials, seed, pair = domain.region_parameter, job.trials, job.settings.seed, job.variant.depths
    row = subvariant.over({**case.params, **case.fuzz}) | dict(subvariant.fuzz)
    if job.settings.implementation not in _IMITATE_RPP:
        row.pop("rpp_compat", None)
    # An op may take another path when it is given no region, so every other batch goes without.
    regions = case.takes_roi and not isinstance(row.get(name), Draw) and (name in row or trials.start % 2 == 0)
    batch_key = (seed % 2**63, case.number, trials.start)

    def draw(trial: int, attempt: int) -> tuple[Specimen, Params]:
        own_key = (*batch_key, trial, attempt)
        rng = np.random.default_rng(own_key)
        shape, region = domain.draw_shape(rng, trial + attempt, reading, case.fit or tuple, regions)
        sources = tuple(domain.draw_sample(rng, shape) for _ in range(case.inputs))
        label = f"trial {trial}, of shape {'x'.join(map(str, shape))}"
        params = {
            key: _drawn(value, key, batch_key if value.shared else own_key) if isinstance(value, Draw) else value
            for key, value in row.items()
        }
        return Specimen(trial, label, sources, tuple(map(digest, sources))), params | dict(region)

    numbers = job.only or trials
    drawn = [draw(trial, 0) for trial in numbers]
    for attempt in range(1, _MOST_REDRAWS):
        try:
            specimens = [made_for(case, specimen) for specimen, _ in drawn]
            return ask(
                domain, case, with_operands(specimens, subvariant.operands), [params for _, params in drawn], pair
            )
        except UnsuitableSample as unsuitable:
            drawn[numbers.index(unsuitable.number)] = draw(unsuitable.number, attempt)
    raise Unsuitable(f"the sweep found no sample that suits this case in {_MOST_REDRAWS} draws")


def _drawn(draw: Draw, name: str, key: tuple[int, ...]) -> PerSample:
    # A generator for each parameter, so that a new one does not change the values of the others.
    return PerSample(lambda sample: draw.value(np.random.default_rng((zlib.crc32(name.encode()), *key)), sample))
