"""Normalization by mean and deviation: shares groups and their members among the threads of normalization.cuh."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from augprim.compiler.kernel.array_boxes import ShapedWork, by_form, strides_of
from augprim.compiler.kinds.normalization import Grouping, Normalization
from augprim.cuda.kinds import nd_tables
from augprim.cuda.source import text
from augprim.cuda.source.launchable import ENTRY, WARP, Launchable

_FIELDS = (
    *("sample", "source", "target", "means", "deviations", "slots"),
    *("groups", "members", "ends_reduced", "columns", "team", "parts", "part_members"),
    *("kept_axes", "kept_count", "kept_stride", "reduced_axes", "reduced_count", "reduced_stride"),
)
_SUM = "sum_parts"
_SUMS_BYTES = 16
_RESIDENT_BLOCKS = 4
_WAVES = 4
_ENOUGH_MEMBERS = 16  # so many members for each thread pay for joining the sums


def source(kernel: Normalization) -> str:
    origins = f"{kernel.mean.upper()}, {kernel.deviation.upper()}"
    slab = f"Slab<{text.format_type(kernel.inputs[0])}, {origins}, {kernel.bias}>(arguments)"
    return nd_tables.source(
        kernel, _FIELDS, _RESIDENT_BLOCKS, {_SUM: f"{slab}.store_sums();", ENTRY: f"{slab}.normalize();"}
    )


def tables(kernel: Normalization, work: ShapedWork, processors: int) -> Launchable:
    tables = nd_tables.Tables(work, _FIELDS)
    for form, pieces in by_form(work.pieces).items():
        columns, team = _threads(form)
        slabs = -(-form.groups // columns)
        # A part has more members than its group has slots, since each part joins them all. The cuts take no notice of
        # the other samples, so that no result depends on them.
        wanted = -(-processors * _RESIDENT_BLOCKS * _WAVES // slabs)
        parts = max(min(wanted, form.members // (team * _ENOUGH_MEMBERS), math.isqrt(form.members // 4)), 1)
        part_members = -(-form.members // (parts * team)) * team
        parts = -(-form.members // part_members)
        fields = {
            "blocks": slabs * parts,
            "groups": form.groups,
            "members": form.members,
            "ends_reduced": form.ends_reduced,
            "columns": columns,
            "team": team,
            "parts": parts,
            "part_members": part_members,
        }
        indexers = _indexer(tables, "kept", form, form.kept) | _indexer(tables, "reduced", form, form.reduced)
        tables.describe(pieces, fields | indexers)
    records, arrays = tables.pieces, work.sources[1:] or work.sources
    records["sample"], records["means"], records["deviations"] = work.sample, arrays[0]["offset"], arrays[-1]["offset"]
    slots = _SUMS_BYTES * records["groups"] * records["parts"] * (records["parts"] > 1) * kernel.sums
    records["slots"], scratch = np.cumsum(slots) - slots, int(slots.sum())
    return tables.close([_SUM, ENTRY] if scratch else [ENTRY], _SUMS_BYTES * nd_tables.THREADS, scratch)


def _threads(form: Grouping) -> tuple[int, int]:
    """Choose a block's count of groups, and the threads of each, so that a warp reads adjacent values."""
    run = form.extents[-1]
    team = min(1 << (max(form.members // _ENOUGH_MEMBERS, 1).bit_length() - 1), nd_tables.THREADS)
    if not form.ends_reduced:
        columns = max(min(run, WARP), nd_tables.THREADS // team)
    elif run < WARP and form.kept:
        columns = nd_tables.THREADS // (run if form.members >= _ENOUGH_MEMBERS else 1)
    else:
        columns = nd_tables.THREADS // max(team, WARP // 4)
    columns = min(columns, form.groups)
    return columns, min(nd_tables.THREADS // columns, form.members)


def _indexer(tables: nd_tables.Tables, name: str, form: Grouping, along: Sequence[int]) -> dict[str, int]:
    strides = strides_of(form.extents, range(len(form.extents)))
    inner = [(form.extents[axis], strides[axis], *_divider(form.extents[axis])) for axis in reversed(along[1:])]
    return {
        f"{name}_axes": tables.array(np.array(inner)),
        f"{name}_count": len(inner),
        f"{name}_stride": strides[along[0]] if along else 0,
    }


def _divider(divisor: int) -> tuple[int, int]:
    """For n below 2^31, n // divisor is ((n * multiplier >> 32) + n) >> shift (Granlund and Montgomery)."""
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << 32) // divisor + 1, shift
