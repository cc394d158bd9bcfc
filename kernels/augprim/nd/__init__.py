"""Ops on arrays of any rank, under RPP's names. Axes count a sample's own; nothing is scaled or clamped.

Every parameter is one value for the batch or a sequence with one for each sample, and every op takes `out=`.
"""

from augprim.nd.arithmetic import (
    log,
    log1p,
    tensor_add_tensor,
    tensor_and_tensor,
    tensor_divide_tensor,
    tensor_multiply_tensor,
    tensor_or_tensor,
    tensor_subtract_tensor,
    tensor_xor_tensor,
)
from augprim.nd.axes import normalize, transpose
from augprim.nd.joining import concat

__all__ = [
    "concat",
    "log",
    "log1p",
    "normalize",
    "tensor_add_tensor",
    "tensor_and_tensor",
    "tensor_divide_tensor",
    "tensor_multiply_tensor",
    "tensor_or_tensor",
    "tensor_subtract_tensor",
    "tensor_xor_tensor",
    "transpose",
]
