"""The upright boxes around the shapes that labelling tools draw."""

import math
from collections.abc import Sequence

Box = tuple[float, float, float, float]  # Left, top, width and height


def around(corners: Sequence[float]) -> Box:
    """The box around the points x1, y1, x2, y2, ..."""
    xs, ys = corners[0::2], corners[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def rotated(box: Box, degrees: float, is_ellipse: bool = False) -> Box:
    """The box around a box, or the ellipse in it, that is turned about its centre."""
    if not degrees:
        return box
    (x, y, width, height), angle = box, math.radians(degrees)
    cos, sin = round(abs(math.cos(angle)), 12), round(abs(math.sin(angle)), 12)
    sides = [(width * cos, height * sin), (width * sin, height * cos)]
    wide, high = (math.hypot(a, b) if is_ellipse else a + b for a, b in sides)
    return x + (width - wide) / 2, y + (height - high) / 2, wide, high
