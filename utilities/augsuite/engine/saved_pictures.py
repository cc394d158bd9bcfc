"""Saves a job's pictures as files: its results in unit mode, and each variant's first failure."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from augsuite import saving
from augsuite.engine.check import compare_values
from augsuite.engine.check.compare_batch import CheckResult
from augsuite.engine.check.kernel_call import StagedBatch
from augsuite.engine.outcomes import Outcome
from augsuite.errors import Unreadable
from augsuite.plan.jobs import Job, Variant
from augsuite.references import Answer, Array
from augsuite.reports.own_files import FAILURES


class PictureSaver:
    def __init__(self, unsaved: list[str]) -> None:
        """Adds to `unsaved` why any file could not be written."""
        self._unsaved = unsaved
        self._pictured: set[Variant] = set()

    def save_previews(self, outcome: Outcome, job: Job, staged: StagedBatch, outputs: Sequence[Array]) -> Outcome:
        """Save the outputs that the job asks for. Those of a reduction go into the outcome instead."""
        case, backend = staged.case, job.settings.backend
        samples = list(zip(job.kept_items, staged.batch_inputs, outputs, strict=False))
        if case.formats.reduces:
            values = {item.preview_stem: output.tolist() for item, _, output in samples if item.preview_stem}
            return dataclasses.replace(outcome, values=values)
        gone, save = {}, staged.domain.previews.save_result
        for item, inputs, output in samples:
            try:
                if save and item.preview_stem:
                    with saving.noting(self._unsaved):
                        save(job.output, case, job.variant, backend, item, inputs.keywords, output)
            except Unreadable as error:  # a preview takes its rate or its orientation from the file
                gone[error.path] = error.cause
        return dataclasses.replace(outcome, bad_files=gone)

    def save_failure(
        self, outcome: Outcome, job: Job, staged: StagedBatch, checked: CheckResult, outputs: Sequence[Array]
    ) -> Outcome:
        """Save a variant's first failure, and point to it."""
        if checked.culprit is None or staged.case.formats.reduces or job.variant in self._pictured:
            return outcome
        self._pictured.add(job.variant)
        index, expected = checked.culprit
        sample = (
            f"{'file' if job.items else 'trial' if job.trials else 'edge'}{staged.batch_inputs[index].sample.number}"
        )
        path = job.output / FAILURES / f"{staged.domain.names.qa_name(staged.case, job.variant)}_{sample}.png"
        with saving.noting(self._unsaved):
            parts = compare_values.worst_part(outputs[index], Answer.of(expected))
            staged.domain.previews.save_difference(path, staged.case, *parts)
            picture = path.relative_to(job.output).as_posix()
            return dataclasses.replace(outcome, reason=f"{outcome.reason}; see {path}", picture=picture)
        return outcome
