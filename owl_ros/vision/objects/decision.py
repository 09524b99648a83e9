"""The open-world decision on each of the network's boxes: known, unknown or background."""

from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.boxes import area, inside, iou, suppress
from owl_ros.vision.objects.lexicon import Answers

MAX_OBJECTS = 50
_SAME = 0.5  # The IoU from which two boxes are of one object
_TWIN = 0.7  # And from which they add nothing to each other. A rider and a horse may reach _SAME.
# A box echoes one that is this much surer, this close by cosine, and this far inside or around it.
_ECHO, _AKIN, _WITHIN = 3.0, 0.45, 0.9
_MOSTLY = 0.8  # The share of a box that is inside another, from which it may be a piece of that
_LEAD = 0.85  # Of the best rival's score, which a class's family must reach
_EXPLAINED = 0.7  # Of an unknown box's score. Its hundreds of words have more luck than these few.
_WHOLE_FRAME = 0.9
_SMALL = 0.15  # Of the frame's side. A smaller unknown object needs a score higher in proportion.
_PRESENT = 0.05  # The score from which a person, or a `never_learn` class, may be there


@dataclass(frozen=True, eq=False)
class Decision:
    rows: Array  # The boxes that show objects, known ones first
    known_scores: Array  # For each of those and each class. 0 where a rival has won.
    objectness: Array
    private: Array  # The boxes that may show a `never_learn` class, whether reported or not


def decide(
    boxes: Array, points: Array, answers: Answers, threshold: float, min_objectness: float
) -> Decision:
    """`boxes` are in shares of the frame's sides."""
    overlaps, shares = iou(boxes, boxes), inside(boxes, boxes)
    same = overlaps > _SAME
    # The network often gives one object several boxes, so the rivals on all of them count.
    contest = np.maximum((same * answers.rival).max(axis=1, initial=0), answers.scenery)
    scores = np.sqrt(answers.own * answers.family)  # Two classes of one family still differ.
    scores *= answers.family >= _LEAD * contest[:, None]
    best, score = scores.argmax(axis=1), scores.max(axis=1)
    known = best_of(score, score >= threshold, same & (best[:, None] == best))

    worn = (shares[:, answers.person >= _PRESENT] > _MOSTLY).any(axis=1)
    other = np.maximum(answers.rival, answers.clothing * ~worn)
    is_object = np.maximum(answers.family.max(axis=1), other) >= min_objectness
    pieces = (
        (shares > _MOSTLY) & (overlaps <= _TWIN) & is_object
    )  # Each row's box, of each column's
    explained = [
        answers.scenery,
        answers.body,
        answers.clothing * worn,
        answers.part * pieces.any(axis=1),
    ]
    plausible = (
        (other * np.minimum(np.sqrt(area(boxes)) / _SMALL, 1) >= min_objectness)
        & (_EXPLAINED * other > np.max(explained, axis=0))
        & (area(boxes) < _WHOLE_FRAME)
        & (score < threshold)
        & (overlaps[:, known] <= _TWIN).all(axis=1)
    )
    nested = ((shares > _WITHIN) | (shares.T > _WITHIN)) & (points @ points.T > _AKIN)
    echoes = nested & (_ECHO * other[:, None] < other)
    unknown = best_of(other, plausible, same | echoes)

    objectness = np.maximum(score, other)
    rows = np.concatenate([known, unknown])
    if len(rows) > MAX_OBJECTS:
        rows = rows[np.sort(np.argsort(-objectness[rows], kind="stable")[:MAX_OBJECTS])]
    private = np.flatnonzero(answers.private >= _PRESENT)
    return Decision(rows, scores[rows], objectness[rows], private)


def best_of(scores: Array, chosen: Array, rivals: Array) -> Array:
    """Non-maximum suppression among the chosen rows."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return rows[suppress(rivals[np.ix_(rows, rows)])]
