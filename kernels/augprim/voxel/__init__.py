"""Volume ops, under RPP's names. A sample is PKD<n> (D, H, W, n) or PLN<n> (n, D, H, W), or a plain (D, H, W).

Floats are plain numbers: nothing is scaled or clamped. The result keeps the layout and the type, except that
`hq_resize`, which is no op of RPP's, takes `layout=` and `dtype=` as image ops do.
"""

from augprim.calls import op_registry as _registry

__all__ = _registry.publish(globals())
