"""The audio cases. Each one's unnamed sub-variant has RPP's values; the named ones reach the options they miss."""

from augsuite.cases import families

CASES = families.joined(__name__)
