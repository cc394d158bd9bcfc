"""The image cases, under RPP's numbers and names. Each family of ops has a table of its own."""

from augsuite.cases.image import (
    arithmetic,
    channels,
    coding,
    color,
    erasing,
    filters,
    geometry,
    masks,
    moves,
    random,
    resizing,
    statistics,
    tone,
)

_FAMILIES = (
    arithmetic,
    channels,
    coding,
    color,
    erasing,
    filters,
    geometry,
    masks,
    moves,
    random,
    resizing,
    statistics,
    tone,
)

CASES = tuple(sorted((case for family in _FAMILIES for case in family.CASES), key=lambda c: c.number))
