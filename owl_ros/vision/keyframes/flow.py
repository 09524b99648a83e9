"""Moves boxes from a key frame to a later frame, along the optical flow between them."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import around, centre, far_corner, window

SIZE = (320, 240)  # Width and height of the grey pictures that are compared, for any camera
_GRID = (64, 48)  # Columns and rows of the points that follow the flow
_SCENE = (slice(4, 44, 4), slice(4, 60, 4))  # A sample of the grid, for the whole scene's zoom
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

    def advance(self, flow: Array) -> "Warp":
        """The warp one frame later. `flow` is that step's (240, 320, 2) flow, in pixels."""
        size = np.array(SIZE, np.float32)
        positions = self.points * size - 0.5
        steps = cv2.remap(flow, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return Warp(self.points + steps / size)

    def move(self, boxes: Array) -> Array:
        """Shifts and zooms the key frame's (n, 4) boxes, in fractions of the frame's sides.

        The results may extend beyond the frame.
        """
        if self.points is _START or not len(boxes):
            return boxes
        sizes = np.maximum(C.core * boxes[:, 2:] * _GRID, 2)
        centres = np.clip(centre(boxes), 0, 1) * _GRID
        fits = np.array([self._fit(window(core)) for core in around(centres, sizes)])
        zoom = fits[:, 2:]
        if np.isnan(zoom).any():
            zoom[np.isnan(zoom)] = np.nan_to_num(self._fit(_SCENE)[2], nan=1)
        zoom = np.clip(zoom, 1 / C.max_zoom, C.max_zoom)
        moved = around(centre(boxes) + fits[:, :2], boxes[:, 2:] * zoom)
        # An object that the frame's edge cut off continues beyond it, so that side of its box
        # stays at the edge for a while.
        first, last, hidden = moved[:, :2], far_corner(moved), C.max_hidden * moved[:, 2:]
        first = first - (boxes[:, :2] < C.edge) * np.clip(first, 0, hidden)
        last = last + (far_corner(boxes) > 1 - C.edge) * np.clip(1 - last, 0, hidden)
        return np.hstack([first, last - first]).astype(np.float32)

    def _fit(self, cells: tuple[slice, slice]) -> list[float]:
        """The x shift, y shift and zoom of part of the grid. The zoom is NaN if it fits badly.

        They are medians, since some points are outliers.
        """
        before, after = _START[cells].reshape(-1, 2), self.points[cells].reshape(-1, 2)
        shift, middle = np.median(after - before, axis=0), before.mean(axis=0)
        old, new = before - middle, after - middle - shift
        squares = np.square(old).sum(axis=1)
        zoom = np.median((new * old).sum(axis=1) / np.maximum(squares, 1e-9))
        is_inlier = np.square(new - zoom * old).sum(axis=1) < C.inlier_distance**2 * squares.mean()
        return [*shift, zoom if is_inlier.mean() > C.min_inliers else np.nan]
