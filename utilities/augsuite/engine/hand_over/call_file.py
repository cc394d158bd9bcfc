"""`FAILURES/<name>.npz`: a failing call as the kernel gets it, and what `augsuite.replay` needs to check it again."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from augsuite import domains, saving
from augsuite.conventions import Marks
from augsuite.domains import Domain, dtype_of
from augsuite.engine.check.check_call import BatchCall, CallChecker
from augsuite.engine.check.kernel_call import CallRejected
from augsuite.engine.check.random_checks import Depth
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.guarded_buffers import Placement
from augsuite.engine.inputs.sample_inputs import Sample, digest, resolve_inputs
from augsuite.errors import UsageError
from augsuite.plan import own_cases
from augsuite.plan.jobs import SUITES, Edge, Variant
from augsuite.references import Array
from augsuite.reports.own_files import archive_comment

_FORMAT = 1
_HEADER = "call"
_PROBED_VALUES = 1 << 14
_OPERANDS = ("src", "src2")
_DAMAGE = ValueError, LookupError, TypeError, SyntaxError, EOFError, StopIteration, zipfile.BadZipFile, zlib.error


class TooLarge(Exception):
    pass


class _Arrays(dict[str, Array]):
    def __init__(self, most_bytes: int) -> None:
        self.room = most_bytes

    def reserve(self, size: int) -> None:
        """Ask before an array is made, so that one that is too large never is."""
        self.room -= size
        if self.room < 0:
            raise TooLarge


def arrays_of(checker: CallChecker, calls: Sequence[BatchCall], most_bytes: int) -> dict[str, Array]:
    """Return the contents of the file. Raises TooLarge."""
    arrays, described = _Arrays(most_bytes), []
    for number, call in enumerate(calls, 1):
        prefix = f"earlier{number}_" if number < len(calls) else ""
        how = {field.name: getattr(call, field.name) for field in dataclasses.fields(call) if field.name != "inputs"}
        how |= {"variant": dataclasses.asdict(call.variant), "edge": call.edge and call.edge.name}
        how |= {"depth": call.depth.name, "placement": call.placement.name}
        described.append(how | {"samples": list(_add_samples(arrays, checker, call, prefix))})
    if not checker.case_of(calls[-1]).judge:
        _add_expected(arrays, checker, calls[-1])
    header = {"format": _FORMAT, "suite": checker.domain.name, "oracle": checker.settings.oracle, "calls": described}
    return {**arrays, _HEADER: np.array(json.dumps(header))}


def _add_samples(arrays: _Arrays, checker: CallChecker, call: BatchCall, prefix: str) -> Iterator[dict[str, Any]]:
    """Yield what the header says of each sample."""
    domain, variant = checker.domain, call.variant

    def plain(value: Any) -> Any:
        """Keep a parameter with its types, which a kernel may tell apart. An array goes by its name."""
        if isinstance(value, np.ndarray | np.generic):
            arrays.reserve(value.nbytes)
            arrays[name := f"{prefix}plain_param{len(arrays)}"] = np.asarray(value)
            return {"array" if isinstance(value, np.ndarray) else "scalar": name}
        if isinstance(value, tuple | list):
            return {"tuple" if isinstance(value, tuple) else "list": list(map(plain, value))}
        return value if isinstance(value, str | int | float | None) else {"literal": repr(value)}

    for place, inputs in enumerate(call.inputs):
        for operand, source in zip(_OPERANDS, inputs.sample.sources, strict=False):
            arrays.reserve(source.size * dtype_of(variant.input_depth).itemsize)
            stored = depth_conversion.typed(domain, source, variant.input_depth)
            arrays[f"{prefix}{operand}_{place}"] = domain.axes.to_layout(stored, variant.input_layout)
            if stored.dtype != source.dtype or not np.array_equal(stored, source, equal_nan=True):
                arrays.reserve(source.nbytes)  # the reference starts from these, and storing them has rounded them
                arrays[f"{prefix}plain_{operand}_{place}"] = source
        params = depth_conversion.stored_params(domain, checker.case_of(call), inputs.keywords, variant.depths)
        for name, value in params.items():
            if value is not None:
                arrays[f"{prefix}{name}_{place}"] = array = _as_array(value)
                arrays.reserve(array.nbytes)
        sample = {"number": inputs.sample.number, "params": {name: plain(v) for name, v in inputs.keywords.items()}}
        yield sample | ({"digests": inputs.sample.digests} if call.by_golden else {})


def _as_array(value: Any) -> Array:
    """What only a pickle could hold, such as rows of different lengths, becomes text."""
    with contextlib.suppress(ValueError):
        if (array := np.asarray(value)).dtype != object:
            return array
    return np.array(repr(value))


def _add_expected(arrays: _Arrays, checker: CallChecker, call: BatchCall) -> None:
    case, variant = checker.case_of(call), call.variant
    dtype, axes = dtype_of(variant.output_depth), case.subvariant(variant.subvariant).output_axes
    arrays.reserve(sum(math.prod(answer.shape) for answer in checker.expect(call).answers) * dtype.itemsize)
    for place, answer in enumerate(checker.expect(call, _marks(checker, call)).answers):
        with np.errstate(over="ignore"):
            values = answer.map(lambda part: part.astype(dtype, copy=False)).values
        values = values.transpose(axes) if axes else values
        layout = None if case.formats.reduces else variant.output_layout
        arrays[f"expected_{place}"] = checker.domain.axes.to_layout(values, layout)


def _marks(checker: CallChecker, call: BatchCall) -> Marks:
    """Ask the implementation for them, without calling it."""
    with checker.backend.turn():
        staged = checker.stage(dataclasses.replace(call, placement=Placement.ALIGNED)).staged
        try:
            return checker.marks(checker.candidate, staged.bind(checker.candidate), len(call.inputs))
        except CallRejected:
            return [[checker.settings.mark]] * len(call.inputs)


def save(path: Path, arrays: Mapping[str, Array]) -> None:
    with saving.draft_of(path) as draft:
        with zipfile.ZipFile(draft, "w", compresslevel=1) as archive:
            archive.comment = archive_comment(path)
            for name, array in arrays.items():
                # Deflating a large array of noise takes seconds, and gains nothing.
                start = array.flat[:_PROBED_VALUES].tobytes()
                archive.compression = (
                    zipfile.ZIP_DEFLATED if 2 * len(zlib.compress(start, 1)) < len(start) else zipfile.ZIP_STORED
                )
                with archive.open(f"{name}.npy", "w") as file:
                    np.lib.format.write_array(file, np.asarray(array, order="C"), allow_pickle=False)
        draft.replace(path)


def load(path: Path, cases: Sequence[str] = ()) -> tuple[str, Literal["reference", "golden", "rpp"], list[BatchCall]]:
    """Return the suite, the oracle of its run, and the calls. Raises UsageError."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            header = json.loads(str(arrays[_HEADER]))
            if header["format"] > _FORMAT:
                raise UsageError(f"{path} has format {header['format']}, and needs a later release of augsuite")
            domain, calls = own_cases.domain_with(SUITES[SUITES.index(header["suite"])], cases), header["calls"]
            prefixes = [*(f"earlier{number}_" for number in range(1, len(calls))), ""]
            found = [_read_call(domain, arrays, *each) for each in zip(calls, prefixes, strict=True)]
            return domain.name, header["oracle"], found
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise UsageError(f"{path} is damaged, or is no saved call: {error}") from None


def _read_call(domain: Domain, arrays: Mapping[str, Array], stored: dict[str, Any], prefix: str) -> BatchCall:
    variant = Variant(**stored["variant"])
    case = domains.find_case(domain, variant.case)

    def value(kept: Any) -> Any:
        if not isinstance(kept, dict):
            return kept
        ((kind, content),) = kept.items()
        if kind in ("tuple", "list"):
            return tuple(map(value, content)) if kind == "tuple" else list(map(value, content))
        return ast.literal_eval(content) if kind == "literal" else arrays[content][() if kind == "scalar" else ...]

    def source(name: str) -> Array:
        if f"{prefix}plain_{name}" in arrays:
            return arrays[f"{prefix}plain_{name}"]
        return domain.axes.from_layout(arrays[prefix + name], variant.input_layout)

    samples, rows = [], []
    for place, sample in enumerate(stored["samples"]):
        sources = tuple(source(f"{operand}_{place}") for operand in _OPERANDS[: case.sources.count])
        digests = tuple(sample.get("digests") or map(digest, sources))
        samples.append(Sample(sample["number"], f"{prefix}src_{place}", sources, digests))
        rows.append({name: value(kept) for name, kept in sample["params"].items()})
    return BatchCall(
        variant,
        resolve_inputs(domain, case, samples, rows, variant.depths),
        stored["by_golden"],
        stored["edge"] and Edge[stored["edge"]],
        Depth[stored["depth"]],
        Placement[stored["placement"]],
        stored["reuses_buffers"],
        stored["repeats"],
        stored["thread_counts"],
    )
