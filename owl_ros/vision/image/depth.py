"""Finds the position and extent of boxes in metres, from aligned depth and a CameraInfo.

Messages are duck-typed, so both rclpy's and rosbags' work.
"""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import ImageError
from owl_ros.vision.image.boxes import around, centre, window
from owl_ros.vision.image.decoding import decode_depth, stamp_of
from owl_ros.vision.regions import Regions

# Depth images that are buffered. A frame may wait for one pass of a slow network, and then take
# another.
_BUFFER_LENGTH = 90
_ASPECT_TOLERANCE = 0.02  # Relative, between the aspect ratios of the depth and the colour image


@dataclass(frozen=True)
class Constants:
    """How an object's depth is taken from the pixels of its box. Set by hand.

    Attributes:
        min_valid: The fraction of the box's central pixels that must have a depth.
        rim: The width of the box's rim, as a fraction of its side. The rim gives the depth of an
            object with a hole.
        rim_quantile: The quantile of the rim's depths that counts. It is low, so that a thin frame
            is enough.
        extent_quantiles: The quantiles of the object's depths that are its front and its back.
    """

    min_valid: float = 0.05
    rim: float = 0.2
    rim_quantile: float = 0.2
    extent_quantiles: tuple[float, float] = (0.05, 0.95)


C = Constants()


class MissingDepth(ImageError):
    """No depth image or calibration has arrived for a frame. It may only be late."""


class DepthProjector:
    """Places one camera's regions in 3D, from its latest calibration and recent depth images.

    Another thread may add the messages.
    """

    def __init__(self, depth_topic: str, info_topic: str) -> None:
        self.topics = self.depth_topic, self.info_topic = depth_topic, info_topic
        self._depths: deque[Any] = deque(maxlen=_BUFFER_LENGTH)
        self._info: Any = None

    def add_message(self, message: Any) -> None:
        """Stores a depth Image or a CameraInfo."""
        if hasattr(message, "k"):
            self._info = message
        else:
            self._depths.append(message)

    def lag(self, stamp: int) -> float:
        """The seconds by which the newest depth image is older than `stamp`, or 0 without any."""
        return (stamp - stamp_of(self._depths[-1])) / 1e9 if self._depths else 0.0

    def add_positions(self, regions: Regions, frame_id: str, tolerance: float) -> Regions:
        """The regions with their `places` filled in.

        Args:
            frame_id: The colour image's, which the depth image must share.
            tolerance: The seconds by which the two images' stamps may differ.

        Raises:
            MissingDepth: There is no calibration, or no depth image within the tolerance.
            ImageError: One of them is invalid, or the depth is not aligned to the colour image.
        """
        focal, principal = self._intrinsics(regions.image_size)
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
        if abs(scale[0] / scale[1] - 1) > _ASPECT_TOLERANCE:
            raise ImageError(f"{self.depth_topic} has another shape than the image. {advice}")
        places = [_place(box, metres, np.tile(scale, 2), focal, principal) for box in regions.boxes]
        return replace(regions, positions=np.reshape(places, (-1, 6)))

    def _intrinsics(self, image_size: tuple[int, int]) -> tuple[Array, Array]:
        """The focal lengths (fx, fy) and the principal point (cx, cy), in the image's pixels.

        The image may have been resized since the calibration.
        """
        if (info := self._info) is None:
            raise MissingDepth(f"no calibration has come on {self.info_topic}")
        k = np.asarray(info.k, float)
        if not (np.isfinite(k).all() and k[0] > 0 and k[4] > 0):
            raise ImageError(f"K on {self.info_topic} is not valid. Calibrate the camera.")
        scale = np.divide(image_size, [info.width, info.height]) if info.width * info.height else 1
        return k[[0, 4]] * scale, k[[2, 5]] * scale

    def _nearest(self, stamp: int, tolerance: float) -> Any:
        """The depth message that is nearest to `stamp`, and within `tolerance` seconds of it."""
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
    """One box's x, y, z, width, height and thickness in metres, or six NaNs without enough depth.

    The position is the centre of the visible surface, in the camera's optical frame. The thickness
    covers the depths within half the object's size of that surface.

    Args:
        box: (4,) in the colour image's pixels.
        metres: The depth image.
        scale: (4,) converts the box to the depth image's pixels.
    """
    [middle] = centre(box[None])
    core = metres[window(around(middle[None], box[None, 2:] / 2)[0] * scale)]
    valid = core[np.isfinite(core)]
    if valid.size <= C.min_valid * core.size:
        return np.full(6, np.nan)
    z = float(np.quantile(valid, 0.5, method="lower"))  # Never between object and background
    depths = metres[window(box * scale)]
    rim = _enclosing_depth(depths)
    if z - rim > (box[2:] * rim / focal).max() / 2:  # The centre looks through a hole.
        z = rim
    size = box[2:] * z / focal
    near, far = np.quantile(depths[np.abs(depths - z) <= size.max() / 2], C.extent_quantiles)
    return np.array([*((middle - principal) * z / focal), z, *size, far - near])


def _enclosing_depth(metres: Array) -> float:
    """The nearest depth that a box's rim has on two opposite sides, or infinity.

    `metres` is the depth inside the box. An occluder, or the table under the object, is near on one
    side only.
    """

    def near(rim: Array) -> float:
        measured = np.where(np.isfinite(rim), rim, np.inf)
        return float(np.quantile(measured, C.rim_quantile, method="lower"))

    def both_sides(rows: Array) -> float:
        rim, quarter = max(1, round(C.rim * len(rows))), rows.shape[1] // 4
        middle = rows[:, quarter : rows.shape[1] - quarter]
        return max(near(middle[:rim]), near(middle[-rim:]))

    return min(both_sides(metres), both_sides(metres.T))
