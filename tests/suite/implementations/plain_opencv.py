"""OpenCV as a user calls it: default borders and flags, and nothing but the preset to say so."""

import cv2
import numpy as np

import augsuite

_FILTERS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
_BORDERS = {"constant": cv2.BORDER_CONSTANT, "reflect": cv2.BORDER_REFLECT}


def _filter(interpolation):
    if interpolation not in _FILTERS:
        raise NotImplementedError(interpolation)
    return _FILTERS[interpolation]


@augsuite.per_sample
def image_resize(image, *, size, interpolation):
    return cv2.resize(image, size[::-1], interpolation=_filter(interpolation))


@augsuite.per_sample
def image_pixelate(image, *, pixelation_percentage):
    size = image.shape[1::-1]
    small = cv2.resize(image, [max(1, int(side * (100 - pixelation_percentage) / 100)) for side in size])
    return cv2.resize(small, size, interpolation=cv2.INTER_NEAREST)


@augsuite.per_sample
def image_box_filter(image, *, kernel_size, border):
    return cv2.blur(image, (kernel_size,) * 2, borderType=_BORDERS.get(border, cv2.BORDER_DEFAULT))


@augsuite.per_sample
def image_gaussian_filter(image, *, kernel_size, std_dev, border):
    return cv2.GaussianBlur(image, (kernel_size,) * 2, std_dev, borderType=_BORDERS.get(border, cv2.BORDER_DEFAULT))


@augsuite.per_sample
def image_sobel_filter(image, *, kernel_size, sobel_type):
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.shape[2] == 3 else image
    x, y = (cv2.Sobel(grey, cv2.CV_32F, 1 - axis, axis, ksize=kernel_size) for axis in (0, 1))
    return (x, y, cv2.magnitude(x, y))[sobel_type]


@augsuite.per_sample
def image_rotate(image, *, angle, interpolation):
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
    return cv2.warpAffine(image, matrix, (width, height), flags=_filter(interpolation))


@augsuite.per_sample
def image_warp_affine(image, *, affine, interpolation):
    matrix, middle = np.reshape(affine, (2, 3)).astype(float), (np.array(image.shape[1::-1]) - 1) / 2
    matrix[:, 2] += middle - matrix[:, :2] @ middle
    return cv2.warpAffine(image, matrix, image.shape[1::-1], flags=_filter(interpolation) | cv2.WARP_INVERSE_MAP)


@augsuite.per_sample
def image_remap(image, *, row_remap_table, col_remap_table, interpolation):
    return cv2.remap(image, col_remap_table, row_remap_table, _filter(interpolation))
