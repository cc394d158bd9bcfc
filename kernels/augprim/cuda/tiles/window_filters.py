"""Writes a window filter's expressions as the lambdas that window_filters.cuh and window_median.cuh call."""

from __future__ import annotations

from collections.abc import Sequence

from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel import window_filters
from augprim.compiler.kernel.window_filters import Ranking, Stencil
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.text import lambda_, unrolled
from augprim.cuda.tiles.schedule import Schedule

_BOTH = 0x10001  # times a number, puts it in both lanes of a word
_ON_TWO_LANES = {"add": "{} + {}", "sub": "{} - {}", "min": "__vminu2({}, {})", "max": "__vmaxu2({}, {})"}


def stencil(schedule: Schedule, stage: Stencil, outer: Scope, result: str) -> list[str]:
    down, across, staged = outer.inner(), outer.inner(), schedule.kernel.loaded[0]
    if schedule.has_two_lanes:
        parts, rest = window_filters.narrow_parts(stage.value)
        columns, words = _on_two_lanes(stage.columns)
        value, parted = _on_two_lanes(parts)
        lane = ["const auto neighbour = [&](int n, int) { return lane_of(parts[n], lane) - biases[n]; };"]
        lane += [*across.compute([rest]), f"give(lane, {across.stored(rest, staged, 'Staged')});"]
        value += [
            f"const u32 parts[] = {{{', '.join(parted)}}};",
            f"const int biases[] = {{{', '.join(str(_bias(part)) for part in parts)}}};",
            *unrolled("lane", 2, lane),
        ]
    else:
        columns, words = down.compute(stage.columns), list(map(down.bits, stage.columns))
        value = [*across.compute([stage.value]), f"give(0, {across.stored(stage.value, staged, 'Staged')});"]
    lines = lambda_("down", "auto tap, auto give", columns + _given(words))
    lines += lambda_("across", "auto neighbour, auto give", value)
    area = f"fetch_with_border<Input0, {stage.size // 2}, {str(stage.replicate).lower()}>(source)"
    if stage.before is not None:
        scope = outer.inner()
        body = scope.compute([stage.before])
        stored = scope.stored(stage.before, schedule.tapped, "Input0")
        lines += lambda_("before", "const float* point", [*body, f"return {stored};"])
        area = f"one_plane<Input0, {stage.size}, {len(stage.columns)}>(source, {area}, before)"
    tapped = "Input0" if stage.before is None else "Plane<Input0>"
    shape = stage.size, len(stage.columns), schedule.window_rows, schedule.stencil_run, 1 + schedule.has_two_lanes
    stencil_type = f"Stencil<{tapped}, Staged, {', '.join(map(str, shape))}>"
    return [*lines, f"{stencil_type}::run(source, {area}, {result}, down, across);"]


def ranking(schedule: Schedule, stage: Ranking, outer: Scope, result: str) -> list[str]:
    def body(roots: Sequence[Expr]) -> list[str]:
        if schedule.has_two_lanes:
            lines, words = _on_two_lanes(roots)
            return lines + _given(words)
        scope = outer.inner()
        return scope.compute(roots) + _given(list(map(scope.bits, roots)))

    return [
        *lambda_("along", "auto tap, auto give", body(stage.row)),
        *lambda_("down", "auto neighbour, auto give", body(stage.values)),
        f"rank<Input0, {stage.size}, {len(stage.row)}, {len(stage.values)}>(source, {result}, along, down);",
    ]


def _given(words: Sequence[str]) -> list[str]:
    return [f"give({n}, {word});" for n, word in enumerate(words)]


def _bias(expr: Expr) -> int:
    """A negative lane borrows from the one above it, so lanes are taken apart only with this added."""
    return max(-int(expr.bounds[0]), 0)


def _on_two_lanes(roots: Sequence[Expr]) -> tuple[list[str], list[str]]:
    """Write statements on words of two 16-bit lanes. Return them, and each root with its bias added."""
    names: dict[Expr, str] = {}
    lines = []
    for expr in graph.ordered(roots):
        if expr.op == "const":
            names[expr] = f"{expr.value * _BOTH % 2**32:#x}u"
            continue
        if expr.op == "tap":
            text = f"tap({expr.value})"
        elif expr.op == "neighbour":
            text = f"neighbour({expr.value.column}, {expr.value.index}) - {_bias(expr) * _BOTH:#x}u"
        elif expr.op == "mul":
            text = f"{names[expr.args[0]]} * (u32){expr.args[1].value}"
        else:
            text = _ON_TWO_LANES[expr.op].format(*(names[arg] for arg in expr.args))
        names[expr] = f"pair{len(names)}"
        lines.append(f"const u32 {names[expr]} = {text};")
    return lines, [f"{names[root]} + {_bias(root) * _BOTH:#x}u" for root in roots]
