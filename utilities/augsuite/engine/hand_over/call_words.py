"""Describes a saved call in a line: its shapes, its parameters, and how it is made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from augsuite import domains
from augsuite.cases import Case
from augsuite.domains import Domain
from augsuite.engine.check.check_call import BatchCall
from augsuite.engine.check.random_checks import Depth
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.guarded_buffers import Placement
from augsuite.engine.inputs.sample_inputs import SampleInputs
from augsuite.plan.jobs import Variant
from augsuite.reports.wording import some_of

_PLACES = {
    Placement.PADDED: "with padded rows",
    Placement.ODD: "at an odd address",
    Placement.PAGE_END: "ending against an unmapped page",
    Placement.PAGE_START: "starting against an unmapped page",
}
_MOST_LISTED = 3
_FEW_VALUES = 6
_LONGEST_VALUE = 60  # characters


def describe(domain: Domain, calls: Sequence[BatchCall]) -> str:
    """Shapes, values and parameters are as the kernel gets them."""
    *earlier, last = calls
    words = _call(domain, last)
    if len(earlier) == 1:
        return f"{words}; after a call on {_call(domain, earlier[0])}"
    return f"{words}; after {len(earlier)} other calls" if earlier else words


def samples(domain: Domain, call: BatchCall) -> str:
    """Give their shapes, as "3x5x3" or "2 samples of 1x1x3, 0x4x3"."""
    layout = call.variant.input_layout
    operands = ([domain.axes.to_layout(one, layout).shape for one in each.sample.sources] for each in call.inputs)
    shapes = [" with ".join(dict.fromkeys(map(_shape, own))) for own in operands]
    return f"{len(shapes)} samples of {_listed(shapes)}" if len(shapes) > 1 else shapes[0]


def _call(domain: Domain, call: BatchCall) -> str:
    case, parts = domains.find_case(domain, call.variant.case), [samples(domain, call) + _values(domain, call)]
    params = [depth_conversion.stored_params(domain, case, each.keywords, call.variant.depths) for each in call.inputs]
    for name in params[0]:
        values = [_value(own.get(name)) for own in params]
        parts.append(f"{name}={values[0]}" if len(set(values)) == 1 else f"{name}=[{_listed(values)}]")
    parts += ["channels first"] * call.variant.input_layout.startswith("PLN")
    parts += [_PLACES[call.placement]] if call.placement in _PLACES else []
    parts += ["in the same buffers"] * call.reuses_buffers
    parts += [f"up to {call.repeats} times"] * bool(call.repeats)
    parts += [f"again on {', '.join(map(str, call.thread_counts))} threads"] * bool(call.thread_counts)
    parts += ["and on samples that the check of a random op makes"] * bool(case.judge and call.depth > Depth.VALUES)
    return ", ".join(parts)


def parameters(domain: Domain, case: Case, variant: Variant, inputs: SampleInputs) -> str:
    """Give one sample's, as "alpha=1.5, beta=20"."""
    params = depth_conversion.stored_params(domain, case, inputs.keywords, variant.depths)
    return ", ".join(f"{name}={_value(value)}" for name, value in params.items() if value is not None)


def _values(domain: Domain, call: BatchCall) -> str:
    sources, variant = call.inputs[0].sample.sources, call.variant
    if len(call.inputs) > 1 or not all(0 < source.size <= _FEW_VALUES for source in sources):
        return ""
    stored = (depth_conversion.typed(domain, source, variant.input_depth) for source in sources)
    listed = (" ".join(map(str, domain.axes.to_layout(each, variant.input_layout).flat)) for each in stored)
    return " holding " + " and ".join(f"[{each}]" for each in listed)


def _listed(texts: Sequence[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else some_of(texts[:_MOST_LISTED], len(texts))


def _shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) if len(shape) > 1 else f"({shape[0]},)" if shape else "()"


def _value(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size > 2 * _FEW_VALUES:
        return f"an array of {_shape(value.shape)}"
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, tuple | list):
        text = f"({', '.join(map(_value, value))})"
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE].rpartition(', ')[0]}, ...)"
    return f"{value:.8g}" if isinstance(value, float) else repr(value)
