"""Combines word scores into raw scores as known, unknown and background, and selects by them."""

from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import area, inside, iou, non_max_suppression
from owl_ros.vision.objects.detectors.base import MAX_OBJECTS
from owl_ros.vision.objects.detectors.owlvit.constants import C
from owl_ros.vision.objects.detectors.owlvit.word_scores import WordScores


@dataclass(frozen=True, eq=False)
class RawScores:
    """The uncalibrated scores, from 0 to 1, of n boxes, and how the boxes overlap.

    Attributes:
        known: (n, classes). It is 0 where a word for another thing, or for scenery, has won.
        other: (n,) as an object of no known class.
        sized: (n,) the same, lowered for small boxes. `min_objectness` is on this scale.
        background: (n,) as scenery, a part of a larger object, or a person's body or clothing.
        overlaps: (n, n) IoU.
        inside: (n, n) the fraction of each row's box that lies in each column's.
    """

    known: Array
    other: Array
    sized: Array
    background: Array
    overlaps: Array
    inside: Array

    @classmethod
    def of(cls, boxes: Array, words: WordScores, is_listed: Array, min_score: float) -> "RawScores":
        """Computes the scores of (n, 4) boxes, in fractions of the frame's sides.

        Args:
            is_listed: `WordScorer.is_listed`. An unlisted class only has to beat the runner-up,
                since the best word may describe the same object.
            min_score: The score from which a box is an object, which others can be parts of.
        """
        overlaps, inside_of = iou(boxes, boxes), inside(boxes, boxes)
        # The network often gives one object several boxes, so the competitors on all of them count.
        competitor, runner_up = (
            ((overlaps > C.same_iou) * scores).max(axis=1, initial=0, keepdims=True)
            for scores in (words.competitor, words.runner_up)
        )
        to_beat = np.maximum(np.where(is_listed, competitor, runner_up), words.scenery[:, None])
        known = np.sqrt(words.own * words.family)  # Two classes of one family still differ.
        known *= words.family >= C.family_ratio * to_beat

        within = inside_of > C.part_fraction
        is_worn = within[:, words.person >= C.presence_score].any(axis=1)
        other = np.maximum(words.competitor, words.clothing * ~is_worn)
        is_object = np.maximum(words.family.max(axis=1), other) >= min_score
        is_part = (within & (overlaps <= C.duplicate_iou) & is_object).any(axis=1)
        no_object = [words.scenery, words.body, words.clothing * is_worn, words.part * is_part]
        sized = other * np.minimum(np.sqrt(area(boxes)) / C.small_side, 1)
        return cls(known, other, sized, np.max(no_object, axis=0), overlaps, inside_of)

    def known_rows(self, threshold: float) -> Array:
        """The indices of known objects' boxes, best first, after suppression within each class."""
        best, score = self.known.argmax(axis=1), self.known.max(axis=1)
        conflicts = (self.overlaps > C.same_iou) & (best[:, None] == best)
        return non_max_suppression(score, score >= threshold, conflicts)


def decide(
    boxes: Array, embeddings: Array, raw: RawScores, threshold: float, min_objectness: float
) -> Array:
    """The indices of the boxes to report, known ones first, for a profile without a calibration.

    Args:
        boxes: (n, 4) in fractions of the frame's sides.
        embeddings: (n, d) of unit length.
        threshold: The raw score that a known box needs.
        min_objectness: The `sized` score that an unknown box needs.
    """
    known, score, other = raw.known_rows(threshold), raw.known.max(axis=1), raw.other
    plausible = (
        (raw.sized >= min_objectness)
        & (C.background_ratio * other > raw.background)
        & (area(boxes) < C.max_area)
        & (score < threshold)
        & (raw.overlaps[:, known] <= C.duplicate_iou).all(axis=1)
    )
    nested = np.maximum(raw.inside, raw.inside.T) > C.nested_fraction
    similar = embeddings @ embeddings.T > C.nested_cosine
    duplicates = nested & similar & (C.nested_score_ratio * other[:, None] < other)
    unknown = non_max_suppression(other, plausible, (raw.overlaps > C.same_iou) | duplicates)
    rows = np.concatenate([known, unknown])
    return rows[np.sort(np.argsort(-np.maximum(score, other)[rows], kind="stable")[:MAX_OBJECTS])]
