"""The public surface as a list of facts, and what a change does to those that `tests/surface/pinned.txt` holds."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import inspect
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias
from unittest import mock

import augprim
import augsuite
from augprim.batches.formats import USUAL_LAYOUTS
from augprim.calls import help_text
from augprim.calls.fusion.fuse import Fused, Pass
from augprim.calls.op import Op
from augprim.calls.op_registry import op_of
from augprim.calls.parameters import FLOAT_MAX, INT_MAX, Choice, IntegerChoice, Number
from augprim.compiler.expr.primitives import BOOL
from augsuite import domains
from augsuite.plan.jobs import SUITES
from augsuite.results import Results, Row
from stubs import PACKAGES

ROOT = Path(__file__).parents[1]
PINNED = ROOT / "tests" / "surface" / "pinned.txt"

Surface: TypeAlias = dict[str, list[str]]
_Entries: TypeAlias = Iterator[tuple[str, list[str]]]

_HEADER = """\
# The public surface: a name on each line, and what holds of it. `make derived` adds what is new, and drops nothing.
# A name or a fact may be added, a range widened and a "required" lifted. All else would break somebody's program.
"""
_RETURNED = {"fuse()": Fused, "fuse().passes()[]": Pass}  # types that users meet but never name
_NO_OPERATORS = re.compile(r"__(init|new|repr|str|reduce|getnewargs|replace|getitem)__")  # a Batch refuses an index
_OF_THE_MACHINE = {"--machine"}  # flags whose default differs from host to host


def current() -> Surface:
    return dict([*_names(), *_commands(), *_settings(), *_cases(), *_c_header()])


def pinned() -> Surface:
    lines = (line.partition(": ") for line in PINNED.read_text().splitlines() if not line.startswith("#"))
    return {name: facts.split(" | ") if facts else [] for name, _, facts in lines}


def text_of(surface: Surface) -> str:
    return _HEADER + "".join(
        f"{name}: {' | '.join(facts)}\n" if facts else f"{name}\n" for name, facts in surface.items()
    )


def breaks(old: Surface, new: Surface) -> list[str]:
    """List what a program that was written against `old` could trip over in `new`."""
    found = [f"{name} is gone" for name in old if name not in new]
    for name in (name for name in old if name in new):
        found += [f"{name} has lost: {fact}" for fact in old[name] if not _is_kept(fact, new[name])]
        found += [f"{name} now has: {fact}" for fact in new[name] if _is_demand(fact) and fact not in old[name]]
    return found


def _is_demand(fact: str) -> bool:
    return fact.endswith(" required")


def _is_kept(fact: str, facts: list[str]) -> bool:
    if fact in facts:
        return True
    if _is_demand(fact):  # a keyword must have got a default instead; a flag has a line of its own
        return fact.startswith("-") or any(each.startswith(f"{fact.split()[0]}=") for each in facts)
    old, *new = (re.fullmatch(r"(\w+) in (\S+?)\.\.(\S+)", each) for each in (fact, *facts))
    return old is not None and any(
        one[1] == old[1] and float(one[2]) <= float(old[2]) and float(old[3]) <= float(one[3]) for one in new if one
    )


def _names() -> _Entries:
    for package in (augprim, *PACKAGES, augprim.expr, augsuite):
        for name in package.__all__:
            yield from _described(f"{package.__name__}.{name}", getattr(package, name))
    for name, kind in _RETURNED.items():
        yield from _described(f"augprim.{name}", kind)
    for name, record in {"run()": Results, "run().rows[]": Row}.items():
        yield f"augsuite.{name}", [field.name for field in dataclasses.fields(record)]
    yield from ((f"augsuite.run().{name}", []) for name in ["exit_status"] if hasattr(Results, name))
    yield "augprim.ReadError()", list(vars(augprim.ReadError("", "")))


def _described(name: str, value: Any) -> _Entries:
    if inspect.isclass(value):
        yield name, [f"is a {base.__name__}" for base in (ValueError, tuple) if issubclass(value, base)]
        ours = (vars(base) for base in reversed(value.__mro__) if base.__module__.startswith("aug"))
        for key, member in {key: member for members in ours for key, member in members.items()}.items():
            is_operator = key.endswith("__") and inspect.isfunction(member) and not _NO_OPERATORS.match(key)
            if is_operator or not key.startswith("_"):
                yield f"{name}.{key}", signature(member) if inspect.isfunction(member) and not is_operator else []
    elif op := op_of(value):
        yield name, [*signature(value), *_declared(op)]
    else:
        yield name, signature(value) if callable(value) else []


def signature(function: Callable[..., Any]) -> list[str]:
    facts = []
    for place, p in enumerate(p for p in inspect.signature(function).parameters.values() if p.name != "self"):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            facts.append("*" if p.kind is p.VAR_POSITIONAL else "**")
            continue
        if p.kind is not p.KEYWORD_ONLY:
            facts.append(f"{p.name} at {place}")
        facts.append(f"{p.name} required" if p.default is p.empty else f"{p.name}={p.default!r}")
    return facts


def _declared(op: Op) -> Iterator[str]:
    yield from (f"takes {each}" for what in ("layouts", "depths") for each in help_text.accepted(op, what))
    if getattr(op, "layouts", ()) is None:
        yield from (f"takes {each}" for each in (*USUAL_LAYOUTS, "any number of channels"))
    for p in op.parameters:
        if isinstance(p, IntegerChoice):
            yield _range(p.name, p.options[0], p.options[-1])
        elif isinstance(p, Choice):
            yield from (f"{p.name} may be {option!r}" for option in p.options)
        elif isinstance(p, Number) and p.type != BOOL:
            yield _range(p.name, p.low, p.high)


def _range(name: str, low: float, high: float) -> str:
    ends = (end * float("inf") if abs(end) in (FLOAT_MAX, INT_MAX) else end for end in (low, high))
    return "{} in {:g}..{:g}".format(name, *ends)


def _commands() -> _Entries:
    (commands,) = (action.choices for action in _parser()._actions if action.dest == "command")
    for command in commands or ():
        for words in [[command, suite] for suite in SUITES] if command in ("rank", "goldens") else [[command]]:
            name, actions = " ".join(["augsuite", *words]), _parser(*words)._actions
            yield (
                name,
                [f"{(action.option_strings or [action.dest])[0]} required" for action in actions if action.required],
            )
            for action in actions:
                if action.dest != "help" and action.help != argparse.SUPPRESS:
                    yield from (
                        (f"{name} {flag}", _flag(flag, action)) for flag in action.option_strings or [action.dest]
                    )


def _parser(*words: str) -> argparse.ArgumentParser:
    """Return the parser that answers `--help` for this command."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as shown:
        augsuite.main([*words, "--help"])
    parser: argparse.ArgumentParser = shown.call_args.args[0]
    return parser


def _flag(flag: str, action: argparse.Action) -> list[str]:
    counts = {None: ["1 value"], 0: ["no value"], "+": ["1 value", "more values"], "?": ["no value", "1 value"]}
    facts = counts.get(action.nargs, [f"{action.nargs} values"]) + [f"may be {each}" for each in action.choices or ()]
    is_fixed = isinstance(action.default, str | int | float) and flag not in _OF_THE_MACHINE
    return facts + [f"default {action.default}"] * (is_fixed and action.nargs != 0)


def _settings() -> _Entries:
    source = "".join(path.read_text() for folder in ("kernels", "utilities") for path in (ROOT / folder).rglob("*.py"))
    for name in sorted(set(re.findall(r'"((?:AUGPRIM|AUGSUITE|RPP)_[A-Z_]+)"', source))):
        yield f"variable {name}", []
    yield "entry points", re.findall(r'_ENTRY_POINTS = "(.*)"', source)


def _cases() -> _Entries:
    for suite in SUITES:
        for case in domains.load(suite).cases:
            yield f"case {suite} {case.number}", [case.name]


def _c_header() -> _Entries:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        augsuite.main(["header"])
    yield from c_declarations(text.getvalue())


def c_declarations(header: str) -> _Entries:
    """A struct is one fact, whole: libraries index arrays of it, so even a member added at its end breaks them."""
    code = " ".join(re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL).split())
    for members, name in re.findall(r"typedef struct \{ (.*?) \} (\w+);", code):
        yield f"C {name}", [members]
    for name, arguments in re.findall(r"AUG_API int (\w+)\((.*?)\);", code):
        # The stamp too, since a library with another is refused.
        yield f"C {name}", [arguments, *re.findall(rf'AUG_STAMP\({name}, "(\w+)"', code)]
    for name, value in re.findall(r"\b([A-Z][A-Z0-9_]+) (?:= |\()(-?\d+)", code):
        yield f"C {name}", [value]
