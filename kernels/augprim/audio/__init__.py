"""Audio ops, under RPP's names. A clip is float32 (T,) or (T, C); nothing is scaled or clamped.

Every parameter is one value for the batch or a sequence with one for each sample, and every op takes `out=`.
"""

__all__: list[str] = []
