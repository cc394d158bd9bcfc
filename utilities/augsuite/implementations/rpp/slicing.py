"""RPP's slice, which serves pictures, volumes and sound. Its lists have an entry for the channel axis too."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from augsuite.implementations.contract import is_packed
from augsuite.implementations.rpp.library import Layout, describe_generic
from augsuite.implementations.rpp.table import Op, Part, Remark, integers, kept


def slice_op(layout_of: Callable[[str | None], Layout], **fields: Any) -> Op:
    def arguments(part: Part) -> tuple[object, ...]:
        layout = part.layouts[0]
        if layout != part.layouts[1]:
            raise NotImplementedError("RPP's slice does not change the layout")
        sizes = np.array([sample.shape for sample in part.source.samples])
        anchors, shapes = np.zeros_like(sizes), sizes.copy()
        first = int(layout is not None and not is_packed(layout))
        for lists, name in ((anchors, "anchor"), (shapes, "shape")):
            given = np.reshape(part.values(name), (len(sizes), -1))
            lists[:, first : first + given.shape[1]] = given
        params, source, target = part.params[0], part.source.array, part.target.array
        return (
            *(source, describe_generic(source, layout_of(layout))),
            *(target, describe_generic(target, layout_of(layout))),
            *(integers(anchors), integers(shapes)),
            np.full(1, params.get("fill_value", 0), target.dtype),
            ctypes.c_bool(params.get("enable_padding", False)),
            part.source.boxes(),
        )

    return Op(
        [arguments],
        kept("uint8", "float32"),
        shared=["fill_value"],
        fault="its padding leaves out the last value",
        unfit=[Remark("it reads before its input for a negative anchor", lambda facts: np.min(facts["anchor"]) < 0)],
        **fields,
    )
