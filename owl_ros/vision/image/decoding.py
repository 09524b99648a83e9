"""Decodes sensor_msgs/Image, CompressedImage and picture files into arrays.

A message is anything with the right fields, so both rclpy's and rosbags' work. Colour images come
out as (height, width, 3) 8-bit RGB. Bad data raises `ImageError`.
"""

import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from owl_ros.arrays import Array
from owl_ros.errors import ImageError

MAX_PIXELS = 100_000_000
MAX_MESSAGE_BYTES = 400 * 10**6
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # From 89 megapixels

# Channels, and the conversion to RGB. OpenCV names a Bayer pattern by its second row.
_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
# By encoding: the bytes per channel, the channels, and the conversion to RGB
_PACKED = {
    **{f"{name}8": (1, *layout) for name, layout in _LAYOUTS.items()},
    **{f"{name}16": (2, *layout) for name, layout in _LAYOUTS.items()},
    "uyvy": (1, 2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (1, 2, cv2.COLOR_YUV2RGB_YUY2),
}
# cv_bridge's "passthrough" writes OpenCV's type names, in OpenCV's channel order.
_ALIASES = {
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "16uc3": "bgr16",
    "16uc4": "bgra16",
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
}
_SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21, "nv24": None}
_METRES = np.r_[np.nan, 1 : 2**16].astype(np.float32) / np.float32(1000)  # By millimetres
_DEPTH = ("16uc1", "32fc1")


def decode_message(message: Any) -> Array:
    """The RGB pixels of an Image or a CompressedImage."""
    data = np.frombuffer(message.data, np.uint8)
    is_raw = hasattr(message, "encoding")
    encoding = message.encoding if is_raw else message.format.partition(";")[0]
    if encoding.lower() in _DEPTH:
        raise ImageError(f"{encoding} is a depth image. Use the camera's colour topic")
    if is_raw:
        return _decode_raw(message, data)
    # `format` is often wrong, and the camera's calibration knows nothing of EXIF.
    return decode_compressed(data, cv2.IMREAD_IGNORE_ORIENTATION)


def decode_depth(message: Any) -> Array:
    """A depth Image (REP 118) as (height, width) metres, with NaN where nothing was measured."""
    encoding = message.encoding.lower()
    if encoding not in (*_DEPTH, "mono16"):
        raise ImageError(f"its encoding is {message.encoding}, not 16UC1 or 32FC1")
    _check_size(message.width, message.height)
    kind = "f4" if encoding == "32fc1" else "u2"
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    data = np.frombuffer(message.data, np.uint8)
    rows = _rows(data, message.height, message.step, message.width * dtype.itemsize)
    values = np.ascontiguousarray(rows).view(dtype)
    if kind == "u2":
        return from_millimetres(values)
    return np.where(np.isfinite(values) & (values > 0), values, np.float32("nan"))


def from_millimetres(millimetres: Array) -> Array:
    """Depths in uint16 as float32 metres, with NaN for 0."""
    return _METRES.take(millimetres)


def stamp_of(message: Any) -> int:
    """The stamp in a message's header, in nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def read_picture(path: Path) -> Array:
    """The RGB pixels of a picture file, turned upright by its EXIF orientation."""
    try:
        return decode_compressed(np.fromfile(path, np.uint8))
    except (ImageError, OSError) as error:
        raise ImageError(f"{path}: {error}") from None


def decode_compressed(data: Array, flags: int = 0) -> Array:
    """The RGB pixels of a JPEG, PNG or the like, given as uint8. `flags` go to `cv2.imdecode`."""
    _check_header(data)
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ImageError("the data is damaged, or is not a picture such as a JPEG or PNG")
    _check_size(pixels.shape[1], pixels.shape[0])
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _check_header(data: Array) -> None:
    """Refuses an oversized picture before it is decoded, since kilobytes can unpack to gigabytes.

    Pillow reads only the size, and no pixels.
    """
    try:
        with Image.open(BytesIO(data.data)) as picture:
            size = picture.size
    except Image.DecompressionBombError:  # Pillow's limit is above MAX_PIXELS.
        raise ImageError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception:  # Each format raises its own type. OpenCV will report any damage.
        return
    _check_size(*size)


def _decode_raw(message: Any, data: Array) -> Array:
    encoding, width, height, step = message.encoding, message.width, message.height, message.step
    name = _ALIASES.get(encoding.lower(), encoding.lower())
    _check_size(width, height)
    if name not in _PACKED and name not in _SEMI_PLANAR:
        raise ImageError(f"the encoding {encoding!r} is not supported")
    try:
        if name in _SEMI_PLANAR:
            return _decode_semi_planar(name, width, height, step, data)
        size, channels, conversion = _PACKED[name]
        rows = _rows(data, height, step, width * channels * size)
        if size == 2:
            rows = rows[:, 0::2] if message.is_bigendian else rows[:, 1::2]  # The high bytes
        pixels = np.ascontiguousarray(rows).reshape(height, width, channels)
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error:
        raise ImageError(f"an image in {encoding} cannot be {width}x{height}") from None


def _decode_semi_planar(name: str, width: int, height: int, step: int, data: Array) -> Array:
    """Decodes NV12, NV21 or NV24: a plane of luma, then one of interleaved chroma."""
    conversion = _SEMI_PLANAR[name]
    bytes_per_pair = 6 if conversion is None else 3  # Of pixels, over both planes
    if 2 * step == bytes_per_pair * width and len(data) == height * step:
        step = width  # Some drivers make step × height the size of both planes.
    if conversion is not None:
        if width % 2 or height % 2:
            raise ImageError(f"an image in {name} cannot be {width}x{height}")
        return cv2.cvtColor(_rows(data, height * 3 // 2, step, width), conversion)
    _rows(data, height * 3, step, width)
    luma = _rows(data, height, step, width)
    chroma = _rows(data[height * step :], height, 2 * step, 2 * width)
    # OpenCV has no 4:4:4 conversion in video range, so each pixel goes through as a YUYV pair.
    pairs = np.dstack([luma, chroma[:, 0::2], luma, chroma[:, 1::2]]).reshape(height, 2 * width, 2)
    return np.ascontiguousarray(cv2.cvtColor(pairs, cv2.COLOR_YUV2RGB_YUY2)[:, ::2])


def _rows(data: Array, count: int, step: int, length: int) -> Array:
    """The first `length` bytes of `count` rows that are `step` bytes apart, without padding."""
    if step < length:
        raise ImageError(f"step is {step}, but a row needs {length} bytes")
    if len(data) < count * step:
        raise ImageError(f"the buffer is shorter than the {count * step} bytes of height x step")
    return data[: count * step].reshape(count, step)[:, :length]


def _check_size(width: int, height: int) -> None:
    if not width or not height:
        raise ImageError(f"the image is empty: width {width}, height {height}")
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
