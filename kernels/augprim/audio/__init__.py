"""Audio ops, under RPP's names. A clip is float32 (T,) or (T, C); nothing is scaled or clamped."""

from augprim.calls import op_registry as _registry

__all__ = _registry.publish(globals())
