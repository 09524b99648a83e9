"""How the whole picture moved between two frames."""

import cv2
import numpy as np

from owl_ros.arrays import Array, unit


def align(before: Array, after: Array) -> tuple[Array, float]:
    """The shift of two small squares, as a share of their side, and how well they then agree."""
    side = len(before)
    window = cv2.createHanningWindow((side, side), cv2.CV_32F)
    shift = np.array(cv2.phaseCorrelate(before.mean(axis=2), after.mean(axis=2), window)[0])
    still = float(pattern(before) @ pattern(after))
    if not abs(shift).max() < side / 4:
        return np.zeros(2), still
    x, y = shift.round().astype(int)
    moved = float(pattern(_without(before, -x, -y)) @ pattern(_without(after, x, y)))
    return (shift / side, moved) if moved >= still else (np.zeros(2), still)


def pattern(picture: Array) -> Array:
    """The product of two is the pictures' correlation."""
    return unit((picture - picture.mean()).ravel())


def _without(picture: Array, x: int, y: int) -> Array:
    """Less the margins that a shift by x and y brought into view."""
    side = len(picture)
    return picture[max(y, 0) : side + min(y, 0), max(x, 0) : side + min(x, 0)]
