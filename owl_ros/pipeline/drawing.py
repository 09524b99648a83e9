"""Draws labels on a frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.memory.names import default_name
from owl_ros.vision.image.pictures import COLOURS, annotate
from owl_ros.vision.masks.instances import index_image

_TINT = 0.3  # The opacity of a mask


def caption(class_id: int, name: str, suggested_name: str) -> str:
    """The text to show for a label.

    A suggested name gets a question mark, and is shown only until the class has a name.
    """
    if not suggested_name:
        return name
    if Kind.of(class_id) is Kind.UNKNOWN:
        return f"{suggested_name}?"
    return f"{class_id} {suggested_name}?" if name == default_name(class_id) else name


def draw(
    pixels: Array,
    boxes: Array,
    verdicts: Verdicts,
    names: Sequence[str],
    suggested: Sequence[str],
    masks: Sequence[Array] | None = None,
) -> Array:
    """The RGB frame with each box, its mask and its caption. A name comes with its score.

    `boxes` are (n, 4): x, y, width and height in pixels. Small boxes are drawn last, since large
    ones would hide their captions.
    """
    order = np.argsort(-boxes[:, 2:].prod(axis=1)).tolist()
    captions = []
    for row in order:
        text = caption(int(verdicts.class_id[row]), names[row], suggested[row])
        captions.append(text if text != names[row] else f"{text} {verdicts.score[row]:.2f}")
    if masks:
        pixels = _tinted(
            pixels, index_image(masks, boxes, (pixels.shape[1], pixels.shape[0])), verdicts.kind
        )
    return annotate(pixels, boxes[order], verdicts.kind[order], captions)


def _tinted(pixels: Array, indices: Array, kinds: Array) -> Array:
    """The picture with each mask of an index image tinted and outlined in its kind's colour."""
    colours = np.array([(0, 0, 0), *(COLOURS[kind] for kind in kinds)], np.uint8)[indices]
    tinted = cv2.addWeighted(pixels, 1 - _TINT, colours, _TINT, 0)
    is_edge = cv2.morphologyEx(indices, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    return np.where((indices > 0)[..., None], np.where(is_edge[..., None], colours, tinted), pixels)
