"""Writes expressions as CUDA C, with one statement for each node."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from augprim.batches.formats import F16, ONE_CHANNEL, Format
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr, is_const, lies_within
from augprim.compiler.expr.primitives import BOOL, FLOAT, INT, ROUNDER

_TYPES = {FLOAT: "float", INT: "int", BOOL: "bool"}
_READS = ("load", "gather", "tap", "entry", "segment_read", "direct_read")

_ANY_TYPE = {
    "and": "{} & {}",
    "or": "{} | {}",
    "xor": "{} ^ {}",
    "lt": "{} < {}",
    "le": "{} <= {}",
    "eq": "{} == {}",
    "select": "{} ? {} : {}",
}
_TEMPLATES = {
    BOOL: _ANY_TYPE | {"min": "{} & {}", "max": "{} | {}", "add": "{} | {}", "mul": "{} & {}"},
    # Only unsigned arithmetic is sure to wrap.
    INT: _ANY_TYPE
    | {
        "add": "(u32){} + (u32){}",
        "sub": "(u32){} - (u32){}",
        "mul": "(u32){} * (u32){}",
        "idiv": "(u32){} / (u32){}",
        "shl": "(u32){} << {}",
        "shr": "(u32){} >> {}",
        "min": "min({}, {})",
        "max": "max({}, {})",
        "umin": "min((u32){}, (u32){})",
        "to_int": "__float2int_rn({})",
        "truncate": "__float2int_rd({})",
        "to_bits": "__float_as_int({})",
    },
    FLOAT: _ANY_TYPE
    | {
        "add": "{} + {}",
        "sub": "{} - {}",
        "mul": "{} * {}",
        "fma": "__fmaf_rn({}, {}, {})",
        "shortcut": "mode.shortcut({}, {}, {})",
        "unless_nan": "mode.unless_nan({}, {})",
        "div": "{} / {}",
        "quotient": "{} * reciprocal({})",
        "neg": "-{}",
        "abs": "fabsf({})",
        "min": "fminf({}, {})",
        "max": "fmaxf({}, {})",
        "saturate": "__saturatef({})",
        "sqrt": "sqrtf({})",
        "floor": "floorf({})",
        "rint": "rintf({})",
        "round_half": "from_half(to_half({}))",
        "to_float": "(float){}",
        "from_bits": "__int_as_float({})",
    },
}


class Scope:
    """The statements of one C++ scope. Leaves use the names that tiles/render.py or a kind declares around it."""

    def __init__(self, inputs: tuple[Format, ...], loaded: tuple[Format, ...], outer: Scope | None = None) -> None:
        self._inputs, self._loaded = inputs, loaded
        self._names: dict[Expr, str] = dict(outer._names) if outer else {}
        self._footprints: dict[tuple[object, ...], str] = {}
        self._lines: list[str] = []

    def inner(self) -> Scope:
        return Scope(self._inputs, self._loaded, self)

    def compute(self, roots: Iterable[Expr]) -> list[str]:
        """Write the statements that `roots` need and this scope does not have yet."""
        self._lines = []
        for expr in graph.ordered(roots):
            if expr.op != "const" and expr not in self._names:
                self._names[expr] = name = f"v{len(self._names)}"
                value = self._read(expr, name) if expr.op in _READS else self._computed(expr)
                self._lines.append(f"const {_TYPES[expr.type]} {name} = {value};")
        return self._lines

    def wrap(self, expr: Expr, function: str) -> list[str]:
        """Write statements that pass `expr` through `function`. Later uses of `expr` get the result."""
        lines, inner = self.compute([expr]), self.name(expr)
        self._names[expr] = name = f"{inner}_wrapped"
        return [*lines, f"const {_TYPES[expr.type]} {name} = {function}({inner});"]

    def name(self, expr: Expr) -> str:
        return _literal(expr) if expr.op == "const" else self._names[expr]

    def bits(self, expr: Expr) -> str:
        return f"__float_as_int({self.name(expr)})" if expr.type == FLOAT else self.name(expr)

    def stored(self, expr: Expr, format_: Format, alias: str) -> str:
        """Write the value to store for `expr` in `format_`, whose C++ type is `alias`."""
        if format_.dtype == F16:
            # A conversion there and back would not keep the bits of a NaN.
            if expr.op in _READS and self._format(expr).dtype == F16:
                return f"{self.name(expr)}_read"
            if expr.op == "select" and any(arg.op in _READS for arg in expr.args):
                then, otherwise = (self.stored(arg, format_, alias) for arg in expr.args[1:])
                return f"({self.name(expr.args[0])} ? {then} : {otherwise})"
        if format_.is_byte and _may_end_in_max(expr):
            # NVRTC 12.9 and 13.0 fold a maximum with 0 into the rounding to bytes, as F2IP.U8.F32.RELU, which an H100
            # refuses as an illegal instruction. The addition keeps the two apart.
            return f"stored<{alias}>(__fadd_rn({self.name(expr)}, 0.0f))"
        return f"stored<{alias}>({self.name(expr)})"

    def _format(self, read: Expr) -> Format:
        if read.op == "tap":
            return self._inputs[0]
        if read.op == "entry":
            return Format(ONE_CHANNEL, read.value.dtype)
        format_: Format = (self._loaded if read.op == "load" else self._inputs)[read.value.source]
        return format_

    def _read(self, expr: Expr, name: str) -> str:
        where = expr.value
        if expr.op == "tap":
            read = f"tap({where})"
        elif expr.op == "load":
            read = f"run{where.source}.at(k, {where.channel})"
        elif expr.op == "entry":
            read = f"Lookup{where.number}::at({self.name(expr.args[0])})"
        elif expr.op == "segment_read":
            gather = where.gather
            read = f"segment{where.number}.at((k & -{gather.size}) + {gather.dx}, {gather.channel})"
        elif expr.op == "direct_read":
            read = f"direct{where.source}.direct_read({', '.join(map(self.name, expr.args))}, {where.channel})"
        else:
            read = f"{self._footprint(expr)}.at({where.channel}, {where.dx}, {where.dy})"
        self._lines.append(f"const auto {name}_read = {read};")
        if expr.type == INT:
            return f"{name}_read.value"
        return f"from_half({name}_read.bits)" if self._format(expr).dtype == F16 else f"{name}_read"

    def _footprint(self, gather: Expr) -> str:
        source, size = gather.value.source, gather.value.size
        x, y = map(self.name, gather.args)
        key = (source, size, x, y)
        if key not in self._footprints:
            self._footprints[key] = f"footprint{len(self._footprints)}"
            self._lines.append(
                f"const auto {self._footprints[key]} = gathered{source}_{size}.footprint({x}, {y}, mode);"
            )
        return self._footprints[key]

    def _computed(self, expr: Expr) -> str:
        if not expr.args:
            return _leaf(expr)
        return self._shortcut(expr) or _TEMPLATES[expr.type][expr.op].format(*map(self.name, expr.args))

    def _shortcut(self, expr: Expr) -> str | None:
        """Find cheaper code for the same bits. Conversions and roundings run at an eighth of an addition's rate."""
        first = expr.args[0]
        if _is_level(expr):
            return f"{self.name(first)}_read.biased - BIAS"
        if expr.op == "sub" and all(map(_is_level, expr.args)):
            return " - ".join(f"{self.name(arg.args[0])}_read.biased" for arg in expr.args)
        if expr.op == "to_int" and first.op == "floor":
            return f"__float2int_rd({self.name(first.args[0])})"
        if expr.op == "to_int" and lies_within(first, -(2**22), 2**22):
            return f"__float_as_int({self.name(first)} + {ROUNDER}f) - 0x{_bits(ROUNDER):X}"
        if expr.op == "sqrt" and (_is_sum_of_squares(first) or (_is_integer(first) and lies_within(first, 0, 2**64))):
            return f"sqrt_of_integer({self.name(first)})"
        if (expr.op, expr.type, first.op) == ("min", INT, "max") and is_const(first.args[1], 0):
            last = expr.args[1]
            return f"clamp_index({self.name(first.args[0])}, {self.name(last)})" if last.bounds[0] >= 0 else None
        if expr.op == "quotient" and is_const(first, 1):
            return f"__fdividef(1.0f, {self.name(expr.args[1])})"  # unlike inline PTX, its repeats are merged
        if expr.op == "idiv":
            divisor, most = expr.args[1].value, int(first.bounds[1])
            shift = (most * divisor).bit_length()
            factor = -(-(2**shift) // divisor)
            if shift < 32 and most * factor < 2**32:
                return f"(u32){self.name(first)} * {factor}u >> {shift}"
        return None


def _is_level(expr: Expr) -> bool:
    return expr.op == "to_float" and expr.args[0].op in _READS


def _may_end_in_max(expr: Expr) -> bool:
    """Allow for folded conditions, which can leave any branch of a `select` and make an operand 0."""

    def passes_on(expr: Expr) -> bool:
        may_fold = expr.op in ("mul", "div", "min") and any(arg.op == "select" for arg in expr.args)
        return expr.type == FLOAT and (expr.op == "select" or may_fold)

    return any(map(_is_max, graph.ordered([expr], lambda e: not passes_on(e))))


def _is_max(expr: Expr) -> bool:
    """The compiler also makes a maximum of a choice between two values that its condition compares."""
    if expr.type != FLOAT or expr.op != "select":
        return (expr.op, expr.type) == ("max", FLOAT)
    tests = graph.ordered(expr.args[:1], lambda e: e.type != BOOL)
    return any(test.op in ("lt", "le") and set(test.args) == set(expr.args[1:]) for test in tests)


def _is_integer(expr: Expr) -> bool:
    exact = ("add", "mul", "fma")
    return all(e.op in ("to_float", *exact) for e in graph.ordered([expr], lambda e: e.op not in exact))


def _is_sum_of_squares(expr: Expr) -> bool:
    """Recognize a sum of squared integers, whose bounds do not show that it cannot be negative."""
    while expr.op in ("mul", "fma") and expr.args[0] is expr.args[1] and expr.args[0].op == "to_float":
        if expr.op == "mul":
            return True
        expr = expr.args[2]
    return False


def _leaf(expr: Expr) -> str:
    match expr.op:
        case "x":
            return "tile.left + x + k"
        case "first_x":
            return "tile.left + x"
        case "row_word":
            return f"row.word[{expr.value}]"
        case "column_word":
            return f"columns.word[{expr.value}][k]"
        case "cached":
            return f"cached[{expr.value}][k]"
        case "y":
            return "tile.top + y"
        case "sample":
            return "tile.piece->sample"
        case "count":
            return f"counts.{expr.value}"
        case "element":
            return f"elements{expr.value}[k]"
        case "distance" | "filter" | "level":
            return expr.op
        case "point":
            return f"point[{expr.value}]"
        case "field":
            view = "TARGET" if expr.value.view == leaves.TARGET else expr.value.view
            return f"tile.piece->views[{view}].{expr.value.name}"
        case "pair_start" | "pair_share":
            axis = "xy"[expr.value]
            return f"pairs_{axis}.{expr.op.removeprefix('pair_')}({axis})"
        case "pair_weight":
            axis = "xy"[expr.value[0]]
            return f"pairs_{axis}.weights({axis}).{'xyzw'[expr.value[1]]}"
        case "parameter":
            word = f"tile.parameter({expr.value})"
        case "neighbour":
            word = f"neighbour({expr.value.column}, {expr.value.index})"
        case _:
            raise ValueError(f"the GPU has no mode to compute {expr!r}")
    return f"__int_as_float({word})" if expr.type == FLOAT else word


def _literal(const: Expr) -> str:
    if const.type == BOOL:
        return "true" if const.value else "false"
    if const.type == INT:
        return str(const.value) if const.value >= 0 else f"(int){const.value % 2**32:#x}"
    if not math.isfinite(const.value):
        return f"__int_as_float({_bits(const.value):#x})"
    digits = np.format_float_scientific(np.float32(const.value), trim="0")
    return f"({digits}f)" if digits[0] == "-" else f"{digits}f"


def _bits(number: float) -> int:
    return int(np.float32(number).view(np.uint32))
