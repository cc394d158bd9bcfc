"""Image ops, under RPP's names.

Formulas are in levels, 0..255 at every depth: U8 as stored, I8 plus 128, F16 and F32 times 255. The result is clamped
to that range and, for U8 and I8, rounded once, ties to even. An op that only moves values keeps their bits.

Every parameter is one value for the batch or a sequence with one for each sample. Every op also takes:

roi     (x, y, w, h): the op sees this rectangle as its whole image
layout  the result's; PKD3 and PLN3 convert into each other
dtype   the result's depth: "U8", "I8", "F16", "F32" or the NumPy type
out     a Batch or array of the result's shapes, layout and dtype to write into; it must not overlap an input
"""

from augprim.image.arithmetic import phase
from augprim.image.color import brightness, color_twist
from augprim.image.filters import box_filter
from augprim.image.resizing import resize
from augprim.image.warps import rotate

__all__ = ["box_filter", "brightness", "color_twist", "phase", "resize", "rotate"]
