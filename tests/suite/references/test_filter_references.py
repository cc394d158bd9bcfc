"""The window filters' references follow each border as SciPy does, whole and in strips."""

import numpy as np
import pytest
from scipy import ndimage

from augsuite.references import Answer, strips
from augsuite.references.image import filters

MODES = {"replicate": "nearest", "constant": "constant", "reflect": "reflect", "reflect101": "mirror"}
SOBEL_X = np.outer([1, 4, 6, 4, 1], [-1, -2, 0, 2, 1])
FILTERS = {
    "box_filter": ({}, lambda x, mode: ndimage.uniform_filter(x, 5, mode=mode)),
    "gaussian_filter": ({"std_dev": 2}, lambda x, mode: ndimage.gaussian_filter(x, 2, radius=2, mode=mode)),
    "erode": ({}, lambda x, mode: ndimage.minimum_filter(x, 5, mode=mode)),
    "dilate": ({}, lambda x, mode: ndimage.maximum_filter(x, 5, mode=mode)),
    "median_filter": ({}, lambda x, mode: ndimage.median_filter(x, 5, mode=mode)),
    "emboss": ({"strength": 1}, lambda x, mode: ndimage.correlate(x, filters.emboss_weights(5), mode=mode)),
    "sobel_filter": (
        {"sobel_type": 0, "depths": ("F32", "F32")},
        lambda x, mode: ndimage.correlate(x, SOBEL_X, mode=mode),
    ),
}


@pytest.mark.parametrize("border", MODES)
@pytest.mark.parametrize("name", FILTERS)
def test_every_border_is_scipy_s(monkeypatch, name, border):
    (params, scipy), rng = FILTERS[name], np.random.default_rng(0)
    monkeypatch.setattr(strips, "STRIP_VALUES", 1)  # a strip for each row
    for size in ((1, 1), (1, 4), (2, 2), (3, 1), (13, 9)):
        picture = rng.uniform(-100, 300, (*size, 1))
        for source in (picture, strips.lazily(picture, np.asarray)):
            answer = Answer.of(getattr(filters, name)(source, kernel_size=5, border=border, **params))
            np.testing.assert_allclose(answer.values[..., 0], scipy(picture[..., 0], MODES[border]), atol=1e-9)
