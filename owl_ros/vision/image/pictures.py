"""Resizes, encodes and draws on pictures, which are (height, width, 3) 8-bit RGB."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from unicodedata import east_asian_width

import cv2
import fontpkg
import numpy as np
from noto_cjk_sans_jp_regular import FONT_PATH
from PIL import Image, ImageDraw, ImageFont

from owl_ros.arrays import Array

THUMBNAIL_SIDE = 96  # Pixels
# The largest reduction that may interpolate, and not average: as from 1080p, halved twice, to 224
_MAX_INTERPOLATED_STEP = 2.2
Colour = tuple[int, int, int]

# By kind: unknown, known, discovered. From Okabe and Ito's palette, for colour-blind readers too.
COLOURS: tuple[Colour, ...] = ((230, 159, 0), (0, 158, 115), (86, 180, 233))


def resize(pixels: Array, width: int, height: int) -> Array:
    """Resizes by averaging to shrink, since sampling would alias, and bicubically to enlarge."""
    shrinks = pixels.shape[1] > width or pixels.shape[0] > height
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=method)


def shrink(pixels: Array, width: int, height: int) -> Array:
    """Resizes nearly as `resize` does, but much faster, by halving first."""
    return resize(halved(pixels, width, height), width, height)


def resize_for_network(pixels: Array, width: int, height: int) -> Array:
    """Resizes to a network's input, without keeping the aspect ratio.

    Halving has averaged the frame already, so a short last step only interpolates. Averaging by a
    fractional factor would take 4% of a small network's time.
    """
    small = halved(pixels, width, height)
    step = max(small.shape[1] / width, small.shape[0] / height)
    if small is pixels or step > _MAX_INTERPOLATED_STEP:
        return resize(small, width, height)
    return cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR)


def halved(pixels: Array, width: int, height: int) -> Array:
    """Halves the picture as often as it stays at least this large.

    Halving is OpenCV's only fast way to average.
    """
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
        pixels = resize(pixels[: 2 * rows, : 2 * columns], columns, rows)
    return pixels


def jpeg(pixels: Array, quality: int = 90) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def thumbnail(pixels: Array, side: int = THUMBNAIL_SIDE) -> bytes:
    """A JPEG of the picture, shrunk until its longer side is at most `side` pixels."""
    height, width = pixels.shape[:2]
    scale = min(1, side / max(width, height))
    return jpeg(shrink(pixels, max(1, round(width * scale)), max(1, round(height * scale))), 80)


def annotate(
    pixels: Array,
    boxes: Array,
    kinds: Array,
    captions: Iterable[str],
    colours: Sequence[Colour] = COLOURS,
) -> Array:
    """A copy of the picture with each box, and its caption above it, in its kind's colour.

    `boxes` is (n, 4) in pixels, and `kinds` is (n,) indices into `colours`.
    """
    canvas = np.array(pixels)
    height, width = canvas.shape[:2]
    is_whole_frame = boxes.tolist() == [[0, 0, width, height]]
    side = max(width, height)
    size = max(14, side // 24) if is_whole_frame else max(10, side // 64)
    rounded = boxes.round().astype(int).tolist()
    for box, kind in zip(rounded, kinds, strict=True):
        cv2.rectangle(canvas, box, colours[kind], max(2, size // (4 if is_whole_frame else 6)))
    for (x, y, _, _), kind, caption in zip(rounded, kinds, captions, strict=True):
        x = min(x, width - _strip_width(caption, size))
        write(canvas, caption, x, y - size * 8 // 5, size, (0, 0, 0), colours[kind])
    return canvas


def write(canvas: Array, text: str, x: int, y: int, size: int, ink: Colour, paper: Colour) -> None:
    """Draws a line of text, about `size` pixels high, on a strip whose top left is at x, y.

    `ink` is the colour of the text, and `paper` that of the strip.
    """
    height, left = size * 8 // 5, float(size // 2)
    strip = Image.new("RGB", (_strip_width(text, size), height), paper)
    for run, font in _runs(text, size):
        ImageDraw.Draw(strip).text((left, size * 7 // 6), run, ink, font, anchor="ls")
        left += font.getlength(run)
    target = canvas[max(y, 0) : max(y, 0) + height, max(x, 0) : max(x, 0) + strip.width]
    target[:] = np.asarray(strip)[: target.shape[0], : target.shape[1]]


def _strip_width(text: str, size: int) -> int:
    return round(sum(font.getlength(run) for run, font in _runs(text, size))) + size


def _runs(text: str, size: int) -> list[tuple[str, ImageFont.FreeTypeFont]]:
    """The text in runs of characters that take the same font, each with that font."""
    groups = groupby(text, lambda character: east_asian_width(character) in ("W", "F", "H"))
    return [("".join(run), _font(size, is_east_asian)) for is_east_asian, run in groups]


@lru_cache(16)
def _font(size: int, is_east_asian: bool) -> ImageFont.FreeTypeFont:
    """Noto Sans CJK, or for Latin, Greek and Cyrillic, Noto Sans. OpenCV's fonts lack most."""
    return ImageFont.truetype(str(FONT_PATH if is_east_asian else fontpkg.path("Noto Sans")), size)
