"""Moves boxes from a key frame to a later frame, along the optical flow between them."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import around, centre, far_corner

SIZE = (320, 240)  # Width and height of the grey pictures that are compared, for any camera
_GRID = (64, 48)  # Columns and rows of the points that follow the flow
_SCENE = np.array([[0, 0, 1, 1]], np.float32)  # The box of the whole scene, for its zoom
# The 7 × 7 points that stand for a box, in fractions of its core's sides from its centre
_SAMPLES = np.dstack(np.meshgrid(*[np.linspace(-0.5, 0.5, 7, dtype=np.float32)] * 2)).reshape(-1, 2)
_START = ((np.dstack(np.meshgrid(*map(np.arange, _GRID))) + 0.5) / _GRID).astype(np.float32)


@dataclass(frozen=True)
class Constants:
    """How a box's motion is estimated from the grid points in it. Set by hand.

    Attributes:
        core: The central fraction of a box's sides whose points are used. The rest is often
            background, which moves differently.
        max_zoom: The largest factor by which a box grows or shrinks.
        inlier_distance: How near to its predicted position an inlier is, as a fraction of the
            points' root mean square radius.
        min_inliers: The fraction of inliers that a box's own zoom needs. With fewer, the box has no
            texture or is occluded, and takes the whole scene's zoom.
        edge: The distance within which a box touches the frame's edge, as a fraction of the frame's
            side.
        max_hidden: How much of an object at the edge may lie beyond it, as a fraction of its box's
            side.
    """

    core: float = 0.7
    max_zoom: float = 2.0
    inlier_distance: float = 0.15
    min_inliers: float = 0.75
    edge: float = 0.02
    max_hidden: float = 0.3


C = Constants()


@dataclass(frozen=True, eq=False)
class Warp:
    """The motion from a key frame to a later frame. The default is no motion.

    Attributes:
        points: (48, 64, 2) the x and y to which a regular grid of the key frame's points has moved,
            in fractions of the frame's sides.
    """

    points: Array = field(default_factory=lambda: _START)

    @property
    def distance(self) -> float:
        """The median distance that the points have moved, in fractions of the frame's sides."""
        return float(np.median(np.linalg.norm(self.points - _START, axis=2)))

    def advance(self, flow: Array) -> "Warp":
        """The warp one frame later. `flow` is that step's (240, 320, 2) flow, in pixels."""
        size = np.array(SIZE, np.float32)
        return Warp(self.points + _sample(flow, self.points * size - 0.5) / size)

    def move(self, boxes: Array) -> Array:
        """Shifts and zooms the key frame's (n, 4) boxes, in fractions of the frame's sides.

        The results may extend beyond the frame.
        """
        if self.points is _START or not len(boxes):
            return boxes
        shift, zoom = self._fit(np.vstack([boxes, _SCENE]))
        zoom = np.where(np.isnan(zoom[:-1]), np.nan_to_num(zoom[-1], nan=1), zoom[:-1])
        zoom = np.clip(zoom, 1 / C.max_zoom, C.max_zoom)
        moved = around(centre(boxes) + shift[:-1], boxes[:, 2:] * zoom[:, None])
        # An object that the frame's edge cut off continues beyond it, so that side of its box
        # stays at the edge for a while.
        first, last, hidden = moved[:, :2], far_corner(moved), C.max_hidden * moved[:, 2:]
        first = first - (boxes[:, :2] < C.edge) * np.clip(first, 0, hidden)
        last = last + (far_corner(boxes) > 1 - C.edge) * np.clip(1 - last, 0, hidden)
        return np.hstack([first, last - first]).astype(np.float32)

    def _fit(self, boxes: Array) -> tuple[Array, Array]:
        """The (n, 2) shifts and (n,) zooms of n boxes. A zoom is NaN if it fits badly.

        They are medians, since some points are outliers.
        """
        old = _SAMPLES * np.maximum(C.core * boxes[:, None, 2:], np.divide(1, _GRID))
        positions = ((centre(boxes)[:, None] + old) * _GRID - 0.5).astype(np.float32)
        steps = _sample(self.points - _START, positions)
        shift = _median(steps)
        new, squares = old + steps - shift[:, None], np.square(old).sum(axis=2)
        zoom = 1 + _median(((new - old) * old).sum(axis=2) / np.maximum(squares, 1e-9))
        misfits = np.square(new - zoom[:, None, None] * old).sum(axis=2)
        is_inlier = misfits < C.inlier_distance**2 * squares.mean(axis=1, keepdims=True)
        return shift, np.where(is_inlier.mean(axis=1) > C.min_inliers, zoom, np.nan)


def _sample(field: Array, positions: Array) -> Array:
    """A field of vectors at (rows, columns, 2) positions. Its edge continues outwards."""
    return cv2.remap(field, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _median(values: Array) -> Array:
    """The median along the second axis, which is odd. It is much quicker than NumPy's."""
    return np.sort(values, axis=1)[:, values.shape[1] // 2]
