"""Where boxes are in metres, from aligned depth and a calibration. Messages are duck-typed."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import ImageError
from owl_ros.vision.image.boxes import around, centre, window
from owl_ros.vision.image.decoding import decode_depth, stamp_of
from owl_ros.vision.regions import Regions

_KEPT = 90  # Depth images. A frame may wait for one pass of a slow network, and then take another.
_LEAST_VALID = 0.05  # Of the middle of a box
_RIM = 0.2  # The width of a box's rim, as a share of its side
_NEAR = 0.2  # The quantile of a rim's depths that counts, so that a thin frame is enough


class MissingDepth(ImageError):
    """The depth or the calibration has not come. It may only be late."""


class DepthProjector:
    """One camera's latest calibration and recent depth. Another thread may feed it."""

    def __init__(self, depth_topic: str, info_topic: str) -> None:
        self.topics = self.depth_topic, self.info_topic = depth_topic, info_topic
        self._depths: deque[Any] = deque(maxlen=_KEPT)
        self._info: Any = None

    def hear(self, message: Any) -> None:
        """A depth image or a CameraInfo."""
        if hasattr(message, "k"):
            self._info = message
        else:
            self._depths.append(message)

    def lag(self, stamp: int) -> float:
        """Seconds by which the newest depth is older than the stamp."""
        return (stamp - stamp_of(self._depths[-1])) / 1e9 if self._depths else 0.0

    def place(self, regions: Regions, frame_id: str, tolerance: float) -> Regions:
        focal, principal = self._lens(regions.image_size)
        message = self._nearest(regions.stamp, tolerance)
        try:
            metres = decode_depth(message)
        except ImageError as error:
            raise ImageError(f"the depth on {self.depth_topic} cannot be read: {error}") from None
        scale = np.divide(metres.shape[::-1], regions.image_size)
        advice = "Use depth that is aligned to the colour image."
        if message.header.frame_id.lstrip("/") != frame_id.lstrip("/"):
            raise ImageError(
                f"{self.depth_topic} is in the frame {message.header.frame_id!r}, but the image is "
                f"in {frame_id!r}. {advice}"
            )
        if abs(scale[0] / scale[1] - 1) > 0.02:
            raise ImageError(f"{self.depth_topic} has another shape than the image. {advice}")
        places = [_place(box, metres, np.tile(scale, 2), focal, principal) for box in regions.boxes]
        return replace(regions, places=np.reshape(places, (-1, 6)))

    def _lens(self, image_size: tuple[int, int]) -> tuple[Array, Array]:
        """In the image's pixels, which may have been resized since the calibration."""
        if (info := self._info) is None:
            raise MissingDepth(f"no calibration has come on {self.info_topic}")
        k = np.asarray(info.k, float)
        if not (np.isfinite(k).all() and k[0] > 0 and k[4] > 0):
            raise ImageError(f"K on {self.info_topic} is not valid. Calibrate the camera.")
        scale = np.divide(image_size, [info.width, info.height]) if info.width * info.height else 1
        return k[[0, 4]] * scale, k[[2, 5]] * scale

    def _nearest(self, stamp: int, tolerance: float) -> Any:
        if not self._depths:
            raise MissingDepth(f"no raw depth image has come on {self.depth_topic}")
        message = min(self._depths.copy(), key=lambda m: abs(stamp_of(m) - stamp))
        if abs(stamp_of(message) - stamp) > tolerance * 1e9:
            raise MissingDepth(
                f"no depth on {self.depth_topic} is within depth_tolerance "
                f"({tolerance:g} s) of the image"
            )
        return message


def _place(box: Array, metres: Array, scale: Array, focal: Array, principal: Array) -> Array:
    """The middle of the surface that is seen, and the extent of what belongs to that."""
    [middle] = centre(box[None])
    core = metres[window(around(middle[None], box[None, 2:] / 2)[0] * scale)]
    valid = core[np.isfinite(core)]
    if valid.size <= _LEAST_VALID * core.size:
        return np.full(6, np.nan)
    z = float(np.quantile(valid, 0.5, method="lower"))  # Never half way to the wall behind
    every = metres[window(box * scale)]
    rim = _enclosing_depth(every)
    if z - rim > (box[2:] * rim / focal).max() / 2:  # The middle shows what is behind a hole.
        z = rim
    size = box[2:] * z / focal
    near, far = np.quantile(every[np.abs(every - z) <= size.max() / 2], [0.05, 0.95])
    return np.array([*((middle - principal) * z / focal), z, *size, far - near])


def _enclosing_depth(metres: Array) -> float:
    """The nearest depth that a box has on two opposite sides, or infinity.

    What stands in front of an object, and the table under it, are near on one side only.
    """

    def near(rim: Array) -> float:
        known = np.where(np.isfinite(rim), rim, np.inf)
        return float(np.quantile(known, _NEAR, method="lower"))

    def both_sides(rows: Array) -> float:
        rim, quarter = max(1, round(_RIM * len(rows))), rows.shape[1] // 4
        middle = rows[:, quarter : rows.shape[1] - quarter]
        return max(near(middle[:rim]), near(middle[-rim:]))

    return min(both_sides(metres), both_sides(metres.T))
