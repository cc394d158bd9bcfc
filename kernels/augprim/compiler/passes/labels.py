"""Moves labels, which are bools and integers of 32 or 64 bits, by the schedules of U8 and F32.

Those keep every bit of a value that is only moved. So a kernel on labels is traced for their `carrier`, is checked to
do no arithmetic, and at last has each label replaced by its one or two words. No label is ever converted to a float.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence

from augprim.batches.formats import Format, carrier, is_label, layout_name
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr, from_bits, is_const, node, select, to_int
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Launch, Work, in_turn

_READS = ("load", "gather", "near")


def only_moves(values: Sequence[Expr], sources: Collection[int], fills: set[Expr]) -> bool:
    """Tell whether each value is a read of those inputs, 0 or a fill, chosen without looking at what they hold."""
    pending, seen, deciding = list(values), set(), list[Expr]()
    while pending:
        if (expr := pending.pop()) in seen:
            continue
        seen.add(expr)
        if expr.op == "select":
            deciding.append(expr.args[0])
            pending += expr.args[1:]
        elif expr.op in _READS and expr.value.source in sources:
            deciding += expr.args
        elif expr not in fills and not is_const(expr, 0):
            return False
    return not any(read.value.source in sources for read in graph.find(deciding, *_READS))


def prepare(kernel: Kernel, work: Work, carried: Callable[[Kernel, Work], Launch]) -> Launch:
    """Prepare a kernel whose output is labels, by way of kernels on their carrier."""
    launches = []
    for plane, each in enumerate(carried_kernels(kernel)):
        own = work.pick(range(len(work)))
        for view, format_ in zip(own.views, (*kernel.inputs, kernel.output), strict=True):
            view["offset"] += plane * view["plane"] * _goes_by_planes(format_)
        launches.append(carried(each, own))
    return in_turn(launches)


def _words(format_: Format) -> int:
    return format_.dtype.itemsize // carrier(format_.dtype).itemsize


def _goes_by_planes(format_: Format) -> bool:
    """No layout has planes of pairs, so each such plane takes a launch."""
    return _words(format_) > 1 and format_.planes > 1


def _carrying(format_: Format) -> Format:
    layout = format_.layout if _words(format_) == 1 else layout_name(_words(format_) * format_.interleave, True)
    return Format(layout, carrier(format_.dtype))


@functools.cache
def carried_kernels(kernel: Kernel) -> list[Kernel]:
    """Return the kernel that moves the words of these labels, or one for each plane."""
    output, stage = kernel.output, kernel.stage
    if stage is not None and is_label(stage.result):
        stage = dataclasses.replace(stage, result=carrier(stage.result))  # type: ignore[arg-type]
    base = dataclasses.replace(
        kernel, inputs=tuple(map(_carrying, kernel.inputs)), output=_carrying(output), stage=stage
    )
    if output.dtype.kind == "b":
        return [base]

    @functools.cache
    def word(expr: Expr, index: int, plane: int | None) -> Expr:
        if expr.op == "select":
            return select(expr.args[0], word(expr.args[1], index, plane), word(expr.args[2], index, plane))
        if expr.op not in _READS:  # a fill, which is whole and small enough for a float to hold
            return from_bits(select(expr < 0, -1, 0) if index else to_int(expr))
        channel = expr.value.channel
        if _goes_by_planes(kernel.inputs[expr.value.source]):
            if channel != plane:
                raise ValueError(f"planes of {output.dtype} cannot change their order or layout: use 32 bits")
            channel = 0
        return node(expr.op, expr.type, expr.args, expr.value._replace(channel=channel * _words(output) + index))

    def words(values: Sequence[Expr], plane: int | None) -> Kernel:
        parts = tuple(word(value, index, plane) for value in values for index in range(_words(output)))
        return dataclasses.replace(base, values=parts)

    if _goes_by_planes(output):
        return [words([value], plane) for plane, value in enumerate(kernel.values)]
    return [words(kernel.values, None)]
