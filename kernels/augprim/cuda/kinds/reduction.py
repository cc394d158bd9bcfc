"""Sum, minimum, maximum, mean and deviation: writes the expression for reduction.cuh, and the final arithmetic."""

from __future__ import annotations

from augprim.batches.formats import F16, F32
from augprim.compiler.kernel.work import Work
from augprim.compiler.kinds.reduction import Partial, Reduction
from augprim.cuda.kinds import statistics_passes
from augprim.cuda.source import text
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.launchable import WARP, Launchable

_WAVES = 16


class _Double:
    """C text that computes a double."""

    def __init__(self, code: str) -> None:
        self._code = code

    def __str__(self) -> str:
        return self._code

    def __add__(self, other: _Double | int) -> _Double:
        return _Double(f"({self} + {other})")

    def __sub__(self, other: _Double) -> _Double:
        return _Double(f"({self} - {other})")

    def __mul__(self, other: _Double | int) -> _Double:
        return _Double(f"({self} * {other})")

    def __truediv__(self, other: _Double | int) -> _Double:
        return _Double(f"({self} / {other})")

    def min(self, other: _Double | int) -> _Double:
        return _Double(f"joined<MIN, double>({self}, {other})")

    def max(self, other: _Double | int) -> _Double:
        return _Double(f"joined<MAX, double>({self}, {other})")

    def intrinsic(self, name: str) -> _Double:
        return _Double(f"{name}({self})")


def source(kernel: Reduction) -> str:
    squares = str(kernel.statistic == "deviation").lower()
    alias = f"using Result = Partial<{kernel.fold.upper()}, {squares}, Input::CHANNELS>;"
    heavy = kernel.statistic == "deviation" and not _folds_bytes(kernel)
    return statistics_passes.source(kernel, [alias, *_part(kernel)], [alias, *_finish(kernel)], heavy)


def tables(kernel: Reduction, work: Work, processors: int) -> Launchable:
    channels = kernel.inputs[0].channels
    slot, shared_bytes = 8 * len(Partial._fields) * channels, 16 * channels * statistics_passes.THREADS // WARP
    return statistics_passes.tables(kernel, work, processors, _WAVES, slot, shared_bytes)


def _folds_bytes(kernel: Reduction) -> bool:
    """Whether a thread can fold four bytes of a word at once."""
    return kernel.on_integers and kernel.inputs[0].is_byte and kernel.inputs[0].channels in (1, 3)


def _part(kernel: Reduction) -> list[str]:
    if _folds_bytes(kernel):
        return [f"{'sum' if kernel.fold == 'add' else 'bound'}_levels<Input, Result>(arguments);"]
    scope = Scope(kernel.inputs, kernel.inputs)
    body = ["const OneChannel<Input> run0 = {unit, channel};", *scope.compute([kernel.value])]
    opening = "reduce_floats<Input, Result>(arguments, [](const Unit<Input>& unit, int k, int channel) {"
    return text.braced(opening, [*body, f"return {scope.name(kernel.value)};"], "});")


def _finish(kernel: Reduction) -> list[str]:
    channels = [
        Partial(*(_Double(f"all.{field}[{channel}]") for field in Partial._fields))
        for channel in range(kernel.inputs[0].channels)
    ]
    centres = [f"(double)load<float>(arguments.table + piece.table + {4 * n})" for n in range(kernel.width)]
    about = list(map(_Double, centres)) if len(kernel.inputs) > 1 else []
    dtype = kernel.output.dtype
    stored = {F16: "to_half((float){})", F32: "(float){}"}.get(dtype, f"(u{8 * dtype.itemsize})(i64){{}}")
    return [
        "const Piece piece = arguments.pieces[blockIdx.x];",
        "Result all;",
        "if (!all.join_slots(arguments, piece)) return;",
        *(
            f"store(arguments.target + piece.target + {index * dtype.itemsize}, {stored.format(result)});"
            for index, result in enumerate(kernel.results(_Double("(double)piece.pixels"), channels, about))
        ),
    ]
