"""A batch whose outputs have failed their comparison, and which of its values are wrong."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from augsuite.conventions import Choices
from augsuite.engine.check import compare_values
from augsuite.engine.check.compare_batch import limits_of
from augsuite.engine.check.kernel_call import StagedBatch
from augsuite.engine.expected.oracles import Expectation
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.sample_inputs import SampleInputs, region_of
from augsuite.references import Answer, Array, Where, strips

_HONEST_ROUNDING = 0.6  # near a tie, either neighbour is right


class WrongValues:
    """Those of one sample. Their mask is kept as bits, since a batch may be large."""

    def __init__(self, mask: Array) -> None:
        self.shape: tuple[int, ...] = mask.shape
        self.count = int(np.count_nonzero(mask))
        self.first = tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
        self._bits = np.packbits(mask.reshape(-1))

    def mask(self) -> Array:
        return np.unpackbits(self._bits, count=math.prod(self.shape)).view(bool).reshape(self.shape)


class FailedBatch:
    """`wrong` has the samples with values beyond the limit, by their index; for a bias, those rounded the wrong way."""

    def __init__(
        self,
        staged: StagedBatch,
        outputs: Sequence[Array],
        expectation: Expectation,
        within: Sequence[float],
        previous: Sequence[SampleInputs],
    ) -> None:
        """`previous` has the inputs of the call before, if they are known."""
        self.staged, self.outputs, self.expectation, self.within = staged, outputs, expectation, within
        self.domain, self.case, self.variant = staged.domain, staged.case, staged.variant
        self.inputs, self.previous = staged.batch_inputs, previous
        self.dtype, self.rank = outputs[0].dtype, outputs[0].ndim
        self.axes: Sequence[str] = () if self.case.formats.reduces else self.domain.axes.names[: self.rank]
        self.wrong: dict[int, WrongValues] = {}
        self.distinct: list[int] = []  # a file that is repeated in the batch, with the same output, is here once
        self.is_wrong: list[bool] = []  # for every sample
        self._mask = functools.lru_cache(maxsize=1)(WrongValues.mask)
        self._limits: dict[object, tuple[float, Callable[[Array], Array | float]]] = {}
        self._find(lambda index: self.compare(index, outputs[index], expectation.answers[index]))
        self.is_bias = not self.wrong
        if self.is_bias:
            self._find(self._misrounded)

    def _misrounded(self, index: int) -> Array:
        limits = np.iinfo(self.dtype)
        exact = self.expectation.exact(index).map(lambda values: values.astype(np.float64).clip(limits.min, limits.max))
        got, mask = self.outputs[index], np.zeros(self.outputs[index].shape, bool)
        for where, strip in () if self.within[index] else exact.strips():
            part = got[where].astype(np.float64)
            mask[where] = compare_values.wrong_mask(part, strip, _HONEST_ROUNDING, 0, lambda _: 0, bits=False)
        return mask

    def _find(self, mark: Callable[[int], Array]) -> None:
        outputs, expectation = self.outputs, self.expectation
        self.distinct, self.is_wrong = [], []
        firsts: dict[int, int] = {}
        for index, (got, answer) in enumerate(zip(outputs, expectation.answers, strict=True)):
            first = firsts.setdefault(id(answer), index)
            if first != index and (got is outputs[first] or np.array_equal(got, outputs[first])):
                self.is_wrong.append(self.is_wrong[first])
                continue
            mask = mark(index)
            self.distinct.append(index)
            self.is_wrong.append(bool(mask.any()))
            if self.is_wrong[index]:
                self.wrong[index] = WrongValues(mask)

    def mask(self, index: int) -> Array:
        return self._mask(self.wrong[index])

    def expected(self, index: int) -> Iterator[tuple[Where, Answer]]:
        """Yield a sample's answer in strips, so that no temporary is as large as the sample."""
        answer = self.expectation.answers[index]
        is_lazy = isinstance(answer, strips.LazyAnswer)  # its own strips may have been kept
        return answer.strips() if is_lazy else strips.divided_into(answer, strips.STRIP_VALUES)

    def compare(
        self, index: int, got: Array, answer: Answer, choices: Choices | None = None, gain: float | None = None
    ) -> Array:
        """Mark what is wrong in a sample, or in a part of it, by the limits of its own parameters.

        Where the answer has been given a `gain`, the limits get that too, and the room for one more rounding.
        """
        tolerance, (source, depth) = self.expectation.tolerance, self.variant.depths
        choices = self.expectation.choices[index] if choices is None else choices
        key = index, *choices.items()
        if key not in self._limits:
            self._limits[key] = limits_of(self.staged, tolerance, self.inputs[index], choices, self.within[index])
        (limit, by_value), relative = self._limits[key], tolerance.relative.get(depth, 0)
        if gain is not None:
            limit *= max(abs(gain), 1)
            relative += float(np.finfo(self.dtype).eps) if self.dtype.kind == "f" else 0
        bits = tolerance.moves and source == depth and self.dtype.kind == "f" and not self.within[index]
        return compare_values.wrong_mask(got, answer, limit, relative, by_value, bits and gain is None)

    def stored(self, plain: Array, choices: Choices) -> Array:
        """Convert what the reference gives to the output's numbers."""
        depth = self.variant.output_depth
        return depth_conversion.stored_result(self.domain, self.case, plain, depth, "clamp_floats" in choices)

    def numbers(self, plain: Array) -> Array:
        """Like `stored`, but neither rounded nor clamped."""
        return plain if self.case.storage.raw else self.domain.values.to_numbers(plain, self.variant.output_depth)

    def plain(self, stored: Array) -> Array:
        return stored.astype(np.float64) if self.case.storage.raw else self.domain.values.from_depth(stored)

    def region(self, index: int, operand: int = 0) -> Array:
        """Return the part of an input that the op works on, in plain form."""
        inputs = self.inputs[index]
        return region_of(self.domain, self.case, inputs.sample.sources[operand], inputs.roi)[0]

    @property
    def unit(self) -> str:
        return "voxel" if "plane" in self.axes else "pixel" if "channel" in self.axes else "value"

    @property
    def channel_axis(self) -> int | None:
        return self.axes.index("channel") if "channel" in self.axes else None

    @property
    def spatial_axes(self) -> list[int]:
        return [axis for axis, name in enumerate(self.axes) if name != "channel"]
