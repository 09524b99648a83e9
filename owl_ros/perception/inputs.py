"""Checks what a caller gives to `Perception`, and converts it. A wrong value raises DataError.

Every array is copied, since a camera's driver reuses its buffers.
"""

import os
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from owl_ros.arrays import Array
from owl_ros.errors import DataError, ImageError, describe
from owl_ros.pipeline.admin.photos import MAX_PHOTO_BYTES, check_photos, read_photos
from owl_ros.pipeline.admin.requests import Photo
from owl_ros.vision.image.codecs import MAX_PIXELS
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.depth import DepthImage
from owl_ros.vision.image.pictures import jpeg

Picture = ArrayLike | Image.Image | str | os.PathLike

_MAX_SECONDS = 2**32  # Any later stamp is in another unit.
_MAX_METRES = 200  # So is a larger median depth.
_TOLERANCE = 0.02  # Of a rotation's entries, and of the aspect ratio of depth. It allows rounding.


def to_pixels(picture: Picture, what: str = "the picture") -> Array:
    """The (height, width, 3) uint8 RGB pixels of an array, a PIL image or a file."""
    try:
        if isinstance(picture, str | os.PathLike):
            return read_picture(Path(picture).expanduser())
        if isinstance(picture, Image.Image) and picture.mode[0] not in "IF":  # Those have no range.
            picture = ImageOps.exif_transpose(picture).convert("RGB")
    except (ImageError, OSError, ValueError) as error:
        raise DataError(f"{what} cannot be read: {describe(error)}") from None
    pixels = _numbers(picture, what, "an RGB array, a PIL image or a path")
    if pixels.ndim != 3 or pixels.shape[2] != 3:
        raise DataError(
            f"{what} must be RGB of the shape (height, width, 3), and has the shape "
            f"{pixels.shape}.{_advice_on_shape(pixels.shape)}"
        )
    if pixels.dtype != np.uint8:
        raise DataError(
            f"{what} must have the type uint8, and has {pixels.dtype}. "
            "Scale it to the range from 0 to 255, and convert it with astype('uint8')."
        )
    if not 0 < pixels.size <= 3 * MAX_PIXELS:
        why = (
            f"is over the limit of {MAX_PIXELS // 10**6} megapixels" if pixels.size else "is empty"
        )
        raise DataError(f"{what} {why}: it has the shape {pixels.shape}")
    return pixels


def _advice_on_shape(shape: tuple[int, ...]) -> str:
    if len(shape) == 2 or shape[2:] == (1,):
        return " For a grey picture, pass np.dstack([picture] * 3)."
    if shape[2:] == (4,):
        return " For RGBA, pass picture[..., :3]."
    if len(shape) == 3 and shape[0] == 3:
        return " For channels first, pass np.moveaxis(picture, 0, -1)."
    return " Pass one picture at a time." if len(shape) == 4 else ""


def to_photos(pictures: Sequence[Picture]) -> list[Photo]:
    """The pictures as encoded files. A path may also be that of a folder of them."""
    photos = []
    for number, picture in enumerate(pictures):
        if isinstance(picture, str | os.PathLike):
            try:
                photos += read_photos([Path(picture)])
            except (OSError, ValueError) as error:
                raise DataError(f"{picture} cannot be read: {describe(error)}") from None
        else:
            pixels = to_pixels(picture, name := f"picture {number}")
            photos.append(Photo(name, _encode(pixels, MAX_PHOTO_BYTES // len(pictures))))
        check_photos([len(photo.data) for photo in photos])
    return photos


def _encode(pixels: Array, max_bytes: int) -> bytes:
    """A PNG, which changes no pixel, or a JPEG if that would be too large."""
    png = cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()
    return png if len(png) <= max_bytes else jpeg(pixels)


def to_stamp(seconds: float) -> int:
    """A stamp in nanoseconds."""
    if not (isinstance(seconds, Real) and 0 <= seconds < _MAX_SECONDS):
        raise DataError(f"stamp must be a number of seconds from 0 to 2**32, and is {seconds!r}")
    whole, fraction = divmod(float(seconds), 1)
    return int(whole) * 10**9 + round(fraction * 1e9)


def to_depth(depth: ArrayLike, intrinsics: ArrayLike | None, shape: tuple[int, ...]) -> DepthImage:
    """The depth of a picture of this shape, from uint16 millimetres or float metres (REP 118)."""
    values, size = _numbers(depth, "depth", "an array"), np.array(shape[1::-1])
    if values.ndim != 2 or not values.size:
        raise DataError(f"depth must have the shape (height, width), and has {values.shape}")
    if abs(values.shape[1] / values.shape[0] * size[1] / size[0] - 1) > _TOLERANCE:
        raise DataError(
            f"depth has the shape {values.shape}, which is not in proportion to the picture's "
            f"{shape[:2]}. Use depth that is aligned to the picture."
        )
    is_float = values.dtype.kind == "f"
    if not is_float and values.dtype.type != np.uint16:
        raise DataError(
            f"depth must be uint16 in millimetres or float in metres, and is {values.dtype}"
        )
    metres = values.astype(np.float32) / np.float32(1 if is_float else 1000)
    is_measured = np.isfinite(metres) & (metres > 0)
    if (metres[is_measured] > _MAX_METRES).sum() > is_measured.sum() / 2:
        raise DataError(
            f"depth is float, and so in metres, but most of it is beyond {_MAX_METRES}. "
            "Divide millimetres by 1000."
        )
    focal, principal = _intrinsics(intrinsics, size)
    return DepthImage(np.where(is_measured, metres, np.nan), focal / size, principal / size)


def _intrinsics(intrinsics: ArrayLike | None, size: Array) -> tuple[Array, Array]:
    """The focal lengths (fx, fy) and the principal point (cx, cy) of a (width, height) picture."""
    form = "(fx, fy, cx, cy) or the matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]"
    if intrinsics is None:
        raise DataError(f"depth needs the camera's intrinsics: {form}")
    k = _numbers(intrinsics, "intrinsics", form).astype(float)
    if k.shape in ((3, 3), (9,)) and k.ravel()[6:].tolist() == [0, 0, 1]:
        k = k.ravel()[[0, 4, 2, 5]]
    if k.shape != (4,):
        raise DataError(f"intrinsics must be {form}, and are {k.tolist()}")
    if not (np.isfinite(k).all() and (k >= 1).all() and (k[2:] < size).all()):
        raise DataError(
            f"intrinsics (fx, fy, cx, cy) are {tuple(k.tolist())}. They must be positive and in "
            f"pixels, with (cx, cy) inside the picture of {size[0]}x{size[1]}."
        )
    return k[:2], k[2:]


def to_pose(pose: ArrayLike) -> Array:
    """A (4, 4) rigid transform."""
    matrix = _numbers(pose, "pose", "a 4x4 matrix").astype(float)
    if matrix.shape != (4, 4):
        raise DataError(f"pose must be a 4x4 matrix, and has the shape {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise DataError("pose is not finite")
    if not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-5):
        raise DataError(f"the last row of pose must be 0, 0, 0, 1, and is {matrix[3].tolist()}")
    rotation = matrix[:3, :3]
    is_orthonormal = np.allclose(rotation @ rotation.T, np.eye(3), atol=_TOLERANCE)
    if not is_orthonormal or np.linalg.det(rotation) < 0:
        raise DataError("pose[:3, :3] must be a rotation, but it scales, shears or mirrors")
    return matrix


def _numbers(value: Any, what: str, form: str) -> Array:
    """A contiguous copy of an array of numbers. `what` and `form` are for the error message."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:  # Ragged, or a tensor on a GPU
        raise DataError(f"{what} must be {form}: {describe(error)}") from None
    if array.dtype.kind not in "buif":
        raise DataError(f"{what} must be {form}, and is of the type {type(value).__name__}")
    return array.copy()
