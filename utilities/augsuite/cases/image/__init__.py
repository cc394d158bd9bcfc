"""The image cases, under RPP's numbers and names. Each family of ops has a table of its own."""

from augsuite.cases import families

CASES = families.joined(__name__)
