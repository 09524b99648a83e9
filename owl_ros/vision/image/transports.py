"""Unpacks the CompressedImage messages of image_transport's `compressedDepth` and `zstd`."""

import struct
import zlib
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import zstandard

from owl_ros.arrays import Array
from owl_ros.errors import ImageError, describe
from owl_ros.vision.image import codecs

SUFFIXES = ("/compressed", "/compressedDepth", "/zstd")  # Of the transports' topics
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_DEPTH_HEADER = struct.Struct("<iff")  # A constant, and A and B of depth = A / (value − B)
_ZSTD_HEADER = struct.Struct("<IIBII")  # Height, width, is_bigendian, step, the encoding's length


def unpack_zstd(message: Any) -> Any:
    """The Image inside a message of the `zstd` transport. Any other message is returned as it is.

    Despite the name, that transport's data is gzip or Zstandard, depending on its version.
    """
    if getattr(message, "format", "") != "zstd":
        return message
    data = bytes(message.data)
    try:
        height, width, is_bigendian, step, length = _ZSTD_HEADER.unpack_from(data)
        codecs.check_bytes(limit := 3 * height * step + 1)  # NV24 has three planes.
        start = _ZSTD_HEADER.size + length
        encoding, packed = data[_ZSTD_HEADER.size : start].decode(), data[start:]
        if packed.startswith(ZSTD_MAGIC):
            rows = zstandard.ZstdDecompressor().stream_reader(packed).read(limit)
        else:
            rows = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(packed, limit)
    except (struct.error, UnicodeError, zlib.error, zstandard.ZstdError) as error:
        raise ImageError(f"the zstd image is damaged: {describe(error)}") from None
    layout = {"height": height, "width": width, "step": step, "is_bigendian": is_bigendian}
    return SimpleNamespace(encoding=encoding, data=rows, **layout)


def unpack_depth(message: Any) -> Array:
    """A compressed depth image's (height, width) values: uint16, or float32 with 0 for none."""
    data, transport = np.frombuffer(message.data, np.uint8), message.format.lower()
    if "compresseddepth" not in transport:  # A plain PNG or TIFF
        values = codecs.decode(data, cv2.IMREAD_IGNORE_ORIENTATION)
    elif len(data) < _DEPTH_HEADER.size + 8:
        raise ImageError("the compressedDepth image is empty")
    else:
        payload = data[_DEPTH_HEADER.size :]
        values = _decode_rvl(payload) if "rvl" in transport else codecs.decode(payload)
        if transport.startswith("32fc1"):
            _, a, b = _DEPTH_HEADER.unpack_from(data.data)
            with np.errstate(all="ignore"):
                values = np.where(values > 0, a / (values.astype(np.float32) - b), np.float32(0))
    if values.ndim != 2 or values.dtype not in (np.uint16, np.float32):
        raise ImageError(
            f"{message.format!r} is a picture, and holds no depths. "
            "Use the raw or the compressedDepth topic"
        )
    return values


def _decode_rvl(data: Array) -> Array:
    """Decodes RVL (Wilson, "Fast Lossless Depth Image Compression", 2017), after width and height.

    The stream is a sequence of numbers: a count of zeros, a count of other values, and those
    values as zigzag-coded differences, again and again.
    """
    width, height = struct.unpack_from("<II", data.data)
    codecs.check_size(width, height)
    numbers = _variable_length_numbers(data[8 : len(data) // 4 * 4])
    runs, at, pixels = [], 0, 0  # `runs` alternates the two counts.
    while pixels < width * height and at + 1 < len(numbers):
        runs += (pair := numbers[at : at + 2].tolist())
        at, pixels = at + 2 + pair[1], pixels + sum(pair)
    if pixels != width * height or at > len(numbers):
        raise ImageError("the RVL depth image is damaged")
    is_measured = np.tile([False, True], len(runs) // 2)
    coded = numbers[:at][is_measured.repeat(np.where(is_measured, runs, 2))]
    values = np.zeros(pixels, np.uint16)
    values[is_measured.repeat(runs)] = np.cumsum((coded >> 1) ^ -(coded & 1))
    return values.reshape(height, width)


def _variable_length_numbers(data: Array) -> Array:
    """Decodes 32-bit words of nibbles. Each has three bits, and a fourth if the number goes on."""
    octets = data.reshape(-1, 4)[:, ::-1].ravel()
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8)
    starts = np.r_[0, ends + 1][:-1]
    numbers, longer = (nibbles[starts] & 7).astype(np.int64), np.arange(len(ends))
    for place in range(1, 11):  # For 32 bits
        longer = longer[starts[longer] + place <= ends[longer]]
        numbers[longer] |= (nibbles[starts[longer] + place] & 7).astype(np.int64) << 3 * place
    return numbers
