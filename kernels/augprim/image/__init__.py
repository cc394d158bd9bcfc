"""Image ops, under RPP's names. A sample is PKD<n> (H, W, n) or PLN<n> (n, H, W); a plain array may be (H, W).

Formulas are in levels, 0..255 at every depth: U8 as stored, I8 plus 128, U16 over 257, F16 and F32 times 255. An
integer result is rounded once, ties to even, and saturates. Colour and tone ops cut floats to 0..1; the others keep
their range.
"""

from augprim.calls import op_registry as _registry

__all__ = _registry.publish(globals())
