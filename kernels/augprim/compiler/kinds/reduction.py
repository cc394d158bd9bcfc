"""The kind of kernel that reduces each channel of a piece to one number."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.compiler import interpreter
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr, to_float
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel.array_boxes import Piece, summary_work
from augprim.compiler.kernel.work import Work

Statistic: TypeAlias = Literal["sum", "min", "max", "mean", "deviation"]


class Partial(NamedTuple):
    """The partial result of one channel, in float64, which holds any sum of bytes that fits in memory exactly.

    A deviation of floats sums the distances from `pivot`, the channel's first value, so that nothing large cancels.
    """

    total: Any  # the sum or the extreme
    squares: Any
    pivot: Any


@dataclass(frozen=True, eq=False)
class Reduction:
    """The `statistic` of `value + bias` over each channel of input 0; of several channels, also over them all.

    `value` is a function of the load of channel 0 alone, and serves every channel. It is that very load, or a float.
    The target is a row of `width` numbers, converted to the output's type and saturated. A deviation is taken about
    the like row of F32 that is input 1, or without one about the mean. An extreme passes NaN over.

    A piece may be empty: its sum is 0, its extremes are the far ends of the type, and the rest is NaN.
    """

    schedule: ClassVar[str] = "reduction"

    inputs: tuple[Format, ...]
    output: Format
    statistic: Statistic
    value: Expr
    bias: int

    @classmethod
    def of(cls, statistic: Statistic, value: Expr, inputs: tuple[Format, ...], dtype: np.dtype[Any]) -> Reduction:
        bias = 0
        if value.type == INT and value.op == "add" and [arg.op for arg in value.args] == ["load", "const"]:
            value, bias = value.args[0], value.args[1].value
        return cls(
            inputs, Format(ONE_CHANNEL, dtype), statistic, value if value.op == "load" else to_float(value), bias
        )

    @functools.cached_property
    def text(self) -> str:
        head = f"reduction {', '.join(map(repr, self.inputs))} -> {self.output!r}"
        return f"{head}\n{self.statistic} of {self.bias} plus\n{graph.listing([self.value])}"

    @property
    def width(self) -> int:
        channels = self.inputs[0].channels
        return channels + (channels > 1)

    @property
    def on_integers(self) -> bool:
        """Whether the value is the loaded integer itself, so that a schedule can reduce the stored values."""
        return self.value.type == INT

    @property
    def fold(self) -> str:
        """The primitive that joins two totals."""
        return self.statistic if self.statistic in ("min", "max") else "add"

    @property
    def saturates(self) -> bool:
        """Whether a result may not fit the output: the extremes of an empty piece are infinite."""
        return self.fold != "add" and not self.output.is_float

    @property
    def neutral(self) -> float:
        return {"add": 0.0, "min": np.inf, "max": -np.inf}[self.fold]

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        return summary_work(self, self.width, pieces)

    def joined(self, a: Any, b: Any) -> Any:
        return a + b if self.fold == "add" else getattr(a, self.fold)(b)

    def results(self, count: Any, channels: Sequence[Partial], about: Sequence[Any]) -> list[Any]:
        """Compute the target's row in a renderer's float64, which has arithmetic, `min`, `max` and `intrinsic`."""
        groups = [*([channel] for channel in channels), channels][: self.width]
        row = [self._result(count, *each) for each in zip(groups, about or [None] * self.width, strict=True)]
        if self.saturates:
            limits = np.iinfo(self.output.dtype)
            return [result.max(limits.min).min(limits.max) for result in row]
        return row

    def _result(self, count: Any, channels: Sequence[Partial], centre: Any) -> Any:
        total, values = functools.reduce(self.joined, (channel.total for channel in channels)), count * len(channels)
        if self.fold != "add":
            return total + self.bias
        if self.statistic != "deviation":
            total = total + values * self.bias
            return total if self.statistic == "sum" else total / values
        shifts = [channel.total / count for channel in channels]
        means = [shift + channel.pivot + self.bias for shift, channel in zip(shifts, channels, strict=True)]
        centre = _average(means) if centre is None else centre
        variances = [
            (channel.squares / count - shift * shift).intrinsic("fabs") + (mean - centre) * (mean - centre)
            for channel, shift, mean in zip(channels, shifts, means, strict=True)
        ]
        return _average(variances).intrinsic("sqrt")


def interpret(kernel: Reduction, work: Work, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    source, *about, target = interpreter.arrays_of(kernel, work, piece, bases)
    values = interpreter.evaluate([kernel.value], lambda _: interpreter.as_loaded(source))[0].astype(np.float64)
    for index, group in enumerate([*values + kernel.bias, values + kernel.bias][: kernel.width]):
        with np.errstate(all="ignore"):
            fold = {"add": np.add, "min": np.fmin, "max": np.fmax}[kernel.fold]
            result = fold.reduce(group, axis=None, initial=kernel.neutral)
            if kernel.statistic in ("mean", "deviation"):
                result /= group.size
            if kernel.statistic == "deviation":
                result = np.sqrt(np.square(group - (about[0][0, 0, index] if about else result)).sum() / group.size)
            if kernel.saturates:
                result = np.clip(result, np.iinfo(target.dtype).min, np.iinfo(target.dtype).max)
            target[0, 0, index] = result


def _average(numbers: Sequence[Any]) -> Any:
    return functools.reduce(operator.add, numbers) / len(numbers)
