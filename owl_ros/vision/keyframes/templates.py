"""Compares a propagated box with its template: the pixels that it had in its key frame.

Pictures are RGB, and boxes are (n, 4) in fractions of the frame's sides.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from owl_ros.arrays import Array, softmax
from owl_ros.vision.image.boxes import centre, clip, margin


@dataclass(frozen=True)
class Constants:
    """Chosen on a tuning patrol, and on other clips than the one in docs/benchmarks/speed.md.

    Attributes:
        side: The samples along a side of a template. So few that a limb may move.
        noise: The grey levels below which a change may be the camera's exposure.
        core: The central fraction of a box's sides that `likeness` compares.
        context: The multiple of a box's sides that `align_boxes` compares. It has the outline.
        max_shift: How far a box is shifted, in samples.
        stiffness: What a shift adds to the mismatch, for each squared sample.
        temperature: Shifts whose mismatches differ by less than this are averaged.
    """

    side: int = 8
    noise: float = 20.0
    core: float = 0.75
    context: float = 1.2
    max_shift: int = 4
    stiffness: float = 0.003
    temperature: float = 0.03


C = Constants()
_SHIFTS = np.dstack(np.meshgrid(*[np.arange(-C.max_shift, C.max_shift + 1)] * 2)).reshape(-1, 2)


def align_boxes(before: Array, boxes: Array, after: Array, moved: Array) -> Array:
    """Shifts the `moved` boxes to where `after` best matches the `boxes` of `before`.

    That undoes the drift of optical flow, in which a small object moves with its background. A box
    that is not wholly in both frames stays as it is.
    """
    if not len(rows := np.flatnonzero((margin(boxes) > 0) & (margin(moved) > 0))):
        return moved
    step, wide = C.context / C.side, C.side + 2 * C.max_shift
    templates = _patches(before, boxes[rows], C.context, C.side)
    searched = _patches(after, moved[rows], step * wide, wide)
    windows = sliding_window_view(searched, (C.side, C.side), axis=(1, 2))
    errors = windows - templates.transpose(0, 3, 1, 2)[:, None, None]
    errors = np.square(errors).reshape(len(rows), len(_SHIFTS), -1).mean(axis=2)
    mismatch = errors / (2 * _variance(templates))[:, None]
    costs = mismatch + C.stiffness * np.square(_SHIFTS).sum(axis=1)
    aligned = moved.copy()
    aligned[rows, :2] += softmax(-costs / C.temperature, axis=1) @ _SHIFTS * step * moved[rows, 2:]
    return aligned


def likeness(before: Array, boxes: Array, after: Array, moved: Array) -> Array:
    """How alike n `boxes` in one picture are to the `moved` boxes in another, as (n,).

    It is 1 − their squared difference over their summed variance. So it is 1 for equal pixels, 0
    for unrelated ones of the same mean colour, and negative if that differs too. Only the part of a
    box that is in both frames counts.
    """
    now = clip(moved, 1, 1)
    scale = np.tile(boxes[:, 2:] / np.maximum(moved[:, 2:], 1e-6), 2)
    then = np.hstack([now[:, :2] - moved[:, :2], now[:, 2:]]) * scale
    then[:, :2] += boxes[:, :2]
    old, new = _patches(before, then, C.core, C.side), _patches(after, now, C.core, C.side)
    return 1 - np.square(old - new).mean(axis=(1, 2, 3)) / (_variance(old) + _variance(new))


def _variance(patches: Array) -> Array:
    """Each patch's variance, as the mean of its channels', plus that of the noise."""
    return patches.var(axis=(1, 2)).mean(axis=1) + C.noise**2


def _patches(picture: Array, boxes: Array, fraction: float, side: int) -> Array:
    """The (n, side, side, 3) float colours of this central fraction of one or more boxes' sides."""
    steps = fraction * ((np.arange(2 * side) + 0.5) / (2 * side) - 0.5)  # Averaged in fours
    lattice = np.dstack(np.meshgrid(steps, steps))
    places = centre(boxes)[:, None, None] + lattice * boxes[:, None, None, 2:]
    positions = (places * picture.shape[1::-1] - 0.5).astype(np.float32).reshape(-1, 2 * side, 2)
    fine = cv2.remap(picture, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    coarse = cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return coarse.reshape(len(boxes), side, side, 3).astype(np.float32)
