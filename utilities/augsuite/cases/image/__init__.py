"""The image cases, under RPP's numbers and names. Each family of ops has a table of its own."""

from augsuite.cases.image import arithmetic, color, filters, geometry

CASES = tuple(
    sorted((case for family in (arithmetic, color, filters, geometry) for case in family.CASES), key=lambda c: c.number)
)
