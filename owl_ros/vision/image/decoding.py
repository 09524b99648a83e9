"""Decodes sensor_msgs/Image, CompressedImage and picture files into arrays.

A message is anything with the right fields, so both rclpy's and rosbags' work. Colour images come
out as (height, width, 3) 8-bit RGB. Bad data raises `ImageError`.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import ImageError
from owl_ros.settings import DepthSettings
from owl_ros.vision.image import codecs, transports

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
    "16uc1": "mono16",
    "16uc3": "bgr16",
    "16uc4": "bgra16",
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
}
_SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21, "nv24": None}
_METRES = np.r_[np.nan, 1 : 2**16].astype(np.float32) / np.float32(1000)  # By millimetres
_DEPTH = ("16uc1", "32fc1")
_SENSOR_BITS = (8, 10, 12, 14, 16)

Decode = Callable[[Any], Array]  # From an image message to RGB pixels


def is_depth(message: Any) -> bool:
    """Whether an Image or a CompressedImage says that it holds depths."""
    return _encoding(transports.unpack_zstd(message)) in (*_DEPTH, "compresseddepth")


def decoder(settings: DepthSettings) -> Decode:
    return partial(decode_message, allow_16uc1=settings.allow_16uc1, bits=settings.image_bits)


def decode_message(message: Any, allow_16uc1: bool = False, bits: int = 0) -> Array:
    """The RGB pixels of an Image or a CompressedImage. `bits` is the setting `image_bits`."""
    message = transports.unpack_zstd(message)
    data, encoding = np.frombuffer(message.data, np.uint8), _encoding(message)
    if is_depth(message) and not (allow_16uc1 and encoding == "16uc1"):
        advice = ". If it is a picture, as from a thermal camera, set allow_16uc1:=true"
        raise ImageError(
            f"{encoding.upper()} is a depth image. Use the camera's colour topic"
            + advice * (encoding == "16uc1")
        )
    if hasattr(message, "encoding"):
        return _decode_raw(message, data, bits)
    if "compressedDepth" in message.format:
        return _to_rgb(transports.unpack_depth(message), bits)
    # `format` is often wrong, and the camera's calibration knows nothing of EXIF.
    stored = codecs.decode(data, cv2.IMREAD_IGNORE_ORIENTATION)
    # A mosaic is stored as grey. `format` ends in mono8 if it was turned into a true grey first.
    if encoding.startswith("bayer") and stored.ndim == 2 and "mono" not in message.format:
        return _to_rgb(stored, bits, _LAYOUTS.get(encoding.rstrip("0123456789"), (1, None))[1])
    return _to_rgb(stored, bits)


def decode_depth(message: Any, scale: float = 0.0) -> Array:
    """A depth image (REP 118) as (height, width) metres, with NaN where nothing was measured.

    `scale` is the metres of one unit. With 0, integers are millimetres and floats are metres.
    """
    message = transports.unpack_zstd(message)
    if not hasattr(message, "encoding"):
        values = transports.unpack_depth(message)
    elif (encoding := _encoding(message)) in (*_DEPTH, "mono16"):
        codecs.check_size(message.width, message.height)
        data = np.frombuffer(message.data, np.uint8)
        values = _samples(message, data, "f4" if encoding == "32fc1" else "u2", 1)[..., 0]
    else:
        raise ImageError(f"its encoding is {message.encoding}, not 16UC1 or 32FC1")
    if values.dtype.kind == "u" and not scale:
        return from_millimetres(values)
    metres = values * np.float32(scale or 1)
    return np.where(np.isfinite(metres) & (metres > 0), metres, np.float32("nan"))


def from_millimetres(millimetres: Array) -> Array:
    """Depths in uint16 as float32 metres, with NaN for 0."""
    return _METRES.take(millimetres)


def stamp_of(message: Any) -> int:
    """The stamp in a message's header, in nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def read_picture(path: Path) -> Array:
    """The RGB pixels of a picture file, turned upright by its EXIF orientation."""
    try:
        codecs.check_bytes(size := path.stat().st_size)
        codecs.check_header(path)
        return decode_compressed(np.memmap(path, mode="r") if size else np.zeros(0, np.uint8))
    except (ImageError, OSError) as error:
        raise ImageError(f"{path}: {error}") from None


def decode_compressed(data: Array) -> Array:
    """The RGB pixels of a JPEG, PNG or the like, given as uint8."""
    return _to_rgb(codecs.decode(data))


def _encoding(message: Any) -> str:
    """An Image's encoding, or that of the Image that was compressed, in lower case."""
    name = message.encoding if hasattr(message, "encoding") else message.format.partition(";")[0]
    return name.lower()


def _to_rgb(stored: Array, bits: int = 0, conversion: int | None = None) -> Array:
    """Converts a decoded picture, which is grey or BGR unless `conversion` says otherwise."""
    if conversion is None:
        conversion = cv2.COLOR_GRAY2RGB if stored.ndim == 2 else cv2.COLOR_BGR2RGB
    try:
        return cv2.cvtColor(_to_8_bits(stored, bits, conversion == cv2.COLOR_GRAY2RGB), conversion)
    except cv2.error:
        raise ImageError(f"a Bayer image cannot be {stored.shape[1]}x{stored.shape[0]}") from None


def _to_8_bits(samples: Array, bits: int, may_be_thermal: bool) -> Array:
    """Scales 16-bit samples by the `bits` that the sensor uses, which no message or file states.

    For 0, those are the fewest that hold all but the brightest thousandth. A thermal camera's
    samples lie in a narrow band far above zero, and that band is stretched, by at most one grey
    level for each count.
    """
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.str[1:] != "u2":
        raise ImageError(f"its samples are {samples.dtype}. Save it with 8 or 16 bits, unsigned")
    stride = 1 + 2 * (len(samples) // 240)  # Odd, for all colours of a mosaic
    some = samples[::stride, ::stride]
    if not bits and not ((some % 256).any() and (some % 257).any()):
        bits = 16  # An 8-bit picture that was widened
    if not bits:
        low, high, brightest = np.percentile(some, [2, 98, 99.9])
        if may_be_thermal and 255 < high < 1.5 * low:
            span = max(1.2 * (high - low), 255)
            stretched = (samples - np.float32((low + high - span) / 2)) * np.float32(255 / span)
            return stretched.clip(0, 255).astype(np.uint8)
        bits = next(bits for bits in _SENSOR_BITS if brightest < 2**bits)
    return np.minimum(samples >> max(bits - 8, 0), 255).astype(np.uint8)


def _decode_raw(message: Any, data: Array, bits: int) -> Array:
    encoding, width, height, step = message.encoding, message.width, message.height, message.step
    name = _ALIASES.get(encoding.lower(), encoding.lower())
    codecs.check_size(width, height)
    if name not in _PACKED and name not in _SEMI_PLANAR:
        raise ImageError(f"the encoding {encoding!r} is not supported. Have the driver send rgb8")
    try:
        if name in _SEMI_PLANAR:
            return _decode_semi_planar(name, width, height, step, data)
        size, channels, conversion = _PACKED[name]
        samples = _samples(message, data, f"u{size}", channels)
        if size == 2 and channels == 4:  # An opaque alpha would count as the brightest sample.
            samples = samples[..., [0, 1, 2, 2]]
        pixels = np.ascontiguousarray(_to_8_bits(samples, bits, name == "mono16"))
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error:
        raise ImageError(f"an image in {encoding} cannot be {width}x{height}") from None


def _samples(message: Any, data: Array, kind: str, channels: int) -> Array:
    """An Image's (height, width, channels) samples of a NumPy type such as `u2`."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    rows = _rows(data, message.height, message.step, message.width * channels * dtype.itemsize)
    return np.ascontiguousarray(rows).view(dtype).reshape(message.height, message.width, channels)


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
