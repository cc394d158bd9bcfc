"""Lays a request out in memory as a C function takes it: `aug_tensor`s, and a `params` struct for each sample."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import augprim as ap
from augprim.batches import devices
from augsuite.cases import Roi
from augsuite.implementations.c_library.signature import MOST_LISTED, NUMBERS, TENSOR, Field, Form, Signature
from augsuite.implementations.contract import Request, Strided, is_packed
from augsuite.references import Array

_CPU, _CUDA = 1, 2  # DLPack's numbers
_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


class Arguments:
    """It owns all that the addresses lead to. Raises NotImplementedError for a value that does not fit its field."""

    def __init__(self, signature: Signature, request: Request, dense: bool = False) -> None:
        """With `dense`, the function gets copies of its inputs' regions, with nothing between their rows."""
        self._request = request
        self._kept: list[Any] = []
        self._watched: list[tuple[str, Any, bytes]] = []
        self._tables: dict[tuple[str, int], tuple[Any, ...]] = {}
        self.has_gaps = False  # between the rows of an input
        has_roi_field = any(field.parameter == "roi" for field in signature.fields)
        rois = [()] * len(request.rois) if has_roi_field else request.rois
        *padded, padded_out = request.padded or [()] * (len(request.sources) + 1)
        sources = [
            tensor
            for batch, own in zip(request.sources, padded, strict=True)
            for tensor in self._inputs(batch, own, rois, dense)
        ]
        out = request.out
        outputs = [self._tensor("out", _channels_last(each, out.layout), out) for each in padded_out or _dense(out)]
        self.src, self.out = np.array(sources, TENSOR), np.array(outputs, TENSOR)
        self.params = self._params(signature)
        self._watch("src", self.src)
        self._watch("out", self.out)
        self._watch("params", self.params)

    def changed(self) -> str:
        """Name what the function has written to, but for its outputs' values."""
        return next((name for name, array, was in self._watched if _bytes(array) != was), "")

    def _watch(self, name: str, array: Any) -> None:
        self._watched.append((name, array, _bytes(array)))

    def _inputs(
        self, batch: ap.Batch, padded: Sequence[Strided], rois: Sequence[Roi], dense: bool
    ) -> list[tuple[Any, ...]]:
        tensors = []
        for index, (whole, roi) in enumerate(zip(padded or _dense(batch), rois, strict=True)):
            box = _box(whole.shape, batch.layout, roi)
            shape = tuple(part.stop - part.start for part in box)
            skipped = sum(part.start * stride for part, stride in zip(box, whole.strides, strict=True))
            region = Strided(whole.address + skipped * batch.dtype.itemsize, shape, whole.strides)
            self.has_gaps |= region.strides != Strided.dense(0, shape).strides
            if dense:
                self._kept.append(copy := batch.tensors[index][(*box, ...)].copy())
                region = Strided.dense(devices.address_of(copy), shape)
            tensors.append(self._tensor("src", _channels_last(region, batch.layout), batch))
        return tensors

    def _tensor(self, name: str, place: Strided, like: Any, device: str = "") -> tuple[Any, ...]:
        """`like` has the type, and by default the device."""
        device, dtype, rank = device or like.device, like.dtype, len(place.shape)
        self._watch(name, sizes := np.array([*place.shape, *place.strides, 0], np.int64))
        where = (_CPU, 0) if device == "cpu" else (_CUDA, devices.gpu_index(device))
        start = sizes.ctypes.data
        return place.address, *where, rank, _CODES[dtype.kind], 8 * dtype.itemsize, 1, start, start + 8 * rank, 0

    def _params(self, signature: Signature) -> Array:
        request = self._request
        packed, known = np.zeros(len(request.params), signature.dtype), {each.parameter for each in signature.fields}
        for index, (own, roi) in enumerate(zip(request.keywords, request.rois, strict=True)):
            if unknown := own.keys() - known - {"roi"}:
                raise NotImplementedError(f"{signature.function}_params has no {min(unknown)}")
            for field in signature.fields:
                value = own.get(field.parameter, field.default)
                if value is not None:
                    packed[field.name][index] = self._value(field, value)
            if signature.origin and roi:
                packed[signature.origin.name][index] = roi[: len(roi) // 2]
        return packed

    def _value(self, field: Field, value: Any) -> Any:
        if field.form is Form.TENSOR:
            if (key := (field.name, id(value))) not in self._tables:
                device = self._request.out.device if field.parameter in self._request.tables else "cpu"
                table = devices.moved(numbers(field, value), device)
                self._kept.append(value)  # so that its id stays its own
                self._watch(field.parameter, table)
                place = Strided.dense(devices.address_of(table), table.shape)
                self._tables[key] = self._tensor(field.parameter, place, table, device)
            return self._tables[key]
        held = numbers(field, value)
        return held if field.form is Form.FIXED else (held.size, [*held.flat, *[0] * (MOST_LISTED - held.size)])


def numbers(field: Field, value: Any) -> Array:
    """Return a new array of the field's type. No value may change on the way, but for rounding to a float."""
    try:
        given = np.asarray(value)
        if field.choices:
            given = np.array([field.choices.index(word) + 1 for word in given.flat]).reshape(given.shape)
        with np.errstate(all="ignore"):
            held = np.array(given, NUMBERS[field.number] if field.number else None, order="C")
    except (ValueError, TypeError, OverflowError):
        raise _misfit(field, value) from None
    fits = {Form.FIXED: held.shape in (field.shape, ()), Form.LIST: held.ndim <= 1 and held.size <= MOST_LISTED}
    if not fits.get(field.form, True) or (held.dtype.kind != "f" and not np.array_equal(held, given)):
        raise _misfit(field, value)
    return held


def _misfit(field: Field, value: Any) -> NotImplementedError:
    return NotImplementedError(f"the field `{field.declaration}` cannot hold {value!r:.60}")


def _bytes(array: Any) -> bytes:
    contents: bytes = array.tobytes()
    return contents


def _dense(batch: ap.Batch) -> list[Strided]:
    return [
        Strided.dense(devices.address_of(sample) if math.prod(sample.shape) else 0, sample.shape) for sample in batch
    ]


def _box(shape: Sequence[int], layout: str | None, roi: Roi) -> list[slice]:
    """Return the ROI's part of each stored axis."""
    box, rank = [slice(0, side) for side in shape], len(roi) // 2
    for axis, (start, size) in enumerate(zip(roi[:rank], roi[rank:], strict=True)):
        box[-1 - is_packed(layout) - axis] = slice(int(start), int(start + size))
    return box


def _channels_last(place: Strided, layout: str | None) -> Strided:
    if layout is None or is_packed(layout):
        return place
    address, shape, strides = place
    return Strided(address, (*shape[1:], shape[0]), (*strides[1:], strides[0]))
