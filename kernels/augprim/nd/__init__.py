"""Ops on arrays of any rank, under RPP's names. Axes count a sample's own; nothing is scaled or clamped.

Every parameter is one value for the batch or a sequence with one for each sample, and every op takes `out=`.
"""

__all__: list[str] = []
