"""Whether a picture shows enough to learn from."""

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.pictures import shrink

_SIDE = 96  # Blur that is invisible at about the network's size does it no harm.
_CROP_SIDE, _LEAST_SIDE = 32, 12  # Pixels at which an object is measured, and which that takes
_RIM = 0.08  # Of a crop's side
_LEAST_CONTRAST = 16  # Grey levels
_BLACK, _NEARLY_WHITE = np.zeros(3), np.full(3, 244.5)
_FINE, _COARSE = 0.8, 3.0  # Smoothing, in pixels
_DIRECTIONS = np.array([[1, 0], [0, 1], [0.707, 0.707], [0.707, -0.707]], np.float32)


def miniature(pixels: Array) -> Array:
    """Small enough for sensor noise to average out."""
    height, width = pixels.shape[:2]
    return shrink(pixels, min(width, _SIDE), min(height, _SIDE)).astype(np.float32)


def sharpness(small: Array) -> float:
    """0 for a black, flat or blown-out miniature. Else how much smoothing weakens its edges.

    An edge that is already blurred loses little. Motion blurs one way only, so the worst direction
    counts. Only the strongest edges are measured, less what noise alone would give.
    """
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    fine = cv2.GaussianBlur(grey, (0, 0), _FINE)
    darkest, dark, brightest = _quantiles(fine.ravel(), 0.002, 0.05, 0.998)
    clipped = 1 - cv2.inRange(small, _BLACK, _NEARLY_WHITE).mean() / 255
    # A thing on white paper is clipped, but has darks.
    if brightest - darkest < _LEAST_CONTRAST or clipped > 0.88 or (clipped > 0.25 and dark > 130):
        return 0.0
    noise = _quantiles(np.abs(grey - fine).ravel(), 0.5)
    strong = np.sqrt(np.maximum(_edges(fine) ** 2 - (6 * noise) ** 2, 1e-6))
    weak = _edges(cv2.GaussianBlur(grey, (0, 0), _COARSE))
    return float(np.clip((1 - weak / strong).min(), 0.01, 1))


def crop_sharpness(crop: Array) -> float:
    """The sharpness of an object itself, for its size. It is 1 where the object is plain.

    The rim of the crop is left out, since it may show a sharp background.
    """
    rows, columns = (int(_RIM * side) for side in crop.shape[:2])
    inner = crop[rows : crop.shape[0] - rows, columns : crop.shape[1] - columns]
    small = shrink(inner, *(min(side, _CROP_SIDE) for side in inner.shape[1::-1]))
    return (min(small.shape[:2]) >= _LEAST_SIDE and sharpness(small.astype(np.float32))) or 1.0


def _edges(grey: Array) -> Array:
    """The strength of the strongest edges in each direction."""
    slopes = np.stack([cv2.Sobel(grey, -1, 1, 0).ravel(), cv2.Sobel(grey, -1, 0, 1).ravel()])
    return _quantiles(np.abs(_DIRECTIONS @ slopes), 0.995)[:, 0]


def _quantiles(values: Array, *shares: float) -> Array:
    """Along the last axis, without `np.quantile`'s interpolation, which doubles the time."""
    ranks = np.round(np.multiply(shares, values.shape[-1] - 1)).astype(int)
    return np.stack([np.partition(values, rank)[..., rank] for rank in ranks], axis=-1)
