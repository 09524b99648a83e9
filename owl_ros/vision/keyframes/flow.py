"""Optical flow, and boxes that follow it."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import around, centre, window

SIZE = (320, 240)  # Of the grey pictures that are compared, whatever the camera's shape
_GRID = (64, 48)
_SCENE = (slice(4, 44, 4), slice(4, 60, 4))  # A sample of the grid
_CORE = 0.7  # Of a box's sides. The rest is often background, which moves in its own way.
_MOST_ZOOM = 2.0
# A box's own zoom must explain most of its points, to within this share of its radius. Otherwise
# it is plain, or something has passed in front of it, and it takes the whole scene's.
_MOSTLY, _RIGID = 0.75, 0.15
_EDGE = 0.02
_HIDDEN = 0.3  # Of a box at the edge: how much more of it there may be
_POINTS = ((np.dstack(np.meshgrid(*map(np.arange, _GRID))) + 0.5) / _GRID).astype(np.float32)


class Flow:
    """Dense inverse search (Kroeger et al., 2016), at its cheapest setting."""

    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)

    def between(self, before: Array, after: Array) -> Array:
        return self._search.calc(before, after, None)  # type: ignore[call-overload]


@dataclass(frozen=True, eq=False)
class Warp:
    """Where a grid of one frame's points is in a later frame. All is in shares of the sides."""

    points: Array = field(default_factory=lambda: _POINTS)

    def then(self, flow: Array) -> "Warp":
        size = np.array(SIZE, np.float32)
        places = self.points * size - 0.5
        steps = cv2.remap(flow, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return Warp(self.points + steps / size)

    def move(self, boxes: Array) -> Array:
        """They may now reach beyond the frame."""
        if self.points is _POINTS or not len(boxes):
            return boxes
        sizes = np.maximum(_CORE * boxes[:, 2:] * _GRID, 2)
        middles = np.clip(centre(boxes), 0, 1) * _GRID
        fits = np.array([self._fit(window(core)) for core in around(middles, sizes)])
        zoom = fits[:, 2:]
        if np.isnan(zoom).any():
            zoom[np.isnan(zoom)] = np.nan_to_num(self._fit(_SCENE)[2], nan=1)
        zoom = np.clip(zoom, 1 / _MOST_ZOOM, _MOST_ZOOM)
        moved = around(centre(boxes) + fits[:, :2], boxes[:, 2:] * zoom)
        # What the frame's edge cut off goes on beyond it, so that side lags for a while.
        first, last, hidden = moved[:, :2], moved[:, :2] + moved[:, 2:], _HIDDEN * moved[:, 2:]
        first = first - (boxes[:, :2] < _EDGE) * np.clip(first, 0, hidden)
        last = last + (boxes[:, :2] + boxes[:, 2:] > 1 - _EDGE) * np.clip(1 - last, 0, hidden)
        return np.hstack([first, last - first]).astype(np.float32)

    def _fit(self, cells: tuple[slice, slice]) -> list[float]:
        """The shift and the zoom of these points, by medians, since some of them have strayed."""
        before, after = _POINTS[cells].reshape(-1, 2), self.points[cells].reshape(-1, 2)
        shift, middle = np.median(after - before, axis=0), before.mean(axis=0)
        was, now = before - middle, after - middle - shift
        squares = np.square(was).sum(axis=1)
        zoom = np.median((now * was).sum(axis=1) / np.maximum(squares, 1e-9))
        agree = np.square(now - zoom * was).sum(axis=1) < _RIGID**2 * squares.mean()
        return [*shift, zoom if agree.mean() > _MOSTLY else np.nan]
