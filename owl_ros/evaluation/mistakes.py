"""What went wrong in a picture: its false labels, its missed objects, and what was confused."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from owl_ros.arrays import Array
from owl_ros.evaluation.matching import IOU, Matching
from owl_ros.vision.image.boxes import iou
from owl_ros.vision.image.pictures import annotate, resize

_RIGHT, _FALSE, _MISSED, _UNLABELLED = range(4)
_COLOURS = ((0, 158, 115), (240, 90, 40), (240, 228, 66), (190, 190, 190))
_NEAR = 0.1  # The IoU from which a box is on an object, however badly it fits


def missed(matching: Matching) -> Array:
    """The rows of the large true objects that have no right label."""
    truth = matching.truth
    return np.flatnonzero(~matching.is_found & truth.large & ~truth.ignored)


def error_count(matching: Matching) -> int:
    """False known labels and missed objects. Other labels may show what the data set leaves out."""
    return int((~matching.is_right & (matching.said != "")).sum()) + len(missed(matching))


def confusions(matching: Matching, spelling: Mapping[str, str]) -> Counter[tuple[str, str]]:
    """Counts false labels by what was there and what was said. `spelling` is by plain name."""
    truth, counts = matching.truth, Counter[tuple[str, str]]()
    overlaps = np.pad(iou(matching.found.boxes[matching.rows], truth.boxes), ((0, 0), (0, 1)))
    for said, overlap in zip(
        matching.said[~matching.is_right].tolist(), overlaps[~matching.is_right], strict=True
    ):
        nearest, best = int(overlap.argmax()), overlap.max()
        name = spelling[truth.names[nearest]] if best >= _NEAR else ""
        said = spelling.get(said, "")
        if not said:
            if best >= IOU and matching.is_known[nearest]:
                counts[name, "unknown"] += 1
        elif name == said:
            counts[name, f"{said}, {'a second time' if best >= IOU else 'in a poor box'}"] += 1
        else:
            counts[name if best >= IOU else "no labelled object", said] += 1
    return counts


def draw_mistakes(
    pixels: Array, matching: Matching, spelling: Mapping[str, str], width: int
) -> Array:
    """The picture at this width, with each box in the colour of its outcome. Errors are on top."""
    truth, found, scale = matching.truth, matching.found, width / pixels.shape[1]
    marks = [
        (_MISSED, truth.boxes[row], f"missed {spelling[truth.names[row]]}")
        for row in missed(matching)
    ]
    for row, said, is_right in zip(matching.rows, matching.said, matching.is_right, strict=True):
        outcome = _RIGHT if is_right else _FALSE if said else _UNLABELLED
        name = "false " * (outcome == _FALSE) + spelling.get(said, "unknown")
        marks.append((outcome, found.boxes[row], f"{name} {found.score[row]:.2f}"))
    marks.sort(key=lambda mark: (_UNLABELLED, _RIGHT, _MISSED, _FALSE).index(mark[0]))
    outcomes = np.array([outcome for outcome, _, _ in marks], int)
    boxes = np.reshape([box for _, box, _ in marks], (-1, 4)) * scale
    small = resize(pixels, width, max(1, round(pixels.shape[0] * scale)))
    return annotate(small, boxes, outcomes, [text for _, _, text in marks], _COLOURS)
