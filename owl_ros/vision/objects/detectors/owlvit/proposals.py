"""OWL-ViT's boxes that may be objects, with the cues from which their scores are calibrated."""

from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import area, margin, non_max_suppression
from owl_ros.vision.objects.detectors.owlvit.raw_scores import SAME, WHOLE_FRAME, RawScores
from owl_ros.vision.objects.detectors.owlvit.word_scores import WordScores

KNOWN_FLOOR, UNKNOWN_FLOOR = 0.05, 0.03  # Raw scores, which the calibration was fitted down to
_OUTSCORED = 0.7  # Of a known class's score, below which a box is no unknown thing
_DISTINCT = 0.65  # The IoU below which two proposals are of different things
_WITHIN = 0.8  # The share of a box that must lie in another
_SIMILAR, _VERY_SIMILAR = 0.5, 0.7  # Cosines of the detector's embeddings
_EDGE = 0.01  # Of the frame's side


@dataclass(frozen=True, eq=False)
class Proposals:
    """Rows of a frame's boxes, best first, and their (rows, CUES) cues."""

    rows: Array
    features: Array


def propose(
    boxes: Array,
    embeddings: Array,
    word_scores: WordScores,
    raw: RawScores,
    support: Array,
    known_floor: float = KNOWN_FLOOR,
) -> tuple[Proposals, Proposals]:
    """The proposals of known objects, and those of unknown ones. A box may be among both.

    `boxes` are in shares of the frame's sides, and `support` is the cue of that name.
    """
    best, score = raw.known.argmax(axis=1), raw.known.max(axis=1)
    family = word_scores.family.max(axis=1)
    may_be_new = raw.other > np.max([raw.background, _OUTSCORED * family], axis=0)
    may_be_new &= (raw.other >= UNKNOWN_FLOOR) & (area(boxes) < WHOLE_FRAME)
    known = raw.known_rows(known_floor)
    unknown = non_max_suppression(raw.other, may_be_new, raw.overlaps > SAME)

    every, strength = np.arange(len(boxes)), np.maximum(score, raw.other)
    words = [
        word_scores.rival,
        word_scores.runner_up,
        word_scores.anything,
        word_scores.scenery,
        word_scores.part,
    ]
    alone = np.column_stack(
        [
            *map(_log, [*words, np.maximum(word_scores.body, word_scores.clothing), family]),
            np.log(area(boxes)) / 2,
            np.abs(np.log(boxes[:, 2] / boxes[:, 3])),
            margin(boxes) < _EDGE,
        ]
    )

    def features(rows: Array, own: Array, classes: Array) -> Array:
        overlap, inside, around = raw.overlaps[rows], raw.shares[rows], raw.shares.T[rows]
        likeness = np.clip(embeddings[rows] @ embeddings.T, 0, 1)
        better = np.isin(every, rows) & (own > own[rows, None]) & (classes == classes[rows, None])
        others = np.isin(every, [*known, *unknown]) & (overlap < _DISTINCT)
        any_better = others & (strength > strength[rows, None])
        return np.column_stack(
            [
                _log(own[rows]),
                alone[rows],
                _most(better * overlap),
                _most(better * inside * likeness),
                _most(better * around * likeness),
                _most(any_better * inside),
                _most(any_better * around),
                _log(_most(((overlap > SAME) & (every != rows[:, None])) * own)),
                _log(_most((others & (around > _WITHIN) & (likeness > _SIMILAR)) * strength)),
                _log(_most((likeness > _VERY_SIMILAR) * own)) - _log(own[rows]),
                np.log(support[rows]),
                np.log1p(any_better.sum(axis=1)),
            ]
        )

    return (
        Proposals(known, features(known, score, best)),
        Proposals(unknown, features(unknown, raw.other, np.zeros_like(best))),
    )


def _log(scores: Array) -> Array:
    return np.log(scores + 0.01)


def _most(values: Array) -> Array:
    return values.max(axis=1, initial=0)
