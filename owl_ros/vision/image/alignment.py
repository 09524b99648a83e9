"""Estimates the shift of the whole picture between two frames, by phase correlation."""

import cv2
import numpy as np

from owl_ros.arrays import Array, unit


def align(before: Array, after: Array) -> tuple[Array, float]:
    """The shift between two small float32 pictures, (side, side, 3), and their correlation.

    The shift is x and y in fractions of the side, and the correlation is measured after undoing it.
    The shift is zero if it would reach a quarter of the side, or lower the correlation.
    """
    side = len(before)
    window = cv2.createHanningWindow((side, side), cv2.CV_32F)
    shift = np.array(cv2.phaseCorrelate(before.mean(axis=2), after.mean(axis=2), window)[0])
    still = float(standardize(before) @ standardize(after))
    if not abs(shift).max() < side / 4:
        return np.zeros(2), still
    x, y = shift.round().astype(int)
    moved = float(
        standardize(_crop_margins(before, -x, -y)) @ standardize(_crop_margins(after, x, y))
    )
    return (shift / side, moved) if moved >= still else (np.zeros(2), still)


def standardize(picture: Array) -> Array:
    """The picture as a unit vector of mean zero. The dot product of two is their correlation."""
    return unit((picture - picture.mean()).ravel())


def _crop_margins(picture: Array, x: int, y: int) -> Array:
    """The picture without the margins that a shift by x and y pixels brought into view."""
    side = len(picture)
    return picture[max(y, 0) : side + min(y, 0), max(x, 0) : side + min(x, 0)]
