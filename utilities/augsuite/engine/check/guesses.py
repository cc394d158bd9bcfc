"""The explanations that are tried on a failed batch: other conventions, and the mistakes that kernels usually make."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from augsuite.cases import Case, Params
from augsuite.conventions import CONVENTIONS, PRESETS, Choices, Mark, spelled
from augsuite.engine.check.failed_batch import FailedBatch
from augsuite.engine.expected.reference_runner import choices_for, defaults_for
from augsuite.engine.inputs.sample_inputs import SampleInputs, digest
from augsuite.references import Array, strips

Word: TypeAlias = str | tuple[str, Any]  # a preset, or a convention and its value
Lines: TypeAlias = Callable[[int], Array]

UNCHECKED = -1
TRUNCATE = ("rounding", "truncate")
_MOST_COPIED = 1 << 20  # values of an input that a guess may copy
_BLOCKS = (2, 4, 8, 16, 32, 64, 128, 256)  # of samples
_MODERATE = 100  # a larger number, such as a rate, may make a huge result once it is inverted or taken as 1
_DEGREES, _RADIANS = ("angle", "hue"), ("grid_angle", "phase_x", "phase_y")
_PAIRS = (("_x", "_y"), ("horizontal", "vertical"), ("row_", "col_"))
_WAYS = {"column": ("to the left", "to the right"), "row": ("up", "down"), "plane": ("to the front", "to the back")}


@dataclass(frozen=True)
class Guess:
    """What the kernel may have done in place of the op. Any of its functions may raise where it does not apply."""

    words: str  # they follow "matches with"
    convention: tuple[Word, ...] = ()
    inputs: Callable[[int], SampleInputs] | None = None  # what the reference is given for the sample of an index
    case: Case | None = None  # whose reference that is
    plain: Callable[[Array], Array] | None = None  # changes what the reference gives
    store: Callable[[Array], Array] | None = None  # makes the output's floats of that
    view: Callable[[Array], Array] | None = None  # reads the output's memory in another way
    # By axis: given the output's length, where each line of the answer lies in the output, or UNCHECKED.
    lines: Mapping[int, Lines] = field(default_factory=dict)
    is_broad: bool = False  # named only if no other matches
    gain: float | None = None  # of a guess that is fitted to these outputs, and so must explain whole samples
    gives_ends: bool = False  # all the values that it explains may rightly be the same

    @property
    def is_fitted(self) -> bool:
        return self.gain is not None

    @property
    def is_convention(self) -> bool:
        return not self.words


def choices_with(batch: FailedBatch, index: int, words: Sequence[Word]) -> Choices:
    """Return the conventions of a sample, with these on top of its marks'."""
    own = batch.expectation.choices[index]
    if not words:
        return own
    marks = [Mark("", (*own.items(), *words))]
    return choices_for(batch.domain, batch.case, batch.inputs[index].params, batch.variant.depths, marks)


def conventions(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    """Yield each other value of each convention that concerns the sample. Those of storage come first."""
    defaults = defaults_for(batch.domain, batch.case, batch.inputs[probe].params, batch.variant.depths)
    for name in sorted(defaults, key=lambda name: name != "rounding"):
        for word in ((name, value) for value in CONVENTIONS[name].values if value is not None):
            if choices_with(batch, probe, [word]) != batch.expectation.choices[probe]:
                yield Guess("", (word,))


def presets(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    own = batch.expectation.choices[probe]
    yield from (Guess("", (name,)) for name in PRESETS if choices_with(batch, probe, [name]) != own)
    if "rpp_compat" in batch.case.keywords:
        guess = _with_parameters(batch, "the fault that rpp_compat=True imitates", lambda _: {"rpp_compat": True})
        yield dataclasses.replace(guess, convention=("rpp",) * bool(_added(batch, probe, "rpp")), is_broad=True)


def mistakes(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    """Yield those that need no other reference first."""
    for kind in (_of_storage, _of_order, _of_operands, _of_parameters, _of_other_samples, _of_position):
        yield from kind(batch, probe)


def _of_storage(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    if batch.dtype.kind == "f":
        if batch.case.storage.raw or not batch.case.storage.keeps_range:  # or else it is a convention
            yield Guess("floats cut to 0..1", store=lambda plain: batch.numbers(plain).clip(0, 1), gives_ends=True)
        yield Guess("floats that are not cut to 0..1", store=batch.numbers)
        return
    limits = np.iinfo(batch.dtype)
    low, high = batch.plain(np.array([limits.min, limits.max], batch.dtype))
    step = (high - low) / (limits.max - limits.min)
    start, period = low - step / 2, high - low + step
    wrapping = Guess("values that wrap round in place of saturating", plain=lambda own: (own - start) % period + start)
    yield wrapping
    yield dataclasses.replace(wrapping, convention=(TRUNCATE,))  # as a plain cast does; 255.7 then does not wrap


def _of_order(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    """The values are right, and lie in other places."""
    shape, channel, spatial = batch.outputs[probe].shape, batch.channel_axis, batch.spatial_axes
    if batch.case.formats.reduces and shape[0] >= 3:
        yield Guess("channels 0 and 2 swapped", lines={0: lambda n: np.r_[2, 1, 0, 3:n]})
    if channel is not None and 1 < shape[channel] <= 4:
        for order in itertools.islice(itertools.permutations(range(shape[channel])), 1, None):
            moved = [place for place, own in enumerate(order) if place != own]
            words = "channels {} and {} swapped".format(*moved) if len(moved) == 2 else f"channels in the order {order}"
            yield Guess(words, lines={channel: functools.partial(_permuted, order)})
        due, other = _packing(batch.variant.output_layout)
        yield Guess(f"the output written {other} in place of {due}", view=functools.partial(_repacked, batch))
    for axes in [*((axis,) for axis in spatial), *[tuple(spatial)] * (len(spatial) > 1)]:
        words = f"the result flipped along {' and '.join(_axis_name(batch, axis) for axis in axes)}"
        yield Guess(words, lines={axis: lambda n: np.arange(n)[::-1] for axis in axes})
    if len(spatial) > 1:
        yield Guess("the result transposed", view=functools.partial(_transposed, batch))
    for along, sign in _directions([axis for axis in spatial if shape[axis] > 2]):
        words = f"the result shifted by one {batch.unit} {_direction(batch, along, sign)}"
        yield Guess(words, lines=dict.fromkeys(along, functools.partial(_shifted, sign)))


def _permuted(order: Sequence[int], length: int) -> Array:
    return np.argsort(order)


def _shifted(by: int, length: int) -> Array:
    lines = np.arange(by, length + by, dtype=np.int32)
    return np.where(lines < length, lines, UNCHECKED)


def _inner(length: int) -> Array:
    return np.hstack([UNCHECKED, np.arange(1, length - 1), UNCHECKED])[:length]


def _packing(layout: str) -> tuple[str, str]:
    return ("packed", "planar") if layout.startswith("PKD") else ("planar", "packed")


def _repacked(batch: FailedBatch, sample: Array, is_input: bool = False) -> Array:
    """Return what a sample's memory holds for one who takes planar for packed, or the reverse."""
    channel, layout = batch.channel_axis, batch.variant.input_layout if is_input else batch.variant.output_layout
    assert channel is not None
    due, other = (-1, 0) if layout.startswith("PKD") else (0, -1)
    memory = np.moveaxis(sample, channel, due)
    return np.moveaxis(memory.reshape(np.moveaxis(sample, channel, other).shape), other, channel)


def _transposed(batch: FailedBatch, sample: Array) -> Array:
    axes, layout, pair = batch.domain.axes, batch.variant.output_layout, batch.spatial_axes[-2:]
    memory = axes.to_layout(sample, layout).reshape(axes.to_layout(sample.swapaxes(*pair), layout).shape)
    return axes.from_layout(memory, layout).swapaxes(*pair)


def _directions(spatial: Sequence[int]) -> Iterator[tuple[Sequence[int], int]]:
    return itertools.product([*([axis] for axis in spatial), *[spatial] * (len(spatial) > 1)], (1, -1))


def _axis_name(batch: FailedBatch, axis: int) -> str:
    return {"column": "x", "row": "y", "plane": "z"}[batch.axes[axis]] if "channel" in batch.axes else f"axis {axis}"


def _direction(batch: FailedBatch, axes: Sequence[int], sign: int) -> str:
    if "channel" in batch.axes:
        return " and ".join(_WAYS[batch.axes[axis]][sign > 0] for axis in axes)
    of = f" of {' and '.join(_axis_name(batch, axis) for axis in axes)}" if batch.rank > 1 else ""
    return f"towards the {'end' if sign > 0 else 'start'}{of}"


def _changed(inputs: SampleInputs, changes: Params) -> SampleInputs:
    """Return the inputs with other parameters. Those that stay as they were keep their fingerprint, and so answer."""
    own = {name: value for name, value in changes.items() if not _is_same(value, inputs.keywords.get(name))}
    if not own:
        return inputs
    told = {name: digest(value) if isinstance(value, np.ndarray) else repr(value) for name, value in own.items()}
    roi = own.pop("roi") if inputs.roi and "roi" in own else inputs.roi
    params = {**inputs.params, **own}
    return dataclasses.replace(inputs, params=params, roi=roi, fingerprint=f"{inputs.fingerprint} {told}")


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return one is other or np.array_equal(one, other)
    return bool(one == other)


def _with_parameters(batch: FailedBatch, words: str, change: Callable[[Params], Params]) -> Guess:
    return Guess(words, inputs=lambda index: _changed(batch.inputs[index], change(batch.inputs[index].keywords)))


def _with_sources(batch: FailedBatch, words: str, change: Callable[[Sequence[Array]], Sequence[Array]]) -> Guess:
    """`change` is given the regions, and its words must tell it from any other."""

    def inputs(index: int) -> SampleInputs:
        own = batch.inputs[index]
        regions = [batch.region(index, operand) for operand in range(len(own.sample.sources))]
        sample = own.sample._replace(sources=tuple(change(regions)))
        fingerprint = f"{own.fingerprint} {words} {batch.variant.input_layout}"
        return dataclasses.replace(own, sample=sample, roi=(), fingerprint=fingerprint)

    return Guess(words, inputs=inputs)


def _copyable(source: Array) -> Array:
    if source.size > _MOST_COPIED:
        raise ValueError("too large to copy")
    return source


@strips.pointwise
def _first_input(*sources: Array, **_: Any) -> Array:
    return sources[0]


def _of_operands(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    case, channel, sources = batch.case, batch.channel_axis, batch.inputs[probe].sample.sources
    copying = dataclasses.replace(case, reference=_first_input)
    for number, which in enumerate(["the input"] if len(sources) == 1 else ["the first input", "the second input"]):
        guess = _with_sources(batch, f"{which} copied unchanged", lambda own, n=number: own[n : n + 1])  # type: ignore[misc]
        yield dataclasses.replace(guess, case=copying)
    if len(sources) == 2:
        yield _with_sources(batch, "the two inputs exchanged", lambda own: own[::-1])
    if batch.inputs[probe].roi:
        yield _with_parameters(batch, "the ROI's origin ignored", _without_origin)
        yield _with_parameters(batch, "the ROI's x and y exchanged", _with_origin_exchanged)
    if channel is None or sources[0].shape[channel] == 1:
        return
    if sources[0].shape[channel] == 3 and not case.sources.make:
        guess = _with_sources(batch, "the pixels taken as BGR", lambda own: [np.flip(each, channel) for each in own])
        yield dataclasses.replace(guess, lines={channel: lambda n: np.arange(n)[::-1]})
    due, other = _packing(batch.variant.input_layout)
    if not any(inputs.roi for inputs in batch.inputs):
        words = f"the input read as {other} in place of {due}"
        guess = _with_sources(batch, words, lambda own: [_repacked(batch, _copyable(each), True) for each in own])
        yield guess
        words = f"input and output taken as {other} in place of {due}"
        if _packing(batch.variant.output_layout)[0] == due:
            yield dataclasses.replace(guess, words=words, view=functools.partial(_repacked, batch))


def _without_origin(params: Params) -> Params:
    rank = len(params["roi"]) // 2
    return {"roi": (*[0] * rank, *params["roi"][rank:])}


def _with_origin_exchanged(params: Params) -> Params:
    x, y, *rest = params["roi"]
    return {"roi": (y, x, *rest)}


def _names(batch: FailedBatch, probe: int) -> list[str]:
    return [name for name in batch.inputs[probe].params if name != "rpp_compat"]


def _of_parameters(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    params = batch.inputs[probe].params

    def changing(name: str, words: str, change: Callable[[Any], Any]) -> Guess:
        return _with_parameters(batch, words, lambda own: {name: change(own[name])})

    for name in _names(batch, probe):
        for words, change in _changes(batch, name, params):
            yield changing(name, words, change)
    for x, y in _PAIRS:
        if pairs := {name: name.replace(x, y) for name in params if x in name and name.replace(x, y) in params}:
            both = pairs | {second: first for first, second in pairs.items()}
            words = f"{' and '.join(both)} exchanged" if len(pairs) == 1 else "x and y exchanged"
            yield _with_parameters(batch, words, functools.partial(_exchanged, both))
    for first, second in itertools.combinations(names := _names(batch, probe), 2):
        are_akin = len(names) == 2 or first.rpartition("_")[2] == second.rpartition("_")[2]  # as in_rate and out_rate
        if are_akin and type(params[first]) is type(params[second]):
            both = {first: second, second: first}
            yield _with_parameters(batch, f"{first} and {second} exchanged", functools.partial(_exchanged, both))


def _exchanged(names: Mapping[str, str], params: Params) -> Params:
    return {name: params[other] for name, other in names.items()}


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    return tuple(_mapped(change, each) for each in value) if isinstance(value, tuple | list) else change(value)


def _changes(batch: FailedBatch, name: str, params: Params) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    """Yield what is usually done wrong to a parameter like this one."""
    case, value = batch.case, params[name]
    first = value[0] if isinstance(value, tuple | list) and value else value
    is_number = isinstance(first, int | float) and not isinstance(first, bool)
    is_moderate = is_number and all(1 / _MODERATE <= abs(each) <= _MODERATE for each in np.ravel(value))

    def each_number(change: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return functools.partial(_mapped, change)

    def constant(other: Any) -> Callable[[Any], Any]:
        return lambda _: other

    if name not in defaults_for(batch.domain, case, params, batch.variant.depths):  # or else it is a convention
        usual = [own[name] for own in (case.optional, case.keywords, case.params) if name in own]
        choices = [each.params[name] for each in case.subvariants if name in each.params]
        choices += [each for each in (case.fuzz[name].edges if name in case.fuzz else ()) if isinstance(each, str)]
        choices = [] if isinstance(value, bool) else choices  # it is inverted below
        tried: list[Any] = []
        for other in usual + choices:
            if (other is None or isinstance(other, str | int | float | tuple)) and other not in tried:
                tried.append(other)
                words = f"ignored (taken as {other!r})" if other in usual else f"taken as {other!r}"
                yield f"{name} {words}", constant(other)
        for neutral in [0] * is_number + [1] * (is_moderate and isinstance(first, float)):
            if neutral not in tried:
                yield f"{name} taken as {neutral}", each_number(constant(type(first)(neutral)))
    if isinstance(value, bool) or (isinstance(value, int) and value in (0, 1)):
        yield f"{name} inverted", lambda own: type(own)(not own)
    if is_number and name not in ("size", "shape", "kernel_size"):
        yield f"the opposite sign of {name}", each_number(lambda own: -own)
    if is_moderate and isinstance(first, float):
        yield f"1 / {name} in place of {name}", each_number(lambda own: 1 / own)
    if is_number and name in _DEGREES:
        yield f"the degrees of {name} taken for radians", each_number(math.degrees)
    if is_number and name in _RADIANS:
        yield f"the radians of {name} taken for degrees", each_number(math.radians)
    if is_number and isinstance(value, tuple) and len(value) in (2, 3):
        yield f"the values of {name} in reverse order", lambda own: own[::-1]
    if name in ("affine", "perspective"):
        yield f"the inverse of {name}", _inverse_matrix
        yield f"x and y exchanged in {name}", _matrix_for_y_and_x
    if name in ("perm", "permutation"):
        yield f"the inverse of {name}", lambda own: tuple(np.argsort(own).tolist())


def _square(flat: Sequence[float]) -> Array:
    return np.array([*flat, 0, 0, 1][:9], np.float64).reshape(3, 3)


def _inverse_matrix(flat: Sequence[float]) -> tuple[float, ...]:
    return tuple(np.linalg.inv(_square(flat)).ravel()[: len(flat)].tolist())


def _matrix_for_y_and_x(flat: Sequence[float]) -> tuple[float, ...]:
    return tuple(_square(flat)[np.ix_((1, 0, 2), (1, 0, 2))].ravel()[: len(flat)].tolist())


def _of_other_samples(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    """A parameter, or all of them, come from another sample or from the call before."""
    inputs, previous, count, names = batch.inputs, batch.previous, len(batch.inputs), _names(batch, probe)
    others: dict[str, Callable[[int], SampleInputs]] = {"the first sample": lambda _: inputs[0]}
    for block in (block for block in _BLOCKS if block < count):
        others[f"sample (index % {block})"] = lambda index, block=block: inputs[index % block]  # type: ignore[misc]
    others["the last sample"] = lambda _: inputs[-1]
    others["the sample before"] = lambda index: inputs[max(index - 1, 0)]
    others["the next sample"] = lambda index: inputs[min(index + 1, count - 1)]
    if [each.sample.sources[0].shape for each in previous] == [each.sample.sources[0].shape for each in inputs]:
        others["the previous call"] = previous.__getitem__
        yield Guess("the result of the previous call", inputs=previous.__getitem__, is_broad=True)

    def taken(names: Sequence[str], other: Callable[[int], SampleInputs], index: int) -> SampleInputs:
        return _changed(inputs[index], {name: other(index).params[name] for name in names})

    for whose, other in others.items():
        for name in names:
            yield Guess(f"{name} taken from {whose}", inputs=functools.partial(taken, [name], other))
        if len(names) > 1:
            words = f"the parameters taken from {whose}"
            yield Guess(words, inputs=functools.partial(taken, names, other), is_broad=True)
    if probe and inputs[probe].sample.sources[0].shape == inputs[0].sample.sources[0].shape:
        yield Guess("the result of the first sample", inputs=others["the first sample"], is_broad=True)


def _of_position(batch: FailedBatch, probe: int) -> Iterator[Guess]:
    """The input is read half a pixel off, or from another origin. For a resize, that is a convention."""
    known, spatial = batch.case.keywords, batch.spatial_axes
    for name in {"affine", "perspective"} & known.keys():
        for inverted in (False, True):
            words = f"{f'the inverse of {name},' if inverted else name} counted from the corner in place of the middle"
            yield Guess(words, inputs=functools.partial(_from_corner, batch, name, inverted))
    if "warp_center" in known and "size" in known:
        yield from (_off_centre(batch, *way) for way in _directions(spatial))
        words = "positions counted from (W / 2, H / 2) in place of ((W - 1) / 2, (H - 1) / 2)"
        yield dataclasses.replace(_off_centre(batch, spatial, 1, words), lines=dict.fromkeys(spatial, _one_more))
    elif "row_remap_table" in known:
        for axes, sign in _directions(spatial):
            tables = [("row_remap_table", "col_remap_table")[axis] for axis in axes]
            words = f"the input read half a pixel further {_direction(batch, axes, sign)}"
            yield _with_parameters(batch, words, functools.partial(_moved_tables, tables, sign / 2))
    elif "pixel_center" not in known and batch.outputs[probe].shape == batch.region(probe).shape:
        for axes, sign in _directions(spatial[-3:]):
            words = f"the input shifted by half a {batch.unit} {_direction(batch, axes, sign)}"
            guess = _with_sources(batch, words, functools.partial(_half_shifted, axes, sign))
            yield dataclasses.replace(guess, lines=dict.fromkeys(axes, _inner))


def _from_corner(batch: FailedBatch, name: str, inverted: bool, index: int) -> SampleInputs:
    def to_middle(shape: Sequence[int], sign: int) -> Array:
        return _square([1, 0, sign * (shape[1] - 1) / 2, 0, 1, sign * (shape[0] - 1) / 2])

    flat = batch.inputs[index].params[name]
    matrix = _square(_inverse_matrix(flat) if inverted else flat)
    moved = to_middle(batch.region(index).shape, -1) @ matrix @ to_middle(batch.outputs[index].shape, 1)
    return _changed(batch.inputs[index], {name: tuple(moved.ravel()[: len(flat)].tolist())})


def _one_more(length: int) -> Array:
    return np.append(np.arange(length), UNCHECKED)


def _moved_tables(names: Sequence[str], by: float, params: Params) -> Params:
    return {name: _copyable(params[name]) + by for name in names}


def _half_shifted(axes: Sequence[int], sign: int, sources: Sequence[Array]) -> list[Array]:
    moved = [_copyable(source).astype(np.float64) for source in sources]
    for axis in axes:
        moved = [(each + each.take(np.arange(each.shape[axis]) - sign, axis, mode="clip")) / 2 for each in moved]
    return moved


def _off_centre(batch: FailedBatch, axes: Sequence[int], sign: int, grown: str = "") -> Guess:
    """A line of border on one side moves the middle that a warp counts from by half a pixel.

    `grown` has the words of the guess in which the output has such a line too.
    """
    words = grown or f"the input read half a pixel further {_direction(batch, axes, sign)}"

    def inputs(index: int) -> SampleInputs:
        params = batch.inputs[index].params
        mode: Any = {"constant": "constant", "replicate": "edge"}[params.get("border", "constant")]
        widths = [(int(axis in axes and sign < 0), int(axis in axes and sign > 0)) for axis in range(batch.rank)]
        padded = _with_sources(batch, words, lambda own: [np.pad(_copyable(own[0]), widths, mode)]).inputs
        assert padded is not None
        return _changed(padded(index), {"size": tuple(side + bool(grown) for side in batch.outputs[index].shape[:2])})

    return Guess(words, inputs=inputs)


def words_of(batch: FailedBatch, probe: int, guess: Guess) -> str:
    """Word a guess with its conventions."""
    named = [
        f'the conventions of "{word}" ({spelled(_added(batch, probe, word))})'
        if isinstance(word, str)
        else spelled(dict([word]))
        for word in guess.convention
    ]
    return " and ".join(filter(None, [guess.words, *named]))


def _added(batch: FailedBatch, probe: int, word: Word) -> Choices:
    own = batch.expectation.choices[probe]
    return {
        name: value for name, value in choices_with(batch, probe, [word]).items() if (name, value) not in own.items()
    }
