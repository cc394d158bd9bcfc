"""Ops on arrays of any rank, under RPP's names. Axes count a sample's own; nothing is scaled or clamped."""

from augprim.calls import op_registry as _registry

__all__ = _registry.publish(globals())
