"""Draws the seeded trials of a sweep: random samples and parameters, a few to a ragged batch."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from augsuite.cases import Case, Draw, Params, PerSample, Subvariant, Unsuitable
from augsuite.domains import Domain
from augsuite.engine.inputs import sample_inputs
from augsuite.engine.inputs.sample_inputs import Sample, SampleInputs, UnsuitableSample, digest, made_for
from augsuite.plan.jobs import Job, Settings

_MOST_REDRAWS = 200
_IMITATE_RPP = ("augprim", "rpp")  # nobody else promises RPP's faults


def fuzzed_row(case: Case, subvariant: Subvariant, settings: Settings) -> dict[str, Any]:
    """Return the parameters, with a `Draw` for each that may vary."""
    row = subvariant.over({**case.params, **case.fuzz}) | dict(subvariant.fuzz)
    if settings.implementation not in _IMITATE_RPP:
        row.pop("rpp_compat", None)
    return row


def batch_inputs(domain: Domain, case: Case, subvariant: Subvariant, read_mode: str, job: Job) -> list[SampleInputs]:
    """Draw a job's trials, alike for every layout and depth, so that one run of the reference serves them all."""
    trials, seed, depths = job.trials, job.settings.seed, job.variant.depths
    row = fuzzed_row(case, subvariant, job.settings)
    if trials.start % 4 < 2:  # a kernel that lacks one of these keywords must get some trials too
        row = {name: value for name, value in row.items() if name not in (*case.optional, "rpp_compat")}
    # An op may take another path when it is given no region, so every other batch goes without.
    with_roi = not isinstance(row.get("roi"), Draw) and ("roi" in row or trials.start % 2 == 0)
    with_roi &= case.sources.takes_roi
    batch_key = (seed % 2**63, case.number, trials.start)

    def draw(trial: int, attempt: int) -> tuple[Sample, Params]:
        own_key = (*batch_key, trial, attempt)
        rng = np.random.default_rng(own_key)
        shape, roi = domain.random_samples.shape(rng, trial + attempt, read_mode, case.sources.fit or tuple, with_roi)
        values = (domain.random_samples.values(rng, shape) for _ in range(case.sources.count))
        sources = tuple(domain.refined(each, read_mode) for each in values)
        label = f"trial {trial}, of shape {'x'.join(map(str, shape))}"
        params = {
            key: drawn(value, key, batch_key if value.shared else own_key) if isinstance(value, Draw) else value
            for key, value in row.items()
        }
        return Sample(trial, label, sources, tuple(map(digest, sources))), params | ({"roi": roi} if roi else {})

    numbers = job.only or trials
    made = [draw(trial, 0) for trial in numbers]
    for attempt in range(1, _MOST_REDRAWS):
        try:
            samples = [made_for(case, sample, subvariant.operands) for sample, _ in made]
            return sample_inputs.resolve_inputs(domain, case, samples, [params for _, params in made], depths)
        except UnsuitableSample as unsuitable:
            made[numbers.index(unsuitable.number)] = draw(unsuitable.number, attempt)
    raise Unsuitable(f"the sweep found no sample that suits this case in {_MOST_REDRAWS} draws")


def drawn(draw: Draw, name: str, key: tuple[int, ...]) -> PerSample:
    # A generator for each parameter, so that a new one does not change the values of the others.
    return PerSample(lambda sample: draw.value(np.random.default_rng((zlib.crc32(name.encode()), *key)), sample))
