# Written by `make derived`, from the ops' declarations. Do not edit.
# ruff: noqa: E501, I001, RUF100
# fmt: off
"""Ops on arrays of any rank, under RPP's names. Axes count a sample's own; nothing is scaled or clamped."""

from typing import Any, overload
from numpy.typing import NDArray
from augprim.batches.ragged_batch import Batch
from augprim.calls.type_hints import Array, Each, Flag, Integer, Real, Table

__all__ = [
    "concat", "log", "log1p", "normalize", "tensor_add_tensor", "tensor_and_tensor", "tensor_divide_tensor",
    "tensor_multiply_tensor", "tensor_or_tensor", "tensor_subtract_tensor", "tensor_xor_tensor", "transpose",
]

@overload
def concat(
    src: Batch, src2: Batch, *, axis: Each[Integer], out: Batch | None = None,
) -> Batch:
    """Each sample of `src`, then that of `src2`, along `axis`. Their sizes may differ on that axis only.

    Arguments:
        src   a Batch or an array; U8, I8, F16 or F32
        src2  likewise, with as many samples as `src`
        axis  an integer from 0 up
    """
@overload
def concat(
    src: Array, src2: Array, *, axis: Each[Integer], out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def log(
    src: Batch, *, absolute: Each[Integer] = True, rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """ln(max(|x|, 2^-149)), which is finite at 0; with `absolute=False`, NumPy's ln(x): -inf at 0, and NaN below.

    The result is F16 for F16, and else F32. With `rpp_compat` an I8 value v stands for v + 128.

    Arguments:
        src         a Batch or an array; U8, I8, F16 or F32
        absolute    True or False
        rpp_compat  a bool: RPP's maths
    """
@overload
def log(
    src: Array, *, absolute: Each[Integer] = True, rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def log1p(
    src: Batch, *, absolute: Each[Integer] = True, out: Batch | None = None,
) -> Batch:
    """ln(1 + |x|); with `absolute=False`, NumPy's ln(1 + x): -inf at -1, and NaN below.

    The result is F32, and keeps the digits of a small x.

    Arguments:
        src       a Batch or an array; I16 or F32
        absolute  True or False
    """
@overload
def log1p(
    src: Array, *, absolute: Each[Integer] = True, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def normalize(
    src: Batch, *, axis_mask: Each[Integer], mean: Each[Real | Table] | None = None,
    std_dev: Each[Real | Table] | None = None, scale: Each[Real] = 1, shift: Each[Real] = 0,
    rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """(src - mean) * scale / std_dev + shift, over the axes of `axis_mask`, a bit mask: 1 is axis 0, 2 is axis 1.

    U8, I8 and F32 give F32, and F16 gives F16. With `rpp_compat` an I8 value v stands for v + 128.

    A statistic that is None is computed for each sample, in float64, over each axis k whose bit 2^k is set. The
    deviation is divided by the count, has no epsilon, and is taken about `mean` even if that is given. Where a computed
    deviation is 0 the result is `shift`; where a given one is, it is src - mean + shift.

    A given statistic is a number, or an array of the sample's shape with the reduced axes dropped or of size 1.
    A list, a tuple or a Batch has one for each sample.

    Arguments:
        src         a Batch or an array; U8, I8, F16 or F32
        axis_mask   an integer from 1 up
        mean        numbers, as described above
        std_dev     numbers from 0 up, as described above
        scale       a number
        shift       a number
        rpp_compat  a bool: RPP's maths
    """
@overload
def normalize(
    src: Array, *, axis_mask: Each[Integer], mean: Each[Real | Table] | None = None,
    std_dev: Each[Real | Table] | None = None, scale: Each[Real] = 1, shift: Each[Real] = 0,
    rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_add_tensor(
    src: Batch, src2: Batch, *, out: Batch | None = None,
) -> Batch:
    """src + src2, broadcast. Integers wrap.

    Arguments:
        src   a Batch or an array; U8, I8, U16, I16, U32, I32, F16 or F32
        src2  likewise, with as many samples as `src`
    """
@overload
def tensor_add_tensor(
    src: Array, src2: Array, *, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_and_tensor(
    src: Batch, src2: Batch, *, out: Batch | None = None,
) -> Batch:
    """src & src2, broadcast.

    Arguments:
        src   a Batch or an array; U8, I8, U16, I16, U32 or I32
        src2  likewise, with as many samples as `src`
    """
@overload
def tensor_and_tensor(
    src: Array, src2: Array, *, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_divide_tensor(
    src: Batch, src2: Batch, *, out: Batch | None = None,
) -> Batch:
    """src / src2, broadcast. Integers are divided as F32, and give it. Dividing by 0 gives an infinity or NaN.

    Arguments:
        src   a Batch or an array; U8, I8, U16, I16, U32, I32, F16 or F32
        src2  likewise, with as many samples as `src`
    """
@overload
def tensor_divide_tensor(
    src: Array, src2: Array, *, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_multiply_tensor(
    src: Batch, src2: Batch, *, out: Batch | None = None,
) -> Batch:
    """src * src2, broadcast. Integers wrap.

    Arguments:
        src   a Batch or an array; U8, I8, U16, I16, U32, I32, F16 or F32
        src2  likewise, with as many samples as `src`
    """
@overload
def tensor_multiply_tensor(
    src: Array, src2: Array, *, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_or_tensor(
    src: Batch, src2: Batch, *, out: Batch | None = None,
) -> Batch:
    """src | src2, broadcast.

    Arguments:
        src   a Batch or an array; U8, I8, U16, I16, U32 or I32
        src2  likewise, with as many samples as `src`
    """
@overload
def tensor_or_tensor(
    src: Array, src2: Array, *, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_subtract_tensor(
    src: Batch, src2: Batch, *, out: Batch | None = None,
) -> Batch:
    """src - src2, broadcast. Integers wrap.

    Arguments:
        src   a Batch or an array; U8, I8, U16, I16, U32, I32, F16 or F32
        src2  likewise, with as many samples as `src`
    """
@overload
def tensor_subtract_tensor(
    src: Array, src2: Array, *, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_xor_tensor(
    src: Batch, src2: Batch, *, out: Batch | None = None,
) -> Batch:
    """src ^ src2, broadcast.

    Arguments:
        src   a Batch or an array; U8, I8, U16, I16, U32 or I32
        src2  likewise, with as many samples as `src`
    """
@overload
def tensor_xor_tensor(
    src: Array, src2: Array, *, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def transpose(
    src: Batch, *, perm: Each[Integer | Table], out: Batch | None = None,
) -> Batch:
    """Axis k of the result is axis `perm[k]` of `src`. The result is contiguous.

    Arguments:
        src   a Batch or an array; U8, I8, F16 or F32
        perm  integers from 0 up, as described above
    """
@overload
def transpose(
    src: Array, *, perm: Each[Integer | Table], out: Array | None = None,
) -> NDArray[Any]: ...
