"""`define`: makes an `ImageOp` of a user's function, by wrapping it in one that is written as ours are.

The op is made anew when the function proves to need an integer parameter as a constant, and when something that it
reads from outside has changed. Compiled code is found by its trace and never by a name, so none of it can be stale.
"""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from augprim.batches.formats import LAYOUTS, MOVED_DEPTHS, check_layout, layout_name
from augprim.batches.ragged_batch import Batch
from augprim.calls import help_text
from augprim.calls.fusion.fuse import named_as
from augprim.calls.ops.image import ImageOp
from augprim.calls.own import outside
from augprim.calls.own.declarations import Declarations
from augprim.calls.own.errors import Mistake, NeedsConstants, Unsupported, located
from augprim.calls.own.pictures import Picture
from augprim.calls.own.random_draws import Seed
from augprim.calls.own.values import Tracing, Value, check_operations, parts_of, tracing
from augprim.calls.parameters import Choice, Number
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr, pixel, to_float
from augprim.compiler.expr.primitives import BOOL
from augprim.compiler.passes import near_reads

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from augprim.calls.type_hints import Array, Layout

_MOST_READS, _SAMPLE_READS = 64, 4  # a gather compiles to far more code than a read in a stage


class Defined:
    """An op that `define` has made."""

    __name__: str

    def __init__(self, function: types.FunctionType, gives: str | None, keeps_range: bool) -> None:
        self._function, self._gives, self._keeps_range = function, gives, keeps_range
        try:
            self._declared = Declarations(function)
        except Mistake as error:
            raise located(error.with_traceback(None), function) from None
        self._constants: dict[str, str] = {}
        self._made = outside.state_of(function), self._public()
        self.__dict__ |= vars(function)  # such as the marks of a decorator below this one
        for name in ("__name__", "__qualname__", "__module__"):
            setattr(self, name, getattr(function, name))
        self.__doc__, self.__signature__ = self._made[1].__doc__, inspect.signature(self._made[1])

    @overload
    def __call__(self, src: Batch, src2: Batch = ..., /, **parameters: Any) -> Batch: ...
    @overload
    def __call__(self, src: Array, src2: Array = ..., /, **parameters: Any) -> NDArray[Any]: ...
    def __call__(self, /, *pictures: Any, **parameters: Any) -> Any:
        if len(names := self._declared.pictures) > 1:
            second = pictures[1] if len(pictures) > 1 else parameters.get(names[1])
            if isinstance(second, int | float | str | tuple):
                star = f"For a parameter, put a star before it: ({names[0]}, *, {names[1]})"
                raise located(
                    Mistake(f"{names[1]} is a second picture, and cannot be {second!r}. {star}"), self._function
                )
        state, (known, public) = outside.state_of(self._function), self._made
        if state != known:
            self._made = state, (public := self._public())
        while True:
            try:
                return public(*pictures, **parameters)
            except NeedsConstants as needed:  # raised in planning, so nothing has run
                self._constants = self._constants | needed.reasons(self._function)
                self._made = state, (public := self._public())

    def __get__(self, instance: object, owner: type | None = None) -> Defined:
        """Stay unbound in a class. It also makes `help` show the op as a function."""
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's own name, so the function can be found only through it.
        if named_as(self._function) is self:
            return self._function.__qualname__
        return Defined, (self._function, self._gives, self._keeps_range)

    def __repr__(self) -> str:
        return f"<augprim op {self.__name__}>"

    def _public(self) -> Callable[..., Any]:
        parameters = self._declared.parameters(self._constants)

        def traced(**arguments: Any) -> Expr:
            return self._traced(parameters, arguments)

        declare = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        pictures = [declare(name, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in self._declared.pictures]
        keywords = [declare(name, default=parameter) for name, parameter in parameters.items()]
        vars(traced)["__signature__"] = inspect.Signature([*pictures, *keywords])
        traced.__name__, traced.__doc__ = self._function.__name__, self._function.__doc__
        traced.__annotations__ = {"return": "Expr"}  # levels, as the help says
        op = ImageOp(traced, depths=MOVED_DEPTHS, gives=self._gives)
        op.keeps_range = self._keeps_range  # not as an option, which would make it claim RPP's maths with `rpp_compat`
        public = op.public()
        public.__doc__ = help_text.of(op)
        return public

    def _traced(self, parameters: dict[str, Number | Choice], arguments: dict[str, Any]) -> Expr:
        images = [arguments[name] for name in self._declared.pictures]
        integers = {arguments[name]: name for name in self._declared.integers if isinstance(parameters[name], Number)}
        token = tracing.set(state := Tracing(images[0].format.channels, integers))
        try:
            given = {name: _argument(parameter, arguments[name]) for name, parameter in parameters.items()}
            return _result(self._function(*map(Picture, images), **given), images[0].output.layout, state.channels)
        except NeedsConstants:
            raise
        except Exception as error:
            raise located(error, self._function, state.channels == 1) from error.__cause__
        finally:
            tracing.reset(token)


def _argument(parameter: Number | Choice, traced: Any) -> Any:
    if isinstance(parameter, Choice):
        return traced
    if parameter.derive is not None:
        return Seed(*traced)
    parts = traced if isinstance(traced, tuple) else traced.args if traced.op == "pixel" else (traced,)
    if parameter.rows is None:
        return Value(parts)
    columns = len(parts) // parameter.rows
    return tuple(Value(parts[start : start + columns]) for start in range(0, len(parts), columns))


def _result(returned: object, layout: str, input_channels: int) -> Expr:
    if returned is None:
        raise Mistake("it returns nothing. Return the result's pixel, in levels")
    parts, wanted = parts_of(returned), LAYOUTS[layout].channels
    if any(part.type == BOOL for part in parts):
        raise Mistake("it returns a condition. Return levels, such as expr.where(condition, 255, 0)")
    if len(parts) not in (1, wanted):
        other = layout_name(len(parts), is_packed=True) if len(parts) == 3 else None
        remedy = f', or say define(gives="{other}")' if other else ""
        kind = Unsupported if other and input_channels == wanted else Mistake
        raise kind(f"it returns {len(parts)} channels for a result in {layout}. Return {wanted}, or one value{remedy}")
    _check_size(parts)
    return pixel(map(to_float, parts * (wanted // len(parts))))


def _check_size(parts: tuple[Expr, ...]) -> None:
    """Refuse what would take minutes to compile."""
    samples = {(read.value.source, *map(id, read.args)) for read in graph.find(parts, "gather")}
    nears = [] if near_reads.fits_a_stage(parts) else graph.find(parts, "near")
    reads = _SAMPLE_READS * len(samples) + len({read.value._replace(channel=0) for read in nears})
    if reads > _MOST_READS:
        raise Unsupported(
            f"it reads {reads} other pixels, with {_SAMPLE_READS} for each sample(), and at most {_MOST_READS} are "
            "allowed. A window may be larger if the op reads only its first picture, with one border, within 15 "
            "pixels and without sample()"
        )
    check_operations(len(graph.ordered(parts)))


@overload
def define(function: Callable[..., Any], /, *, gives: Layout | None = None, keeps_range: bool = False) -> Defined: ...
@overload
def define(*, gives: Layout | None = None, keeps_range: bool = False) -> Callable[[Callable[..., Any]], Defined]: ...
def define(function: Any = None, /, *, gives: Layout | None = None, keeps_range: bool = False) -> Any:
    """Make an image op of a function that computes one pixel, in levels, from one or two pictures and parameters.

        @augprim.define
        def dim(src, *, share=0.5):
            return src * (1 - share)

    The op is called like those of `augprim.image`, takes every layout and depth, runs on the host and on a GPU, and
    fuses. `augprim.expr` has what the function may use besides arithmetic.

    The result has the channels of the first picture, or those of the layout that the op `gives`. A float result is cut
    to 0..1, unless the op `keeps_range`.
    """
    if gives is not None:
        check_layout(gives)
    if function is None:
        return functools.partial(define, gives=gives, keeps_range=keeps_range)
    if not isinstance(function, types.FunctionType):
        raise TypeError(f"define decorates a function that is written with def or lambda, not {function!r}")
    return Defined(function, gives, bool(keeps_range))
