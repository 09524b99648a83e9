"""Operations on instance masks.

A region's mask is a boolean array of any resolution that is stretched over its box's `window`. So
it moves and grows with the box. Boxes are in pixels.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import area, window

MAX_INDEX = 255  # The regions that an 8-bit index image can tell apart


def resample(mask: Array, shape: tuple[int, ...]) -> Array:
    """The mask with (rows, columns) cells."""
    if not all(shape) or not mask.size:
        return np.zeros(shape, bool)
    return cv2.resize(mask * np.uint8(255), shape[::-1], interpolation=cv2.INTER_LINEAR) > 127


def crop(mask: Array, box: Array, part: Array) -> Array:
    """The cells of a (4,) box's mask that lie in another box inside it."""
    cells = np.array(mask.shape[::-1]) / np.maximum(box[2:], 1e-9)
    return mask[window(np.r_[(part[:2] - box[:2]) * cells, part[2:] * cells])]


def index_image(masks: Sequence[Array], boxes: Array, size: tuple[int, int]) -> Array:
    """An 8-bit image of this (width, height), whose pixels are 1 + their region's index, or 0.

    Where masks overlap, the smaller box wins: a cup is not part of the table under it.
    """
    image = np.zeros(size[::-1], np.uint8)
    for row in np.argsort(-area(boxes[:MAX_INDEX]), kind="stable").tolist():
        pixels = image[window(boxes[row])]
        pixels[resample(masks[row], pixels.shape)] = row + 1
    return image


def coco_rle(mask: Array) -> dict:
    """A (height, width) mask in COCO's compressed run-length encoding, with `counts` as text.

    Runs go down the columns, and start with background. From the fourth on, each is stored as its
    difference from the run two before it. A number takes one character for every five bits.
    """
    edges = np.flatnonzero(np.diff(mask.ravel(order="F"), prepend=False))
    runs = np.diff(edges, prepend=0, append=mask.size)
    runs[3:] -= runs[1:-2].copy()
    characters = []
    for number in runs.tolist():
        while not -16 <= number < 16:
            characters.append(48 + 32 + (number & 31))
            number >>= 5
        characters.append(48 + (number & 31))
    return {"size": list(mask.shape), "counts": bytes(characters).decode()}
