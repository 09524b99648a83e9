"""From OWL-ViT's outputs for a frame to the objects in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, Arrays, usable
from owl_ros.vision.boxes import around, clip, iou, suppress
from owl_ros.vision.objects.confidence import Confidence
from owl_ros.vision.objects.decision import PRESENT, RawScores, decide
from owl_ros.vision.objects.detections import Detections
from owl_ros.vision.objects.lexicon import Answers, Lexicon
from owl_ros.vision.objects.naming import Namer
from owl_ros.vision.objects.proposals import KNOWN_FLOOR, Proposals, propose
from owl_ros.vision.objects.text import Text
from owl_ros.vision.objects.words import Entry
from owl_ros.vision.regions import Queries, Ranking

_THINNEST = 1e-3
_FAINTEST = 0.02  # A box whose every raw score is lower decides nothing.
_ONE_OBJECT = 0.6  # The IoU from which two boxes are one object, whatever their classes
_TRACKED = 0.15  # The probability from which a box is worth a track, which may yet confirm it


@dataclass(frozen=True, eq=False)
class ScoredBoxes:
    """The n boxes of a frame that any word responds to.

    Attributes:
        boxes: (n, 4) in shares of the frame's sides.
        points: (n, d) unit embeddings.
        support: (n,) how many of all the network's boxes coincide with each.
    """

    boxes: Array
    points: Array
    answers: Answers
    raw: RawScores
    support: Array

    def propose(self, known_floor: float = KNOWN_FLOOR) -> tuple[Proposals, Proposals]:
        return propose(self.boxes, self.points, self.answers, self.raw, self.support, known_floor)

    @property
    def private_boxes(self) -> Array:
        return self.boxes[self.answers.private >= PRESENT]


class OpenVocabulary:
    """OWL-ViT's head. A box's logit for a text is (their embeddings' cosine + `shift`) × `scale`.

    `min_objectness` is the profile's. With a `confidence`, the scores are probabilities.
    """

    def __init__(
        self,
        text: Text,
        vocabulary: Sequence[Entry],
        min_objectness: float,
        confidence: Confidence | None = None,
    ) -> None:
        self._text, self._vocabulary = text, vocabulary
        self._min_objectness, self._confidence = min_objectness, confidence
        self._namer = Namer(text, vocabulary)
        self._lexicon: tuple[tuple, Lexicon] | None = None  # With the names that it was made for

    def detect(self, outputs: Arrays, queries: Queries, min_objectness: float) -> Detections:
        """A raw threshold of 0, here or in the queries, leaves the choice to the profile."""
        least = min_objectness or self._min_objectness
        found = self.score(outputs, queries, min(least, queries.threshold or 1))
        if self._confidence:
            return _calibrated(found, self._confidence, queries, min_objectness)
        rows = decide(found.boxes, found.points, found.raw, queries.threshold, least)
        known = found.raw.known[rows]
        objectness = np.maximum(known.max(axis=1), found.raw.other[rows])
        certain = np.ones(len(rows), bool)
        return Detections(
            found.boxes[rows], found.points[rows], known, objectness, certain, found.private_boxes
        )

    def suggest(self, points: Array, queries: Queries) -> list[str]:
        return self._namer.suggest(points, queries.classes)

    def score(self, outputs: Arrays, queries: Queries, floor: float = 1.0) -> ScoredBoxes:
        """Scores every box against every word. Boxes down to the raw `floor` are kept."""
        names = queries.classes, queries.never_learn
        if not self._lexicon or self._lexicon[0] != names:
            self._lexicon = names, Lexicon(self._text, queries, self._vocabulary)
        lexicon = self._lexicon[1]
        centred, points, shift, scale = (
            outputs[name][0] for name in ("boxes", "embedding", "shift", "scale")
        )
        every = clip(around(centred[:, :2], centred[:, 2:]), 1, 1)
        sound = usable(points) & (every[:, 2:].min(axis=1) > _THINNEST) & np.isfinite(shift * scale)
        every, points = every[sound], points[sound]
        scores = vars(lexicon.answer(points, shift[sound], scale[sound]))
        heard = np.column_stack(list(scores.values())).max(axis=1) >= min(_FAINTEST, floor)
        boxes, answers = every[heard], Answers(**{name: s[heard] for name, s in scores.items()})
        raw = RawScores.of(boxes, answers, lexicon.is_listed, self._min_objectness)
        support = (iou(boxes, every) > _ONE_OBJECT).sum(axis=1)
        return ScoredBoxes(boxes, points[heard], answers, raw, support)


def _calibrated(
    found: ScoredBoxes, confidence: Confidence, queries: Queries, min_objectness: float
) -> Detections:
    """One box for each object, with the best probabilities of all the proposals on that object."""
    raw, floor = found.raw, queries.min_score or confidence.min_score
    known, unknown = found.propose(min(queries.threshold or 1, KNOWN_FLOOR))
    classes, as_known = raw.known[known.rows].argmax(axis=1), confidence.known(known.cues)
    ranking = Ranking(found.boxes[known.rows], classes, as_known)

    rows = np.concatenate([known.rows, unknown.rows])
    objectness = np.concatenate([as_known, confidence.unknown(unknown.cues)])
    scores = np.zeros((len(rows), len(queries.classes)))
    scores[np.arange(len(classes)), classes] = as_known
    is_known = np.arange(len(rows)) < len(classes)
    limit = np.where(is_known, queries.threshold, min_objectness)
    certain = (limit > 0) & (
        np.where(is_known, raw.known[rows].max(axis=1), raw.sized[rows]) >= limit
    )
    eligible = certain | ((limit == 0) & (objectness >= min(_TRACKED, floor)))

    leads = is_known & (certain | (objectness >= floor))  # Its own box fits a known object best.
    order = np.flatnonzero(eligible)
    order = order[np.argsort(-(objectness + leads)[order], kind="stable")]
    same = raw.overlaps[np.ix_(rows[order], rows[order])] > _ONE_OBJECT
    kept = suppress(same)
    groups = [order[members] for members in same[kept]]
    return Detections(
        found.boxes[rows[order[kept]]],
        found.points[rows[order[kept]]],
        np.reshape([scores[group].max(axis=0) for group in groups], (-1, scores.shape[1])),
        np.array([objectness[group].max() for group in groups]),
        np.array([certain[group].any() for group in groups], bool),
        found.private_boxes,
        ranking,
    )
