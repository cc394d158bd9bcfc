"""Image ops, under RPP's names. A sample is PKD3 (H, W, 3), PLN3 (3, H, W) or PLN1 (1, H, W).

Formulas are in levels, 0..255 at every depth: U8 as stored, I8 plus 128, F16 and F32 times 255. The result is clamped
to that range and, for U8 and I8, rounded once, ties to even. An op that only moves values keeps their bits.
"""

from augprim.calls import op_registry as _registry

__all__ = _registry.publish(globals())
