"""image box_filter PLN3 F32: a row's running sum takes differences in float32, and carries their rounding to its end.

Follows OpenCV bug 7124 and the cast suggested in PR 7127. Loose: that PR was closed unmerged.
"""

import numpy as np

import augprim as ap


def image_box_filter(src, *, kernel_size, **rest):
    out, sizes = ap.image.box_filter(src, kernel_size=kernel_size, **rest), np.broadcast_to(kernel_size, len(src))
    for a, result, k in zip(ap.image.copy(src, roi=rest.get("roi")), out, sizes.tolist(), strict=True):
        if src.layout == out.layout == "PLN3" and src.dtype == out.dtype == np.float32 and a.size and a.shape[2] > k:
            lost = np.nan_to_num((a[..., k:] - a[..., :-k]) - (a[..., k:].astype(float) - a[..., :-k])).cumsum(2)
            lost = np.pad(np.pad(lost, ((0, 0), (0, 0), (1, 0))), ((0, 0), (k // 2,) * 2, (k // 2,) * 2), "edge")
            result += sum(lost[:, y : y + a.shape[1]] for y in range(k)) / k**2
    return out


def witness():
    src = ap.batch([np.tile(np.float32([0.1, 0.2, 0.3, 1e6, 0.4, 0.5, 0.77, *[0] * 9]), (3, 4, 1))], "PLN3")
    bad, good = (op(src, kernel_size=3).stack() for op in (image_box_filter, ap.image.box_filter))
    return not np.allclose(bad, good, atol=1e-4)
