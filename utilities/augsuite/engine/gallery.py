"""Keeps the best of the sketches that a run's workers send, for its page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from augsuite.engine.outcomes import Sketch
from augsuite.plan.jobs import Variant
from augsuite.plan.planner import Plan
from augsuite.results import MOST_FAILED_FIGURES, MOST_PASSED_FIGURES, Figure, Row


class Gallery:
    """Its size does not grow with the number of workers or of samples."""

    def __init__(self, plan: Plan) -> None:
        self._places = {variant: place for place, variant in enumerate(plan.variants)}
        self._passed: dict[tuple[int, str], tuple[Variant, Sketch]] = {}  # by topic
        self._failed: list[tuple[Variant, Sketch]] = []

    def add(self, variant: Variant, sketches: Iterable[Sketch]) -> None:
        for sketch in sketches:
            new = variant, sketch
            if sketch.failed:
                self._failed = self._best_failed([*self._failed, new])
            else:
                self._passed[sketch.topic] = min(self._passed.get(sketch.topic, new), new, key=self._order)

    def figures(self, rows: Sequence[Row]) -> list[Figure]:
        """`rows` are in the order of the plan."""
        failed = sorted(self._failed, key=lambda each: (each[1].number, self._places[each[0]]))
        passed = sorted(self._passed.values(), key=lambda each: self._places[each[0]])[:MOST_PASSED_FIGURES]
        return [
            Figure(rows[self._places[at]], own.name, own.parameters, own.failed, own.drawing)
            for at, own in (*failed, *passed)
        ]

    def _order(self, each: tuple[Variant, Sketch]) -> tuple[object, ...]:
        return each[1].rank, each[1].number, self._places[each[0]]

    def _best_failed(self, candidates: Sequence[tuple[Variant, Sketch]]) -> list[tuple[Variant, Sketch]]:
        """One for each sample, and then one for each case that has none."""
        ordered = sorted(candidates, key=self._order)
        by_sample = {sketch.number: (variant, sketch) for variant, sketch in reversed(ordered)}
        by_case = {variant.case: (variant, sketch) for variant, sketch in reversed(ordered)}
        for variant, _ in by_sample.values():
            by_case.pop(variant.case, None)
        best = [*sorted(by_sample.values(), key=self._order), *sorted(by_case.values(), key=self._order)]
        return best[:MOST_FAILED_FIGURES]
