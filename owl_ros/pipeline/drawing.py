"""Draws labels on a frame."""

from collections.abc import Sequence

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.memory.records import default_name
from owl_ros.vision.image.pictures import annotate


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
    pixels: Array, boxes: Array, verdicts: Verdicts, names: Sequence[str], suggested: Sequence[str]
) -> Array:
    """The RGB frame with each box and its caption. A caption that is a name also has the score.

    `boxes` are (n, 4): x, y, width and height in pixels. Small boxes are drawn last, since large
    ones would hide their captions.
    """
    order = np.argsort(-boxes[:, 2:].prod(axis=1)).tolist()
    captions = []
    for row in order:
        text = caption(int(verdicts.class_id[row]), names[row], suggested[row])
        captions.append(text if text != names[row] else f"{text} {verdicts.score[row]:.2f}")
    return annotate(pixels, boxes[order], verdicts.kind[order], captions)
