"""Measures whether a picture is sharp and well exposed enough to learn from."""

from dataclasses import dataclass

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.pictures import shrink

_DIRECTIONS = np.array([[1, 0], [0, 1], [0.707, 0.707], [0.707, -0.707]], np.float32)


@dataclass(frozen=True)
class Constants:
    """The sizes and thresholds of the measure. Set by hand.

    Sizes:
        frame_side: The side, in pixels, at which a frame is measured. Blur that is invisible at
            about the network's input size does no harm.
        crop_side: The same for an object's crop.
        min_crop_side: The side, in pixels, below which a crop is too small to measure.
        crop_rim: The fraction of a crop's side that is left out at each edge, since it may show a
            sharp background.
    Exposure, in grey levels from 0 to 255:
        min_contrast: The difference that the brightest and the darkest pixels need.
        clip_level: A pixel with a channel above this is clipped.
        max_clipped: The fraction of clipped pixels above which a picture is overexposed. It is
            high, since an object on white paper is mostly clipped too.
        max_clipped_if_pale, pale_level: The same limit for a picture without dark parts, in which
            the 5% quantile is above this level.
    Blur:
        fine_sigma, coarse_sigma: The two Gaussian blurs, in pixels, whose edges are compared.
        edge_quantile: The quantile of the gradients that stands for the strongest edges.
        noise_gain: The edge strength that noise alone gives, over the median noise.
    """

    frame_side: int = 96
    crop_side: int = 32
    min_crop_side: int = 12
    crop_rim: float = 0.08

    min_contrast: int = 16
    clip_level: float = 244.5
    max_clipped: float = 0.88
    max_clipped_if_pale: float = 0.25
    pale_level: int = 130

    fine_sigma: float = 0.8
    coarse_sigma: float = 3.0
    edge_quantile: float = 0.995
    noise_gain: int = 6


C = Constants()


def miniature(pixels: Array) -> Array:
    """The RGB frame as float32, small enough for sensor noise to average out."""
    height, width = pixels.shape[:2]
    return shrink(pixels, min(width, C.frame_side), min(height, C.frame_side)).astype(np.float32)


def sharpness(small: Array) -> float:
    """The fraction by which blurring weakens the edges of a `miniature`, from 0.01 to 1.

    It is 0 for a black, flat or overexposed picture. An edge that is already blurred loses little.
    Motion blurs in one direction only, so the worst direction counts. Only the strongest edges are
    measured, less what noise alone would give.
    """
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    fine = cv2.GaussianBlur(grey, (0, 0), C.fine_sigma)
    darkest, dark, brightest = _quantiles(fine.ravel(), 0.002, 0.05, 0.998)
    clipped = 1 - cv2.inRange(small, np.zeros(3), np.full(3, C.clip_level)).mean() / 255
    max_clipped = C.max_clipped_if_pale if dark > C.pale_level else C.max_clipped
    if brightest - darkest < C.min_contrast or clipped > max_clipped:
        return 0.0
    noise = _quantiles(np.abs(grey - fine).ravel(), 0.5)
    fine_edges = np.sqrt(np.maximum(_edges(fine) ** 2 - (C.noise_gain * noise) ** 2, 1e-6))
    coarse_edges = _edges(cv2.GaussianBlur(grey, (0, 0), C.coarse_sigma))
    return float(np.clip((1 - coarse_edges / fine_edges).min(), 0.01, 1))


def crop_sharpness(crop: Array) -> float:
    """The `sharpness` of an object's RGB crop, relative to the object's size.

    It is 1 if the crop is too small, flat or overexposed to be measured, as a plain object is.
    """
    rows, columns = (int(C.crop_rim * side) for side in crop.shape[:2])
    inner = crop[rows : crop.shape[0] - rows, columns : crop.shape[1] - columns]
    small = shrink(inner, *(min(side, C.crop_side) for side in inner.shape[1::-1]))
    return (min(small.shape[:2]) >= C.min_crop_side and sharpness(small.astype(np.float32))) or 1.0


def _edges(grey: Array) -> Array:
    """The strength of the strongest edges in each of the four `_DIRECTIONS`."""
    gradients = np.stack([cv2.Sobel(grey, -1, 1, 0).ravel(), cv2.Sobel(grey, -1, 0, 1).ravel()])
    return _quantiles(np.abs(_DIRECTIONS @ gradients), C.edge_quantile)[:, 0]


def _quantiles(values: Array, *quantiles: float) -> Array:
    """Quantiles along the last axis, without NumPy's interpolation, which doubles the time."""
    ranks = np.round(np.multiply(quantiles, values.shape[-1] - 1)).astype(int)
    return np.stack([np.partition(values, rank)[..., rank] for rank in ranks], axis=-1)
