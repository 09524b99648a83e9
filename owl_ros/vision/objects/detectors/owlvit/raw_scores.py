"""The decision on each of OWL-ViT's boxes, by raw scores: known, unknown or background."""

from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import area, inside, iou, non_max_suppression
from owl_ros.vision.objects.detectors.base import MAX_OBJECTS
from owl_ros.vision.objects.detectors.owlvit.word_scores import WordScores

SAME = 0.5  # The IoU from which two boxes are of one object
PRESENT = 0.05  # The score from which a person, or a `never_learn` class, may be there
WHOLE_FRAME = 0.9
_TWIN = 0.7  # The IoU from which two boxes add nothing. A rider and a horse may reach SAME.
# A box echoes one that is this much surer, this close by cosine, and this far inside or around it.
_ECHO, _AKIN, _WITHIN = 3.0, 0.45, 0.9
_MOSTLY = 0.8  # The share of a box that is inside another, from which it may be a piece of that
_LEAD = 0.85  # Of the best rival's score, which a class's family must reach
_EXPLAINED = 0.7  # Of an unknown box's score. Its hundreds of words have more luck than these few.
_SMALL = 0.15  # Of the frame's side. A smaller unknown object needs a score higher in proportion.


@dataclass(frozen=True, eq=False)
class RawScores:
    """What the words' scores add up to, for each of n boxes.

    Attributes:
        known: (n, classes). 0 where a word for another thing, or for scenery, has won.
        other: (n,) as a thing of no known class.
        sized: (n,) the same, lowered for small boxes. `min_objectness` is on this scale.
        background: (n,) as scenery, a part of a larger object, or a person's body or clothing.
        overlaps: (n, n) IoU.
        shares: (n, n) the share of each row's box that lies in each column's.
    """

    known: Array
    other: Array
    sized: Array
    background: Array
    overlaps: Array
    shares: Array

    @classmethod
    def of(
        cls, boxes: Array, word_scores: WordScores, is_listed: Array, least: float
    ) -> "RawScores":
        """A box with a score of `least` can have parts. `is_listed` is the lexicon's."""
        overlaps, shares = iou(boxes, boxes), inside(boxes, boxes)
        # The network often gives one object several boxes, so the rivals on all of them count.
        rival, runner_up = (
            ((overlaps > SAME) * scores).max(axis=1, initial=0, keepdims=True)
            for scores in (word_scores.rival, word_scores.runner_up)
        )
        contest = np.maximum(np.where(is_listed, rival, runner_up), word_scores.scenery[:, None])
        known = np.sqrt(
            word_scores.own * word_scores.family
        )  # Two classes of one family still differ.
        known *= word_scores.family >= _LEAD * contest

        worn = (shares[:, word_scores.person >= PRESENT] > _MOSTLY).any(axis=1)
        other = np.maximum(word_scores.rival, word_scores.clothing * ~worn)
        is_object = np.maximum(word_scores.family.max(axis=1), other) >= least
        is_piece = ((shares > _MOSTLY) & (overlaps <= _TWIN) & is_object).any(axis=1)
        background = np.max(
            [
                word_scores.scenery,
                word_scores.body,
                word_scores.clothing * worn,
                word_scores.part * is_piece,
            ],
            axis=0,
        )
        sized = other * np.minimum(np.sqrt(area(boxes)) / _SMALL, 1)
        return cls(known, other, sized, background, overlaps, shares)

    def known_rows(self, threshold: float) -> Array:
        """The boxes of known objects, best first, after suppression within each class."""
        best, score = self.known.argmax(axis=1), self.known.max(axis=1)
        return non_max_suppression(
            score, score >= threshold, (self.overlaps > SAME) & (best[:, None] == best)
        )


def decide(
    boxes: Array, embeddings: Array, raw: RawScores, threshold: float, min_objectness: float
) -> Array:
    """The rows that show objects, known ones first. `boxes` are in shares of the frame's sides."""
    known, score, other = raw.known_rows(threshold), raw.known.max(axis=1), raw.other
    plausible = (
        (raw.sized >= min_objectness)
        & (_EXPLAINED * other > raw.background)
        & (area(boxes) < WHOLE_FRAME)
        & (score < threshold)
        & (raw.overlaps[:, known] <= _TWIN).all(axis=1)
    )
    nested = ((raw.shares > _WITHIN) | (raw.shares.T > _WITHIN)) & (
        embeddings @ embeddings.T > _AKIN
    )
    echoes = nested & (_ECHO * other[:, None] < other)
    rows = np.concatenate(
        [known, non_max_suppression(other, plausible, (raw.overlaps > SAME) | echoes)]
    )
    return rows[np.sort(np.argsort(-np.maximum(score, other)[rows], kind="stable")[:MAX_OBJECTS])]
