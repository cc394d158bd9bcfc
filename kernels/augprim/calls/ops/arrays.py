"""The base of ops on plain arrays, such as clips and N-dimensional data: samples that have no layout."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands
from augprim.calls.op import Op, Plan
from augprim.calls.parameters import REQUIRED, check_count, plain


class ArrayOp(Op):
    """Takes inputs of one of the `depths`, all alike, and of one of the `ranks`, or without them of any from 1 up.

    A layout is only a label here: it is not looked at, and the result has none.
    """

    rank = None
    common = ()

    def __init__(
        self, function: Callable[..., Any], depths: tuple[str, ...] = ("F32",), ranks: tuple[int, ...] | None = None
    ) -> None:
        super().__init__(function)
        self.depths, self.ranks = depths, ranks

    @abc.abstractmethod
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        """`plan`, for inputs whose depth, rank, device and number of samples are known to be right."""

    def output_layout(self, source: str | None, wanted: Any) -> None:
        return None

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        first, first_name = sources[0], self.inputs[0]
        operands.check_depth(first_name, first, self.name, self.depths)
        for name, source in zip(self.inputs, sources, strict=False):
            rank = source.shapes.shape[1]
            if not rank or rank not in (self.ranks or (rank,)):
                wanted = " or ".join(map(str, self.ranks or ("1", "more")))
                raise ValueError(f"{name} has samples of rank {rank}, but {self.name} takes rank {wanted}")
            for what in ("device", "dtype"):
                if (has := getattr(source, what)) != getattr(first, what):
                    raise ValueError(f"{name} has {what} {has}, but {first_name} has {getattr(first, what)}")
            if len(source.shapes) != len(first.shapes):
                raise ValueError(f"{name} has {len(source.shapes)} samples, but {first_name} has {len(first.shapes)}")
        return self.plan_checked(sources, settings, out)


@dataclasses.dataclass(frozen=True)
class Array:
    """A parameter that is an array of finite numbers, none below `low`. A plan holds it, so a new one costs a plan.

    A NumPy array or a number serves the batch; a list, a tuple or a Batch has an entry for each sample.
    """

    default: Any = REQUIRED
    low: float = -np.inf
    name: str = ""

    def each(self, value: Any, count: int) -> list[NDArray[np.float64] | None]:
        """Each sample's array. None passes only where it is the default."""
        if not isinstance(value, list | tuple | Batch):
            return [self._checked(value, "")] * count
        check_count(self.name, value, count)
        return [self._checked(entry, f" (sample {index})") for index, entry in enumerate(value)]

    def _checked(self, value: Any, where: str) -> NDArray[np.float64] | None:
        if value is None and self.default is None:
            return None
        given = value if isinstance(value, np.ndarray) else plain(self.name, value)
        try:
            numbers = np.asarray(given)
        except ValueError:  # rows of different lengths
            numbers = np.array(None)
        if numbers.dtype.kind not in "iuf":
            raise TypeError(f"{self.name} must be an array of numbers, not {value!r}{where}")
        if not (np.isfinite(numbers) & (numbers >= self.low)).all():
            bound = f" and at least {self.low:g}" if self.low > -np.inf else ""
            raise ValueError(f"{self.name} must be finite{bound}{where}")
        return numbers.astype(np.float64)


def array(default: Any = REQUIRED, low: float = -np.inf) -> Any:
    return Array(default, low)


def place(shapes: Ints, dtype: np.dtype[Any], device: str, out: Placement | None) -> Placement:
    return operands.place(shapes, dtype, None, device, out)
