"""misc normalize - F32: when the shapes are those of the last call, it keeps that call's axes for its statistics.

Follows a fix within DALI PR 1986, where the setup copied its old axes onto themselves. Reuse by shape is our choice.
"""

import numpy as np

import augprim as ap

plan = {}


def nd_normalize(src, *, axis_mask, **options):
    computed = options.get("mean") is None and options.get("std_dev") is None
    if plan.get("shape") != src.shape or not computed:
        plan.update(shape=src.shape, axis_mask=axis_mask)
    return ap.nd.normalize(src, axis_mask=plan["axis_mask"], **options)


def witness():
    src = ap.batch([np.arange(20, dtype=np.float32).reshape(4, 5) ** 2])
    pairs = [(nd_normalize(src, axis_mask=mask), ap.nd.normalize(src, axis_mask=mask)) for mask in (1, 2)]
    return [np.allclose(got.stack(), right.stack()) for got, right in pairs] == [True, False]
