"""AMD's RPP, from the user's own librpp.so, on the host. A table for each suite says how its functions are called."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from augprim.batches.formats import USUAL_LAYOUTS
from augsuite.cases import Params
from augsuite.conventions import Mark
from augsuite.implementations.contract import PreparedCall, Request, UnsupportedFormat, is_packed
from augsuite.implementations.peers import decline_beyond, no_empty_samples
from augsuite.implementations.rpp import audio, image, later_image, misc, voxel
from augsuite.implementations.rpp.interface import Function
from augsuite.implementations.rpp.library import Library, Tensor, check_status
from augsuite.implementations.rpp.table import BORDER, Layouts, Once, Op, Part, Remark, Sample, Suite
from augsuite.references import Array
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run

_IMAGE = replace(image.SUITE, ops={**image.SUITE.ops, **later_image.OPS})
_SUITES = {"image": _IMAGE, "voxel": voxel.SUITE, "audio": audio.SUITE, "misc": misc.SUITE}
_PRESET = Mark("", ("rpp",))  # with no reason, a row speaks of it only where it changes the result
_MOST_PADDING = 64  # times the samples' own values, which is far more than a batch of photographs has
_LEAST_ROOM = 1 << 22  # values; so many do no harm


class Rpp:
    name = "rpp"

    def __init__(self, path: Path | None, threads: int) -> None:
        self._library = Library(path, threads)
        self._threads = threads

    def has(self, op: str) -> bool:
        suite, _, name = op.partition("_")
        return suite in _SUITES and name in _SUITES[suite].ops

    def bind(self, request: Request) -> PreparedCall:
        suite_name, _, name = request.op.partition("_")
        suite = _SUITES[suite_name]
        row = suite.ops[name]
        op = row if isinstance(row, Op) else row(request.params[0])
        interface = self._library.interface
        steps = [
            (interface.function(step.function or name, known_with_host=step.known_with_host), step)
            for step in (op.before, op)
            if step
        ]
        function, is_2_0 = steps[-1][0].symbol, interface.is_2_0
        depths = request.sources[0].dtype.name, request.out.dtype.name
        if depths not in op.depths:
            raise UnsupportedFormat("{} does not take {} to {}".format(function, *depths))
        if other := {request.sources[0].layout, request.out.layout} - {None, *USUAL_LAYOUTS}:
            raise UnsupportedFormat(f"{function} does not take {other.pop()}")
        if lacking := set(request.optional) - {"rpp_compat"}:
            raise NotImplementedError(f"{function} takes no {', '.join(sorted(lacking))}")
        if not is_2_0 and any(params.get("rpp_compat") for params in request.params):
            raise NotImplementedError("rpp_compat imitates faults that this version of RPP is not known to have")
        decline_beyond([no_empty_samples(), *suite.limits], self.name, request)
        common = {"op": name, "dtype": depths[0], "out_dtype": depths[1], "is_2_0": is_2_0}
        facts = [
            {**params, **common, "size_changes": source.size != target.size}
            for params, source, target in zip(request.params, request.sources[0], request.out, strict=True)
        ]
        if limits := _holding(op.limits, facts):
            raise NotImplementedError(_said(limits))
        layouts = request.sources[0].layout, request.out.layout
        operands = zip(*request.sources, strict=True)
        given = map(Sample, operands, request.out, request.params, request.rois, itertools.count())
        samples = [piece for sample in given for piece in op.pieces(sample, layouts)]

        def prepare(group: Sequence[Sample], threads: int) -> _Call:
            part = _pack(suite, op, group, layouts)
            values = max(part.source.array.size, part.target.array.size)
            prepared = functools.partial(self._library.prepare, samples=len(group), values=values, threads=threads)
            return _Call(part, [prepared(form, _arguments(step, form, part)) for form, step in steps])

        def collect(calls: Sequence[_Call]) -> object:
            for call in calls:
                check_status(function, call.status)
                call.part.target.unpack()
            return request.out

        groups = _groups(op, samples)
        in_turn = [prepare(group, self._threads) for group in groups]
        ways, side_by_side = [_way(in_turn, 1)], []
        if len(groups) > 1 and self._threads > 1:
            # RPP mostly gives each sample one thread, so calls in turn may leave cores idle.
            largest_first = sorted(samples, key=lambda sample: -sample.sources[0].size)
            side_by_side = [prepare([sample], 1) for sample in largest_first]
            ways.append(_way(side_by_side, self._threads))

        def reread() -> None:
            for call in (*in_turn, *side_by_side):
                for source in call.part.sources:
                    source.pack()

        differences = [*suite.differences, *op.differences]
        return PreparedCall(
            ways,
            collect,
            changed=lambda: "" if all(each.is_unchanged() for call in in_turn for each in call.part.sources) else "src",
            reread=reread,
            fault=op.fault if is_2_0 else "",
            unfit=_said(_holding([*op.more_work, *(op.unfit if is_2_0 else ())], facts)),
            marks=[[_PRESET, *(each.mark(own) for each in differences if each.when(own))] for own in facts],
        )


@dataclass
class _Call:
    part: Part
    functions: Sequence[Callable[[], int]]
    status: int = 0

    def __call__(self) -> None:
        for argument, contents in self.part.overwritten:
            np.copyto(argument, contents)
        for function in self.functions:
            self.status = function() or self.status


def _way(calls: Sequence[_Call], threads: int) -> Call:
    run = ways_to_run(calls, threads)[-1] if len(calls) > 1 else calls[0]

    def way() -> Sequence[_Call]:
        run()
        return calls

    return way


def _arguments(op: Op, function: Function, part: Part) -> list[object]:
    made = (argument(part) for argument in op.arguments if argument is not BORDER or function.takes_border)
    return [each for one in made for each in (one if isinstance(one, tuple) else (one,))]


def _groups(op: Op, samples: Sequence[Sample]) -> list[list[Sample]]:
    """Those that can share a call."""
    shared = [*op.shared, *(argument.name for argument in op.arguments if isinstance(argument, Once))]
    groups: dict[object, list[Sample]] = {}
    for sample in samples:
        values = (np.asarray(sample.params.get(name, ())).tobytes() for name in shared)
        alike = (op.alike(source, sample.target) for source in sample.sources)
        groups.setdefault((*alike, *values), []).append(sample)
    return [part for group in groups.values() for part in ([[s] for s in group] if _is_sparse(group) else [group])]


def _is_sparse(samples: Sequence[Sample]) -> bool:
    """Every slot holds any of the samples, so a wide one beside a tall one would take gigabytes."""
    for arrays in ([each.sources[0] for each in samples], [each.target for each in samples]):
        room = len(arrays) * math.prod(map(max, zip(*(array.shape for array in arrays), strict=True)))
        if room > max(_MOST_PADDING * sum(array.size for array in arrays), _LEAST_ROOM):
            return True
    return False


def _pack(suite: Suite, op: Op, samples: Sequence[Sample], layouts: Layouts) -> Part:
    operands, targets = list(zip(*(sample.sources for sample in samples), strict=True)), [s.target for s in samples]
    equal = layouts[1] in op.equal_slots
    as_sources, as_targets = (_turned(targets, layouts[::-1]), _turned(operands[0], layouts)) if equal else ([], [])
    sources = [Tensor(operand, suite.padded_axis(layouts[0]), as_sources) for operand in operands]
    # The output is packed as well, so that what RPP leaves unwritten comes back as the wrong values that it was.
    target = Tensor(targets, suite.padded_axis(layouts[1]), as_targets)
    params, rois = [each.params for each in samples], [each.roi for each in samples]
    return Part(sources, target, params, rois, layouts, [each.place for each in samples])


def _turned(samples: Sequence[Array], layouts: Layouts) -> list[Array]:
    """From the first layout to the second."""
    ends = [-1 if is_packed(layout) else 0 for layout in layouts]
    return [np.moveaxis(sample, *ends) for sample in samples]


def _holding(remarks: Sequence[Remark], facts: Sequence[Params]) -> list[Remark]:
    return [remark for remark in remarks if any(map(remark.when, facts))]


def _said(remarks: Sequence[Remark]) -> str:
    return "; ".join(remark.why for remark in remarks)
