"""Measures whether a propagated box still shows what it showed in its key frame."""

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import clip

_SIDE = 8  # The samples along a side of a box. So few that a limb may move, or the box slip.
_STEPS = np.linspace(0.15, 0.85, 2 * _SIDE, dtype=np.float32)  # Its core, averaged in fours
_LATTICE = np.dstack(np.meshgrid(_STEPS, _STEPS))
_NOISE = 20.0  # Grey levels. A change below this may be the camera's exposure.


def likeness(before: Array, boxes: Array, after: Array, moved: Array) -> Array:
    """How alike n boxes in one RGB picture are to the `moved` boxes in another, as (n,).

    It is 1 − their squared difference over their summed variance. So it is 1 for equal pixels, 0
    for unrelated ones of the same mean colour, and negative if that differs too. Only the part of a
    box that is in both frames counts. Boxes are in fractions of the frame's sides.
    """
    if not len(boxes):
        return np.zeros(0)
    now = clip(moved, 1, 1)
    scale = np.tile(boxes[:, 2:] / np.maximum(moved[:, 2:], 1e-6), 2)
    then = np.hstack([now[:, :2] - moved[:, :2], now[:, 2:]]) * scale
    then[:, :2] += boxes[:, :2]
    old, new = _patches(before, then), _patches(after, now)
    variance = (old.var(axis=1) + new.var(axis=1)).mean(axis=1)
    return 1 - np.square(old - new).mean(axis=(1, 2)) / (variance + 2 * _NOISE**2)


def _patches(picture: Array, boxes: Array) -> Array:
    """The (n, side², 3) float colours in n boxes."""
    places = boxes[:, None, None, :2] + _LATTICE * boxes[:, None, None, 2:]
    positions = (places * picture.shape[1::-1] - 0.5).astype(np.float32).reshape(-1, 2 * _SIDE, 2)
    fine = cv2.remap(picture, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    coarse = cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return coarse.reshape(len(boxes), -1, 3).astype(np.float32)
