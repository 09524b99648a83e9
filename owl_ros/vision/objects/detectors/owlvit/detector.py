"""The OWL-ViT detector, which turns the network's outputs for a frame into detections.

Each box is scored against words (word_scores.py), and those scores are combined (raw_scores.py). A
calibrated profile then makes proposals (proposals.py) and gives them probabilities (confidence.py).
Any other selects boxes by their raw scores.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

from owl_ros.arrays import Array, Arrays, usable
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.image.boxes import around, clip, iou, suppress
from owl_ros.vision.objects.detectors.base import Detections, Detector, DetectorSpec
from owl_ros.vision.objects.detectors.owlvit.confidence import Confidence
from owl_ros.vision.objects.detectors.owlvit.constants import C
from owl_ros.vision.objects.detectors.owlvit.proposals import ScoredBoxes, propose
from owl_ros.vision.objects.detectors.owlvit.raw_scores import RawScores, decide
from owl_ros.vision.objects.detectors.owlvit.word_scores import WordScorer, WordScores
from owl_ros.vision.regions import Queries, Ranking
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.text.encoder import TextEncoder, TextFiles
from owl_ros.vision.text.naming import Namer
from owl_ros.vision.text.words import Entry, read_vocabulary

_PATCH_SIDE = 32  # Pixels


class Preset(BaseModel):
    """A smaller input for OWL-ViT, whose time grows with the number of 32-pixel patches.

    Attributes:
        size, short_side: As in `Backbone`.
        confidence: The calibration for this input.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: int
    short_side: int
    confidence: Confidence


class OwlVitSpec(DetectorSpec):
    """OWL-ViT's entry in a profile.

    Attributes:
        text: The files of its text tower.
        confidence: Turns raw scores into probabilities. Without it, labels have the raw scores.
        presets: By `quality`, if its graph takes other sizes. `best` is the profile as it stands.
    """

    text: TextFiles
    confidence: Confidence | None = None
    presets: dict[str, Preset] | None = None

    @property
    def files(self) -> list[str]:
        return [*super().files, *self.text.files]

    @property
    def min_score(self) -> float:
        return self.confidence.min_score if self.confidence else 0.0

    def variants(self, backbone: Backbone) -> dict[str, Backbone]:
        smaller = {
            quality: backbone.model_copy(update=preset.model_dump(exclude={"confidence"}))
            for quality, preset in (self.presets or {}).items()
        }
        return smaller and {**smaller, "best": backbone}

    def text_encoder(self, folder: Path) -> TextEncoder:
        return TextEncoder(folder, self.text)

    def open(self, extractor: Extractor) -> Detector:
        text = self.text_encoder(extractor.folder)
        vocabulary = read_vocabulary(extractor.settings.vocabulary)
        presets = (self.presets or {}).values()
        others = {p.size * p.short_side // _PATCH_SIDE**2: p.confidence for p in presets}
        return OwlVitDetector(text, vocabulary, self.min_objectness, self.confidence, others)


class OwlVitDetector(Detector):
    """Finds objects by comparing OWL-ViT's box embeddings with the embeddings of words.

    A box's logit for a text is (their embeddings' cosine + `shift`) × `scale`, where the network
    gives `shift` and `scale` for each box. `min_objectness` is the profile's default. With a
    `confidence`, the scores are probabilities. `by_patches` replaces it for inputs with these
    numbers of patches.
    """

    def __init__(
        self,
        text: TextEncoder,
        vocabulary: Sequence[Entry],
        min_objectness: float,
        confidence: Confidence | None = None,
        by_patches: Mapping[int, Confidence] | None = None,
    ) -> None:
        self._by_patches = by_patches or {}
        self._text, self._vocabulary = text, vocabulary
        self._min_objectness, self._confidence = min_objectness, confidence
        self._namer = Namer(text, vocabulary)
        self._scorer: tuple[tuple, WordScorer] | None = None  # With the names that it was made for

    def detect(self, outputs: Arrays, queries: Queries, min_objectness: float) -> Detections:
        """The objects in one frame's outputs.

        A raw threshold of 0, as `min_objectness` or in the queries, leaves the choice to the
        profile.
        """
        min_unknown = min_objectness or self._min_objectness
        found = self.score(outputs, queries, min(min_unknown, queries.threshold or 1))
        if confidence := self._by_patches.get(outputs["boxes"].shape[1], self._confidence):
            return _calibrated(found, confidence, queries, min_objectness)
        rows = decide(found.boxes, found.embeddings, found.raw, queries.threshold, min_unknown)
        boxes, embeddings, known = found.boxes[rows], found.embeddings[rows], found.raw.known[rows]
        objectness = np.maximum(known.max(axis=1), found.raw.other[rows])
        certain = np.ones(len(rows), bool)
        return Detections(boxes, embeddings, known, objectness, certain, found.private_boxes)

    def suggest(self, embeddings: Array, queries: Queries) -> list[str]:
        return self._namer.suggest(embeddings, queries.classes)

    def score(self, outputs: Arrays, queries: Queries, floor: float = 1.0) -> ScoredBoxes:
        """Scores every valid box against every word, and drops those that match none.

        A `floor` below `C.min_word_score` keeps the boxes down to that raw score.
        """
        names = queries.classes, queries.never_learn
        if not self._scorer or self._scorer[0] != names:
            self._scorer = names, WordScorer(self._text, queries, self._vocabulary)
        scorer = self._scorer[1]
        centred, embeddings, shift, scale = (
            outputs[name][0] for name in ("boxes", "embedding", "shift", "scale")
        )
        all_boxes = clip(around(centred[:, :2], centred[:, 2:]), 1, 1)
        valid = usable(embeddings) & np.isfinite(shift * scale)
        valid &= all_boxes[:, 2:].min(axis=1) > C.min_side
        all_boxes, embeddings = all_boxes[valid], embeddings[valid]
        scores = vars(scorer.score(embeddings, shift[valid], scale[valid]))
        kept = np.column_stack(list(scores.values())).max(axis=1) >= min(C.min_word_score, floor)
        boxes = all_boxes[kept]
        word_scores = WordScores(**{name: values[kept] for name, values in scores.items()})
        raw = RawScores.of(boxes, word_scores, scorer.is_listed, self._min_objectness)
        support = (iou(boxes, all_boxes) > C.merge_iou).sum(axis=1)
        return ScoredBoxes(boxes, embeddings[kept], word_scores, raw, support)


def _calibrated(
    found: ScoredBoxes, confidence: Confidence, queries: Queries, min_objectness: float
) -> Detections:
    """Merges the proposals into one box for each object, with their best probabilities.

    Where the user has set a raw threshold, that selects the proposals, and they are `certain`.
    """
    raw, floor = found.raw, queries.min_score or confidence.min_score
    known, unknown = propose(found, min(queries.threshold or 1, C.min_known_score))
    classes, as_known = raw.known[known.rows].argmax(axis=1), confidence.known(known.features)
    ranking = Ranking(found.boxes[known.rows], classes, as_known)

    rows = np.concatenate([known.rows, unknown.rows])
    objectness = np.concatenate([as_known, confidence.unknown(unknown.features)])
    scores = np.zeros((len(rows), len(queries.classes)))
    scores[np.arange(len(classes)), classes] = as_known
    is_known = np.arange(len(rows)) < len(classes)
    raw_threshold = np.where(is_known, queries.threshold, min_objectness)
    raw_score = np.where(is_known, raw.known[rows].max(axis=1), raw.sized[rows])
    certain = (raw_threshold > 0) & (raw_score >= raw_threshold)
    eligible = certain | ((raw_threshold == 0) & (objectness >= min(C.min_tracked, floor)))

    # A known proposal that passes comes first, since its box fits the object best.
    has_priority = is_known & (certain | (objectness >= floor))
    order = np.flatnonzero(eligible)
    order = order[np.argsort(-(objectness + has_priority)[order], kind="stable")]
    same = raw.overlaps[np.ix_(rows[order], rows[order])] > C.merge_iou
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
