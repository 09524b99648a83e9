"""Decodes JPEG, PNG and the like within a limit of size, and names the formats that it cannot."""

import re
import warnings
from io import BytesIO
from pathlib import Path

import cv2
from PIL import Image

from owl_ros.arrays import Array
from owl_ros.errors import ImageError

MAX_PIXELS = 100_000_000
MAX_BYTES = 400 * 10**6  # Of an image message or a picture file
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # From 89 megapixels

REPUBLISH = "Use the camera's raw or JPEG topic, or decode this one with its driver's decoder"
_SAVE_AS = "which is not read. Save it as JPEG or PNG"
_UNREAD = {  # By how the data starts
    rb"....ftyp(hei|hev|mif1|msf1)": f"it is a HEIC picture, {_SAVE_AS}, as `heif-convert` does",
    rb"....ftypavi[fs]": f"it is an AVIF picture, {_SAVE_AS}",
    rb"\xff\x0a|....JXL ": f"it is a JPEG XL picture, {_SAVE_AS}",
    rb"(II\*\0|MM\0\*)": f"it is a camera's raw file (DNG) or an unusual TIFF, {_SAVE_AS}",
    rb"\0{2,3}\x01": f"it is H.264 or H.265 video, which is not read from a topic. {REPUBLISH}",
}


def decode(data: Array, flags: int = 0) -> Array:
    """A picture as it is stored: grey or BGR, at any bit depth. `flags` go to `cv2.imdecode`."""
    check_header(BytesIO(data[: 2**24].data))
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        causes = (why for start, why in _UNREAD.items() if re.match(start, data.data, re.DOTALL))
        raise ImageError(
            next(causes, "the data is damaged, or is not a picture such as a JPEG or PNG")
        )
    check_size(pixels.shape[1], pixels.shape[0])
    return pixels


def check_header(file: BytesIO | Path) -> None:
    """Refuses an oversized picture before it is decoded, since kilobytes can unpack to gigabytes.

    Pillow reads only the size, and no pixels.
    """
    try:
        with Image.open(file) as picture:
            size = picture.size
    except Image.DecompressionBombError:  # Pillow's limit is above MAX_PIXELS.
        raise ImageError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception:  # Each format raises its own type. OpenCV will report any damage.
        return
    check_size(*size)


def check_size(width: int, height: int) -> None:
    if not width or not height:
        raise ImageError(f"the image is empty: width {width}, height {height}")
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ImageError(f"it is over the limit of {MAX_BYTES // 10**6} MB")
