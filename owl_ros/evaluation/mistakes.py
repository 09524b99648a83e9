"""Counts and draws a detector's errors in one picture: false labels and missed objects."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from owl_ros.arrays import Array
from owl_ros.evaluation.matching import IOU, Matching
from owl_ros.vision.image.boxes import iou
from owl_ros.vision.image.pictures import annotate, resize

_RIGHT, _FALSE, _MISSED, _UNLABELLED = range(4)
_COLOURS = ((0, 158, 115), (240, 90, 40), (240, 228, 66), (190, 190, 190))  # RGB, by outcome
_NEAR = 0.1  # The IoU from which a box is on an object, however badly it fits


def _missed(matching: Matching) -> Array:
    """The rows of the large true objects that have no right label."""
    truth = matching.truth
    return np.flatnonzero(~matching.is_found & truth.large & ~truth.ignored)


def error_count(matching: Matching) -> int:
    """Counts the false known labels and the missed large objects.

    Unmatched unknown or discovered labels do not count, since a data set leaves objects unlabelled.
    """
    return int((~matching.is_right & (matching.said != "")).sum()) + len(_missed(matching))


def confusions(matching: Matching, spelling: Mapping[str, str]) -> Counter[tuple[str, str]]:
    """Counts the false labels by (true class, predicted class), as the report words them.

    `spelling` maps each class's `name_key` to the name to show.
    """
    truth, counts = matching.truth, Counter[tuple[str, str]]()
    wrong = ~matching.is_right
    boxes = matching.predicted.boxes[matching.rows[wrong]]
    overlaps = np.pad(iou(boxes, truth.boxes), ((0, 0), (0, 1)))  # There may be no true box.
    for label, overlap in zip(matching.said[wrong].tolist(), overlaps, strict=True):
        nearest, best = int(overlap.argmax()), overlap.max()
        name = spelling[truth.names[nearest]] if best >= _NEAR else ""
        label = spelling.get(label, "")
        if not label:
            if best >= IOU and matching.is_known[nearest]:
                counts[name, "unknown"] += 1
        elif name == label:
            counts[name, f"{label}, {'a second time' if best >= IOU else 'in a poor box'}"] += 1
        else:
            counts[name if best >= IOU else "no labelled object", label] += 1
    return counts


def draw_mistakes(
    pixels: Array, matching: Matching, spelling: Mapping[str, str], width: int
) -> Array:
    """Draws each box in the colour of its outcome, errors on top, at `width` pixels."""
    truth, predicted, scale = matching.truth, matching.predicted, width / pixels.shape[1]
    marks = [
        (_MISSED, truth.boxes[row], f"missed {spelling[truth.names[row]]}")
        for row in _missed(matching)
    ]
    for row, label, is_right in zip(matching.rows, matching.said, matching.is_right, strict=True):
        outcome = _RIGHT if is_right else _FALSE if label else _UNLABELLED
        name = "false " * (outcome == _FALSE) + spelling.get(label, "unknown")
        marks.append((outcome, predicted.boxes[row], f"{name} {predicted.score[row]:.2f}"))
    marks.sort(key=lambda mark: (_UNLABELLED, _RIGHT, _MISSED, _FALSE).index(mark[0]))
    outcomes = np.array([outcome for outcome, _, _ in marks], int)
    boxes = np.reshape([box for _, box, _ in marks], (-1, 4)) * scale
    small = resize(pixels, width, max(1, round(pixels.shape[0] * scale)))
    return annotate(small, boxes, outcomes, [text for _, _, text in marks], _COLOURS)
