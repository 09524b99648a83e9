"""From OWL-ViT's outputs for a frame to the objects in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, Arrays, usable
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.image.boxes import around, clip, iou, suppress
from owl_ros.vision.objects.detectors.base import Detections, Detector, DetectorSpec
from owl_ros.vision.objects.detectors.owlvit.confidence import Confidence
from owl_ros.vision.objects.detectors.owlvit.proposals import KNOWN_FLOOR, Proposals, propose
from owl_ros.vision.objects.detectors.owlvit.raw_scores import PRESENT, RawScores, decide
from owl_ros.vision.objects.detectors.owlvit.word_scores import WordScorer, WordScores
from owl_ros.vision.regions import Queries, Ranking
from owl_ros.vision.text.encoder import TextEncoder, TextFiles
from owl_ros.vision.text.naming import Namer
from owl_ros.vision.text.words import Entry, read_vocabulary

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
    embeddings: Array
    word_scores: WordScores
    raw: RawScores
    support: Array

    def propose(self, known_floor: float = KNOWN_FLOOR) -> tuple[Proposals, Proposals]:
        return propose(
            self.boxes, self.embeddings, self.word_scores, self.raw, self.support, known_floor
        )

    @property
    def private_boxes(self) -> Array:
        return self.boxes[self.word_scores.private >= PRESENT]


class OwlVitSpec(DetectorSpec):
    """OWL-ViT's entry in a profile.

    Attributes:
        text: The files of its text tower.
        confidence: Turns raw scores into probabilities. Without it, labels have the raw scores.
    """

    text: TextFiles
    confidence: Confidence | None = None

    @property
    def files(self) -> list[str]:
        return [*super().files, *self.text.files]

    @property
    def min_score(self) -> float:
        return self.confidence.min_score if self.confidence else 0.0

    def text_encoder(self, folder: Path) -> TextEncoder:
        return TextEncoder(folder, self.text)

    def open(self, extractor: Extractor) -> Detector:
        text, vocabulary = (
            self.text_encoder(extractor.folder),
            read_vocabulary(extractor.settings.vocabulary),
        )
        return OwlVitDetector(text, vocabulary, self.min_objectness, self.confidence)


class OwlVitDetector(Detector):
    """OWL-ViT's head. A box's logit for a text is (their embeddings' cosine + `shift`) × `scale`.

    `min_objectness` is the profile's. With a `confidence`, the scores are probabilities.
    """

    def __init__(
        self,
        text: TextEncoder,
        vocabulary: Sequence[Entry],
        min_objectness: float,
        confidence: Confidence | None = None,
    ) -> None:
        self._text, self._vocabulary = text, vocabulary
        self._min_objectness, self._confidence = min_objectness, confidence
        self._namer = Namer(text, vocabulary)
        self._scorer: tuple[tuple, WordScorer] | None = None  # With the names that it was made for

    def detect(self, outputs: Arrays, queries: Queries, min_objectness: float) -> Detections:
        """A raw threshold of 0, here or in the queries, leaves the choice to the profile."""
        least = min_objectness or self._min_objectness
        found = self.score(outputs, queries, min(least, queries.threshold or 1))
        if self._confidence:
            return _calibrated(found, self._confidence, queries, min_objectness)
        rows = decide(found.boxes, found.embeddings, found.raw, queries.threshold, least)
        known = found.raw.known[rows]
        objectness = np.maximum(known.max(axis=1), found.raw.other[rows])
        certain = np.ones(len(rows), bool)
        return Detections(
            found.boxes[rows],
            found.embeddings[rows],
            known,
            objectness,
            certain,
            found.private_boxes,
        )

    def suggest(self, embeddings: Array, queries: Queries) -> list[str]:
        return self._namer.suggest(embeddings, queries.classes)

    def score(self, outputs: Arrays, queries: Queries, floor: float = 1.0) -> ScoredBoxes:
        """Scores every box against every word. Boxes down to the raw `floor` are kept."""
        names = queries.classes, queries.never_learn
        if not self._scorer or self._scorer[0] != names:
            self._scorer = names, WordScorer(self._text, queries, self._vocabulary)
        scorer = self._scorer[1]
        centred, embeddings, shift, scale = (
            outputs[name][0] for name in ("boxes", "embedding", "shift", "scale")
        )
        every = clip(around(centred[:, :2], centred[:, 2:]), 1, 1)
        sound = (
            usable(embeddings) & (every[:, 2:].min(axis=1) > _THINNEST) & np.isfinite(shift * scale)
        )
        every, embeddings = every[sound], embeddings[sound]
        scores = vars(scorer.answer(embeddings, shift[sound], scale[sound]))
        heard = np.column_stack(list(scores.values())).max(axis=1) >= min(_FAINTEST, floor)
        boxes, word_scores = (
            every[heard],
            WordScores(**{name: s[heard] for name, s in scores.items()}),
        )
        raw = RawScores.of(boxes, word_scores, scorer.is_listed, self._min_objectness)
        support = (iou(boxes, every) > _ONE_OBJECT).sum(axis=1)
        return ScoredBoxes(boxes, embeddings[heard], word_scores, raw, support)


def _calibrated(
    found: ScoredBoxes, confidence: Confidence, queries: Queries, min_objectness: float
) -> Detections:
    """One box for each object, with the best probabilities of all the proposals on that object."""
    raw, floor = found.raw, queries.min_score or confidence.min_score
    known, unknown = found.propose(min(queries.threshold or 1, KNOWN_FLOOR))
    classes, as_known = raw.known[known.rows].argmax(axis=1), confidence.known(known.features)
    ranking = Ranking(found.boxes[known.rows], classes, as_known)

    rows = np.concatenate([known.rows, unknown.rows])
    objectness = np.concatenate([as_known, confidence.unknown(unknown.features)])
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
        found.embeddings[rows[order[kept]]],
        np.reshape([scores[group].max(axis=0) for group in groups], (-1, scores.shape[1])),
        np.array([objectness[group].max() for group in groups]),
        np.array([certain[group].any() for group in groups], bool),
        found.private_boxes,
        ranking,
    )
