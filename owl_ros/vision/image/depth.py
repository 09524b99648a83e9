"""Pairs colour frames with aligned depth and a CameraInfo, and turns their pixels into 3D points.

Messages are duck-typed, so both rclpy's and rosbags' work.
"""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import ImageError
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.image.decoding import decode_depth, stamp_of
from owl_ros.vision.image.lens import ASPECT_TOLERANCE, Lens, camera_model, is_rectified

# Depth images that are buffered. A frame may wait for one pass of a slow network, and then take
# another.
_BUFFER_LENGTH = 90
# Metres. A depth image that lies almost wholly on one side of this range has another unit.
_PLAUSIBLE = (0.03, 100.0)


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
    lens: Lens = Lens()  # noqa: RUF009 (it is immutable)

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
        ray_x, ray_y = self.lens.undistort(
            (x - self.principal[0]) / self.focal[0], (y - self.principal[1]) / self.focal[1]
        )
        z = self.at(x, y)
        points[..., 2] = np.where(np.isnan(ray_x), np.nan, z) if self.lens.coefficients else z
        points[..., 0] = z * ray_x + self.lens.origin[0]
        points[..., 1] = z * ray_y + self.lens.origin[1]
        return points

    def project(self, points: Array) -> Array:
        """The (..., 2) coordinates of (..., 3) points. Those that have none are out of frame."""
        z = points[..., 2:]
        rays = (points[..., :2] - self.lens.origin) / np.maximum(z, 1e-6)
        images = np.stack(self.lens.distort(rays[..., 0], rays[..., 1]), axis=-1)
        return np.where((z > 0) & np.isfinite(images), images * self.focal + self.principal, -1)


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

    def is_due(self, stamp: int, tolerance: float) -> bool:
        """Whether the frame lacks a depth image, although by their rate it should have one."""
        if self._info is None or not (stamps := [*map(stamp_of, self._depths.copy())][-2:]):
            return True
        return self.lag(stamp) > max(tolerance, (stamps[-1] - stamps[0]) / 1e9 - tolerance)

    def depth_of(
        self,
        image_topic: str,
        stamp: int,
        image_size: tuple[int, int],
        frame_id: str,
        settings: ExtractorSettings,
    ) -> DepthImage:
        """The depth of the colour image with this topic, stamp, (width, height) and frame.

        Raises:
            MissingDepth: There is no calibration, or no depth image within `depth_tolerance`.
            ImageError: One of them is invalid, or the depth is not aligned to the colour image.
        """
        if (info := self._info) is None:
            raise MissingDepth(f"no calibration has come on {self.info_topic}")
        rectified = is_rectified(image_topic, settings.image_rectified)
        focal, principal, lens = camera_model(info, self.info_topic, image_size, rectified)
        if info.header.frame_id.lstrip("/") not in ("", frame_id.lstrip("/")):
            lens = replace(lens, origin=(0.0, 0.0))  # The image has its own camera's frame.

        message = self._nearest(stamp, settings.depth_tolerance)
        try:
            metres = decode_depth(message, settings.depth_scale)
        except ImageError as error:
            raise ImageError(f"the depth on {self.depth_topic} cannot be read: {error}") from None
        advice = "Use depth that is aligned to the colour image."
        is_same_frame = message.header.frame_id.lstrip("/") == frame_id.lstrip("/")
        if not (is_same_frame or settings.depth_aligned):
            raise ImageError(
                f"{self.depth_topic} is in the frame {message.header.frame_id!r}, but the image is "
                f"in {frame_id!r}. {advice} If it is, set depth_aligned:=true."
            )
        scale = np.divide(metres.shape[::-1], image_size)
        if abs(scale[0] / scale[1] - 1) > ASPECT_TOLERANCE:
            raise ImageError(f"{self.depth_topic} has another shape than the image. {advice}")
        if not settings.depth_scale:
            self._check_unit(metres)
        return DepthImage(metres, focal, principal, lens)

    def _check_unit(self, metres: Array) -> None:
        some, (near, far) = metres[::8, ::8], _PLAUSIBLE
        most = 0.99 * np.isfinite(some).sum()
        if (some > far).sum() > most:
            raise ImageError(
                f"the depths on {self.depth_topic} are over {far:g} m. If they are millimetres, "
                "set depth_scale:=0.001, and if they are metres, as floats should be, 1."
            )
        if (some < near).sum() > most:
            raise ImageError(
                f"the depths on {self.depth_topic} are under {near:g} m. If they are in another "
                "unit than REP 118's, set depth_scale to its length in metres."
            )

    def _nearest(self, stamp: int, tolerance: float) -> Any:
        """The depth message that is nearest to `stamp`, and within `tolerance` seconds of it."""
        if not self._depths:
            raise MissingDepth(f"no depth image has come on {self.depth_topic}")
        message = min(self._depths.copy(), key=lambda m: abs(stamp_of(m) - stamp))
        if abs(stamp_of(message) - stamp) > tolerance * 1e9:
            raise MissingDepth(
                f"no depth on {self.depth_topic} is within depth_tolerance "
                f"({tolerance:g} s) of the image"
            )
        return message
