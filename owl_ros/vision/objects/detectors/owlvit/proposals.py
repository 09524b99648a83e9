"""Picks OWL-ViT's boxes that may be objects, and computes the features that calibrate them."""

from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import area, margin, non_max_suppression
from owl_ros.vision.objects.detectors.owlvit.constants import C
from owl_ros.vision.objects.detectors.owlvit.raw_scores import RawScores
from owl_ros.vision.objects.detectors.owlvit.word_scores import WordScores


@dataclass(frozen=True, eq=False)
class ScoredBoxes:
    """The n boxes of a frame that score high enough for any word, with their scores.

    Attributes:
        boxes: (n, 4) in fractions of the frame's sides.
        embeddings: (n, d) of unit length.
        support: (n,) how many of all the network's boxes coincide with each.
    """

    boxes: Array
    embeddings: Array
    word_scores: WordScores
    raw: RawScores
    support: Array

    @property
    def private_boxes(self) -> Array:
        """The boxes that may show a `never_learn` class."""
        return self.boxes[self.word_scores.private >= C.presence_score]


@dataclass(frozen=True, eq=False)
class Proposals:
    """The m boxes of a frame that may show objects of one kind, known or unknown, best first.

    Attributes:
        rows: (m,) their indices among the frame's boxes.
        features: (m, features) in the order of `confidence.FEATURES`.
    """

    rows: Array
    features: Array


def propose(found: ScoredBoxes, floor: float = C.min_known_score) -> tuple[Proposals, Proposals]:
    """The proposals of known objects, and those of unknown ones. A box may be among both.

    `floor` is the raw score that a known proposal needs.
    """
    boxes, embeddings, words, raw = found.boxes, found.embeddings, found.word_scores, found.raw
    best, score = raw.known.argmax(axis=1), raw.known.max(axis=1)
    family = words.family.max(axis=1)
    may_be_new = raw.other > np.max([raw.background, C.unknown_ratio * family], axis=0)
    may_be_new &= (raw.other >= C.min_unknown_score) & (area(boxes) < C.max_area)
    known = raw.known_rows(floor)
    unknown = non_max_suppression(raw.other, may_be_new, raw.overlaps > C.same_iou)

    every, strength = np.arange(len(boxes)), np.maximum(score, raw.other)
    person = np.maximum(words.body, words.clothing)
    scores = [words.competitor, words.runner_up, words.anything, words.scenery, words.part]
    side, elongation = np.log(area(boxes)) / 2, np.abs(np.log(boxes[:, 2] / boxes[:, 3]))
    # The features that depend on no other box: `FEATURES` from "rival" to "touches_edge"
    individual = np.column_stack(
        [*map(_log, [*scores, person, family]), side, elongation, margin(boxes) < C.edge]
    )

    def features(rows: Array, own: Array, classes: Array) -> Array:
        """The features of the proposals `rows`, given every box's (n,) score and class."""
        overlap, inside, around = raw.overlaps[rows], raw.inside[rows], raw.inside.T[rows]
        cosine = np.clip(embeddings[rows] @ embeddings.T, 0, 1)
        better = np.isin(every, rows) & (own > own[rows, None]) & (classes == classes[rows, None])
        others = np.isin(every, [*known, *unknown]) & (overlap < C.distinct_iou)
        any_better = others & (strength > strength[rows, None])
        contained = others & (around > C.contained_fraction) & (cosine > C.contained_cosine)
        return np.column_stack(
            [
                _log(own[rows]),
                individual[rows],
                _row_max(better * overlap),
                _row_max(better * inside * cosine),
                _row_max(better * around * cosine),
                _row_max(any_better * inside),
                _row_max(any_better * around),
                _log(_row_max(((overlap > C.same_iou) & (every != rows[:, None])) * own)),
                _log(_row_max(contained * strength)),
                _log(_row_max((cosine > C.similar_cosine) * own)) - _log(own[rows]),
                np.log(found.support[rows]),
                np.log1p(any_better.sum(axis=1)),
            ]
        )

    return (
        Proposals(known, features(known, score, best)),
        Proposals(unknown, features(unknown, raw.other, np.zeros_like(best))),
    )


def _log(scores: Array) -> Array:
    """The logarithm of scores, with an offset that keeps it finite at 0."""
    return np.log(scores + 0.01)


def _row_max(values: Array) -> Array:
    return values.max(axis=1, initial=0)
