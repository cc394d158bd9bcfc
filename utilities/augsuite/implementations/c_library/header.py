"""Writes `augsuite.h`. A case's texts go into it only as comments that they cannot end, or as identifiers."""

from __future__ import annotations

import collections
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from augsuite.cases import Case, Pairs, Units
from augsuite.errors import UsageError
from augsuite.implementations.c_library import signature as signatures
from augsuite.implementations.c_library.signature import Field, Form, NoSignature, Signature

_WIDTH = 116
_START = f"""\
/* augsuite.h, printed by `augsuite header`. It is valid C99, C++ and CUDA.
 *
 * Define any of the functions below in a shared library, and test it with `augsuite image --impl libmine.so`.
 * Each works on a batch of `count` samples, which may differ in size:
 *
 *   src[i]     the input of sample i. If the op has two, the second is src[count + i]
 *   out[i]     its result, which is allocated and has its final shape and type. Write every value, and nothing else
 *   params[i]  its parameters
 *   stream     with --backend gpu, the cudaStream_t on which to queue the work, which may be the default one, NULL.
 *              The function need not wait for it. On the host it is NULL, and the work must be done on return
 *
 * It returns 0; or AUG_DECLINED, for a type, a layout or a parameter that it lacks; or any other number as an error.
 * The three arrays, and each `shape` and `strides`, are in host memory. With --backend gpu, the `data` of src and out
 * is on the device.
 *
 * A picture is (H, W, C) and a volume (D, H, W, C), whatever the layout, and strides count elements:
 *
 *   ((const uint8_t *)src[i].data)[y * src[i].strides[0] + x * src[i].strides[1] + c * src[i].strides[2]]
 *
 * Packed channels (PKD) have strides[1] == C and strides[2] == 1. Planar ones (PLN) have strides[1] == 1. Rows, and
 * planes, may be padded by any number of elements, which differs between samples and between src and out. A ROI is a
 * tensor of the region alone. What lies between and around the rows may be neither written nor used. `data` is
 * aligned only to its element, and may be NULL if a side is 0.
 * Sounds, tensors of the nd_ functions and the results of reductions are dense, in C order.
 *
 * Pictures are U8 (0 to 255), I8 (-128 to 127), U16 (0 to 65535), I16 (-32768 to 32767), F16 or F32 (black 0,
 * white 1), as each function lists them.
 * Each op is described in the words of its Python form, whose None is a count of 0 or a NULL `data` here, and whose
 * True is 1. A field that a call has no use for is 0. No function gets `rpp_compat`.
 */
#ifndef AUGSUITE_H
#define AUGSUITE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define AUG_DECLINED ({signatures.DECLINED})

enum {{ AUG_CPU = 1, AUG_CUDA = 2 }};                               /* device.device_type */
enum {{ AUG_INT = 0, AUG_UINT = 1, AUG_FLOAT = 2, AUG_BOOL = 6 }};  /* dtype.code */

typedef struct {{ int32_t device_type; int32_t device_id; }} aug_device;
typedef struct {{ uint8_t code; uint8_t bits; uint16_t lanes; }} aug_dtype;

/* It has the layout of DLPack's DLTensor. */
typedef struct {{
    void *data;
    aug_device device;
    int32_t ndim;
    aug_dtype dtype;
    int64_t *shape;
    int64_t *strides;      /* in elements; always given */
    uint64_t byte_offset;  /* 0 */
}} aug_tensor;

/* As in AUG_IS(src[i], AUG_UINT, 8). */
#define AUG_IS(tensor, kind, width) ((tensor).dtype.code == (kind) && (tensor).dtype.bits == (width))

/* A parameter whose length varies. A count of 0 is None. Where one value is due for each channel or axis, a count of
 * 1 serves them all. */
typedef struct {{ int32_t count; float values[{signatures.MOST_LISTED}]; }} aug_floats;
typedef struct {{ int32_t count; int32_t values[{signatures.MOST_LISTED}]; }} aug_ints;

/* A stamp stays in the library, so that augsuite refuses to call a function whose parameters have changed since. */
#ifdef __GNUC__
#define AUG_API __attribute__((visibility("default")))
#define AUG_STAMP(name, digest) \\
    extern AUG_API char aug_stamp_##name[]; \\
    __attribute__((weak)) char aug_stamp_##name[] = "{signatures.STAMP}" #name " " digest
#else
#define AUG_API
#define AUG_STAMP(name, digest) extern char aug_stamp_##name[]
#endif
"""
_END = """\
#ifdef __cplusplus
}
#endif

#endif
"""


class Entry(NamedTuple):
    suite: str
    case: Case
    layouts: Pairs
    depths: Pairs
    any_channels: bool = False


def header(entries: Iterable[Entry]) -> str:
    """Raises UsageError if the names of two cases clash in C."""
    parts, declared = [_START], collections.Counter[str]()
    for entry in entries:
        try:
            signature = signatures.signature_of(entry.suite, entry.case)
        except NoSignature as reason:
            name = signatures.function_name(entry.suite, entry.case.name)
            parts.append(_comment(_wrapped(f"There is no {name}: {reason}.")) + "\n")
            continue
        constants = _constants(signature)
        declared.update([signature.function, f"{signature.function}_params"])
        declared.update(name for own in constants.values() for name in own)
        parts.append("".join(f"{line}\n" for line in _declarations(entry, signature, constants)))
    if twice := [name for name, count in declared.items() if count > 1]:
        raise UsageError(f"two cases would both declare {twice[0]} in C: rename one of them")
    return "\n".join([*parts, _END])


def _constants(signature: Signature) -> dict[str, list[str]]:
    """Name the choices of each field that has any."""
    found: dict[str, list[str]] = {}
    taken: set[str] = set()
    for field in signature.fields:
        for choice in field.choices:
            name = f"{signature.function}_{field.name.rstrip('_')}_{signatures.in_ascii(choice)}".upper()
            taken.add(name := signatures.unlike(name, taken))
            found.setdefault(field.name, []).append(name)
    return found


def _declarations(entry: Entry, signature: Signature, constants: dict[str, list[str]]) -> Iterator[str]:
    function = signature.function
    yield _comment([function, "", *_description(entry), *_facts(entry)])
    for field in (each for each in signature.fields if each.choices):
        yield "enum {"
        for number, (name, choice) in enumerate(zip(constants[field.name], field.choices, strict=True), 1):
            comma = "," * (number < len(field.choices))
            is_plain = re.fullmatch(r"\w+", choice, re.ASCII) and not name.endswith("_")
            yield f"    {name} = {number}{comma}" + ("" if is_plain else f"  {_comment([ascii(choice)])}")
        yield "};"
    yield "typedef struct {"
    width = max((len(field.declaration) for field in signature.members), default=0) + 1
    for field in signature.members:
        remark = "; ".join(_remarks(entry, field, constants.get(field.name, ())))
        yield f"    {field.declaration + ';':<{width}}  {_comment([remark]) if remark else ''}".rstrip()
    if not signature.members:
        yield "    int32_t unused;"
    yield f"}} {function}_params;"
    yield f"AUG_API int {function}(int64_t count, const aug_tensor *src, aug_tensor *out,"
    yield f"    const {function}_params *params, void *stream);"
    yield f'AUG_STAMP({function}, "{signature.digest}");'


def _description(entry: Entry) -> list[str]:
    described = signatures.python_form(entry.suite, entry.case)
    text = (inspect.getdoc(described) or "").partition("\nArguments:")[0].strip()
    return [*text.splitlines(), ""] if text else []


def _facts(entry: Entry) -> Iterator[str]:
    case = entry.case
    for title, pairs in (("Layouts", entry.layouts), ("Types", entry.depths)):
        words = [source if source == target else f"{source} to {target}" for source, target in pairs if source]
        yield from _wrapped(f"{title}: {', '.join(words)}.") if words else ()
    if entry.any_channels:
        yield "It is also given other numbers of channels, packed and planar: C is src[i].shape[src[i].ndim - 1]."
    if case.sources.count > 1:
        yield "It has two inputs: src[i] and src[count + i]."
    if case.formats.reduces:
        yield "It reduces: out[i] is a vector of out[i].shape[0] values."
    if "batch" in case.needs:
        yield "A result depends on other samples of the batch."
    if case.judge:
        yield "It is random, and any generator will do. All samples have one seed: draw by that, i and the position."


def _remarks(entry: Entry, field: Field, constants: Sequence[str]) -> Iterator[str]:
    storage = entry.case.storage
    units = storage.units.get(field.parameter)
    side = "input" if units in (Units.INPUT, Units.INPUT_ARRAY) else "output"
    if not field.parameter:
        yield f"({', '.join('xyz'[: field.shape[0]])}) of the first pixel of src[i] in the whole sample"
    elif field.parameter == "roi":
        sides = "x, y, z, width, height, depth" if entry.suite == "voxel" else "x, y, width, height"
        yield f"({sides}), or none. src[i] is the whole sample"
    elif field.name != field.parameter:
        yield f"the parameter {field.parameter}"
    values = [value for own in field.tried for value in own]
    if field.form is Form.TENSOR:
        ranks = {np.ndim(value) for value in values if value is not None}
        rank = f", with ndim {min(ranks)}" if len(ranks) == 1 else ""
        where = "where src is" if field.parameter in storage.tables else "in host memory"
        yield f"dense, of {field.number or f'the type of the {side}'}{rank}, {where}"
    if constants:
        yield f"from {constants[0]} on" if len(constants) > 1 else constants[0]
    elif units and field.number:
        yield f"in the numbers of the {side}'s type"
    elif field.form is not Form.TENSOR and "batch" not in entry.case.needs and (tried := _range(field)):
        yield tried
    if field.default is not None:
        yield f"by default {field.default!r}"
    elif any(value is None for value in values):
        yield "may be None"


def _range(field: Field) -> str:
    found = [[leaf for value in own for leaf in signatures.leaves(value)] for own in field.tried]
    found = [own for own in found if own]
    if not found:
        return ""
    if all(isinstance(leaf, bool) for own in found for leaf in own):
        return "0 or 1"
    ends = {(min(own), max(own)) for own in found}
    if len(ends) > 1:  # it depends on the sample
        return ""
    low, high = (f"{end:.7g}" if isinstance(end, float) else str(int(end)) for end in ends.pop())
    return f"tested with {low}" if low == high else f"tested from {low} to {high}"


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH)


def _comment(lines: Sequence[str]) -> str:
    def harmless(line: str) -> str:
        """A backslash at a line's end and a trigraph are read even in a comment."""
        line = re.sub(r"[^ -~]", lambda found: ascii(found[0])[1:-1], line)
        return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line).rstrip("\\ ")

    first, *rest = map(harmless, lines)
    return "\n".join([f"/* {first}", *(f" * {line}".rstrip() for line in rest), " */"]) if rest else f"/* {first} */"
