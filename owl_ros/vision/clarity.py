"""Whether a picture shows enough to learn from."""

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.pictures import resize

_SIDE = 96  # Blur that is invisible at about the network's size does it no harm.
_LEAST_CONTRAST = 16  # Grey levels
_FINE, _COARSE = 0.8, 3.0  # Smoothing, in pixels
_DIRECTIONS = np.array([[1, 0], [0, 1], [0.707, 0.707], [0.707, -0.707]], np.float32)


def miniature(pixels: Array) -> Array:
    """Small enough for sensor noise to average out."""
    height, width = pixels.shape[:2]
    return resize(pixels, min(width, _SIDE), min(height, _SIDE)).astype(np.float32)


def sharpness(small: Array) -> float:
    """0 for a black, flat or blown-out miniature. Else how much smoothing weakens its edges.

    An edge that is already blurred loses little. Motion blurs one way only, so the worst direction
    counts. Only the strongest edges are measured, less what noise alone would give.
    """
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    fine = cv2.GaussianBlur(grey, (0, 0), _FINE)
    darkest, dark, brightest = np.quantile(fine, [0.002, 0.05, 0.998])
    clipped = (small.max(axis=2) >= 245).mean()  # A thing on white paper is clipped, but has darks.
    if brightest - darkest < _LEAST_CONTRAST or clipped > 0.88 or (clipped > 0.25 and dark > 130):
        return 0.0
    noise = np.median(np.abs(grey - fine))
    strong = np.sqrt(np.maximum(_edges(fine) ** 2 - (6 * noise) ** 2, 1e-6))
    weak = _edges(cv2.GaussianBlur(grey, (0, 0), _COARSE))
    return float(np.clip((1 - weak / strong).min(), 0.01, 1))


def _edges(grey: Array) -> Array:
    """The strength of the strongest edges in each direction."""
    slopes = np.stack([cv2.Sobel(grey, -1, 1, 0).ravel(), cv2.Sobel(grey, -1, 0, 1).ravel()])
    return np.quantile(np.abs(_DIRECTIONS @ slopes), 0.995, axis=1)
