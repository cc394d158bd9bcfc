"""The affine and elastic warp of volumes."""

from __future__ import annotations

from augsuite.implementations.peers import Difference, Limit, Op

OPS: dict[str, Op] = {}
DIFFERENCES: tuple[Difference, ...] = ()
LIMITS: tuple[Limit, ...] = ()
