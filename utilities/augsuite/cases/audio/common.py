"""What the families of audio cases share."""

from __future__ import annotations

import functools
from collections.abc import Callable

from augsuite.cases import Case, Draw, Params, Subvariant
from augsuite.cases.audio.clips import mono
from augsuite.cases.draws import one_of
from augsuite.references import Array

RATES = one_of(8000, 11025, 16000, 18400, 22050, 44100, 48000)


def zero_or(draw: Draw) -> Draw:
    """For a parameter whose 0 means that the op works it out."""
    return Draw(lambda rng, sample: draw.value(rng, sample) if rng.random() < 0.5 else 0)


def variant(name: str = "", params: Params | None = None, source: Callable[[Array], Array] = mono) -> Subvariant:
    return Subvariant(name, params or {}, title=name or "default", operands=lambda clip: (source(clip),))


case = functools.partial(Case, group="", subvariants=(variant(),), takes_roi=False)
