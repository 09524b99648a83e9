"""Pairs colour frames with aligned depth and a CameraInfo, and turns their pixels into 3D points.

Messages are duck-typed, so both rclpy's and rosbags' work.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import ImageError
from owl_ros.vision.image.decoding import decode_depth, stamp_of

# Depth images that are buffered. A frame may wait for one pass of a slow network, and then take
# another.
_BUFFER_LENGTH = 90
_ASPECT_TOLERANCE = 0.02  # Relative, between the aspect ratios of the depth and the colour image


@dataclass(frozen=True, eq=False)
class DepthImage:
    """The depth of a colour frame. Pixel coordinates are fractions of the frame's sides.

    Attributes:
        metres: (rows, columns) along the optical axis, at any resolution. NaN is no measurement.
        focal, principal: (2,) fx and fy, and cx and cy, in fractions of the frame's sides.
    """

    metres: Array
    focal: Array
    principal: Array

    def at(self, x: Array, y: Array) -> Array:
        """The depth at these coordinates, which broadcast. It is NaN outside the frame."""
        rows, columns = self.metres.shape
        row, column = np.clip(y * rows, 0, rows - 1), np.clip(x * columns, 0, columns - 1)
        is_inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        return np.where(is_inside, self.metres[row.astype(int), column.astype(int)], np.nan)

    def grid(self, box: Array, shape: tuple[int, ...]) -> Array:
        """The (rows, columns, 3) points in the optical frame at the cells of a grid over a box."""
        y, x = ((np.arange(count, dtype=np.float32) + 0.5) / count for count in shape)
        x, y = box[0] + box[2] * x, box[1] + box[3] * y[:, None]
        points = np.empty((*shape, 3), np.float32)
        points[..., 2] = z = self.at(x, y)
        points[..., 0] = z * ((x - self.principal[0]) / self.focal[0])
        points[..., 1] = z * ((y - self.principal[1]) / self.focal[1])
        return points

    def project(self, points: Array) -> Array:
        """The (..., 2) coordinates of (..., 3) points. Those behind the camera are out of frame."""
        z = points[..., 2:]
        return np.where(
            z > 0, points[..., :2] / np.maximum(z, 1e-6) * self.focal + self.principal, -1
        )


class MissingDepth(ImageError):
    """No depth image or calibration has arrived for a frame. It may only be late."""


class DepthProjector:
    """Finds the depth of one camera's frames, from its latest calibration and depth images.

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

    def depth_of(
        self, stamp: int, image_size: tuple[int, int], frame_id: str, tolerance: float
    ) -> DepthImage:
        """The depth of the colour image with this stamp and (width, height).

        Args:
            frame_id: The colour image's, which the depth image must share.
            tolerance: The seconds by which the two images' stamps may differ.

        Raises:
            MissingDepth: There is no calibration, or no depth image within the tolerance.
            ImageError: One of them is invalid, or the depth is not aligned to the colour image.
        """
        focal, principal = self._intrinsics(image_size)
        message = self._nearest(stamp, tolerance)
        try:
            metres = decode_depth(message)
        except ImageError as error:
            raise ImageError(f"the depth on {self.depth_topic} cannot be read: {error}") from None
        scale = np.divide(metres.shape[::-1], image_size)
        advice = "Use depth that is aligned to the colour image."
        if message.header.frame_id.lstrip("/") != frame_id.lstrip("/"):
            raise ImageError(
                f"{self.depth_topic} is in the frame {message.header.frame_id!r}, but the image is "
                f"in {frame_id!r}. {advice}"
            )
        if abs(scale[0] / scale[1] - 1) > _ASPECT_TOLERANCE:
            raise ImageError(f"{self.depth_topic} has another shape than the image. {advice}")
        return DepthImage(metres, focal / image_size, principal / image_size)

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
