"""A camera's model, from a CameraInfo: how pixels and rays correspond."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from owl_ros.arrays import Array
from owl_ros.errors import ImageError

ASPECT_TOLERANCE = 0.02  # Relative, between two aspect ratios that should be one
# By distortion_model, the most coefficients that D has. Kalibr has its own names.
_MODELS = {
    **dict.fromkeys(("plumb_bob", "rational_polynomial", "radtan", "radial-tangential", ""), 8),
    **dict.fromkeys(("equidistant", "equi", "fisheye"), 4),
}
_RECTIFIED = re.compile(r"(^|[/_])(rect|rectified|undistorted)([/_]|$)", re.IGNORECASE)
_ANGLES = np.radians(np.linspace(0, 88, 4096))  # From the optical axis
_TANGENTIAL_STEPS = 4


@dataclass(frozen=True)
class Lens:
    """How a camera departs from a pinhole at the origin of its optical frame.

    A ray is (x / z, y / z). Its image is the same after distortion, in focal lengths from the
    principal point.

    Attributes:
        coefficients: None, or CameraInfo's D: k1, k2, p1, p2, k3, k4, k5, k6, or for a fisheye its
            k1 to k4.
        origin: The x and y of the optical centre in metres, for a stereo pair's second camera.
    """

    coefficients: tuple[float, ...] = ()
    is_fisheye: bool = False
    origin: tuple[float, float] = (0.0, 0.0)

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The images of rays. They are NaN past the angle up to which the model is one to one."""
        if not self.coefficients:
            return x, y
        (angles, radii), length = _radial_table(self), np.maximum(np.hypot(x, y), 1e-9)
        scale = np.interp(np.arctan(length), angles, radii, right=np.nan) / length
        dx, dy = self._tangential(x, y)
        return x * scale + dx, y * scale + dy

    def undistort(self, u: Array, v: Array) -> tuple[Array, Array]:
        """The rays of images: the inverse of `distort`."""
        if not self.coefficients:
            return u, v
        (angles, radii), x, y = _radial_table(self), u, v
        for _ in range(1 if self.is_fisheye else _TANGENTIAL_STEPS):
            dx, dy = self._tangential(x, y)
            radius = np.maximum(np.hypot(u - dx, v - dy), 1e-9)
            scale = np.tan(np.interp(radius, radii, angles, right=np.nan)) / radius
            x, y = (u - dx) * scale, (v - dy) * scale
        return x, y

    def _tangential(self, x: Array, y: Array) -> tuple[Any, Any]:
        if self.is_fisheye:
            return 0, 0
        (p1, p2), square, both = self.coefficients[2:4], x * x + y * y, 2 * x * y
        return p1 * both + p2 * (square + 2 * x * x), p2 * both + p1 * (square + 2 * y * y)


@lru_cache(16)
def _radial_table(lens: Lens) -> tuple[Array, Array]:
    """Angles from the optical axis and the radii of their images, for as long as those rise."""
    k = lens.coefficients
    if lens.is_fisheye:
        radii = _ANGLES * polyval(_ANGLES**2, [1, *k])
    else:
        r = np.tan(_ANGLES)
        radii = r * polyval(r**2, [1, k[0], k[1], k[4]]) / polyval(r**2, [1, *k[5:]])
    count = 1 + np.argmin(np.r_[np.diff(radii) > 0, False])
    return _ANGLES[:count], radii[:count]


def is_rectified(topic: str, setting: str = "auto") -> bool:
    """Whether a topic's images are rectified. For `auto`, image_pipeline's names decide."""
    return bool(_RECTIFIED.search(topic)) if setting == "auto" else setting == "true"


def camera_model(
    info: Any, topic: str, image_size: tuple[int, int], rectified: bool
) -> tuple[Array, Array, Lens]:
    """The (2,) focal lengths and principal point in fractions of the image's sides, and the lens.

    A raw image follows K and D, and a rectified one P. R only leads from one to the other. Either
    shows the region of interest, binned, and may have been resized since.

    Raises:
        ImageError: The CameraInfo on `topic` is not valid, or is not this image's.
    """
    k, p = np.reshape(info.k, (3, 3)), np.reshape(info.p, (3, 4))
    if rectified and (p.any() or np.any(info.d)):  # Some drivers fill in K alone.
        name, matrix = "P", p
    else:
        name, matrix = "K", k
    focal, principal = matrix.diagonal()[:2], matrix[:2, 2]
    if not (np.isfinite(matrix).all() and (focal > 0).all()):
        raise ImageError(f"{name} on {topic} is not valid. Calibrate the camera.")
    lens = Lens(origin=tuple(-p[:2, 3] / focal)) if name == "P" else _raw_lens(info, topic)

    roi, binning = info.roi, np.maximum([info.binning_x, info.binning_y], 1)
    window = np.array([roi.width or info.width, roi.height or info.height])
    window = window if window.all() else binning * image_size
    scale = binning * image_size / window
    if abs(scale[0] / scale[1] - 1) > ASPECT_TOLERANCE:
        width, height = window // binning
        raise ImageError(
            f"the calibration on {topic} is for {width}x{height} pixels, but the image has "
            f"{image_size[0]}x{image_size[1]}, which is another shape. If it was cropped, publish "
            "a CameraInfo with that roi. Otherwise, calibrate the camera at this size."
        )
    return focal / window, (principal - [roi.x_offset, roi.y_offset]) / window, lens


def _raw_lens(info: Any, topic: str) -> Lens:
    model, d = info.distortion_model.lower(), np.trim_zeros(np.array(info.d, float), "b")
    is_fisheye = _MODELS.get(model) == 4
    if not len(d) and not is_fisheye:
        return Lens()
    if len(d) > _MODELS.get(model, 0) or not np.isfinite(d).all():
        raise ImageError(
            f"the distortion on {topic}, {info.distortion_model!r} with {len(d)} coefficients, is "
            "not a valid plumb_bob, rational_polynomial or equidistant. Use a rectified image."
        )
    return Lens(tuple(np.pad(d, (0, _MODELS[model] - len(d))).tolist()), is_fisheye)
