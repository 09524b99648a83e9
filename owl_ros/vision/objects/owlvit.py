"""From OWL-ViT's outputs for a frame to the objects in it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, Arrays, usable
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.backbone import Backbone
from owl_ros.vision.boxes import around, clip
from owl_ros.vision.extractor import Outputs
from owl_ros.vision.objects.decision import decide
from owl_ros.vision.objects.extractor import Detections, ObjectExtractor
from owl_ros.vision.objects.lexicon import Answers, Lexicon
from owl_ros.vision.objects.naming import Namer
from owl_ros.vision.objects.text import Text
from owl_ros.vision.objects.words import Entry, read_vocabulary
from owl_ros.vision.regions import Queries

_THINNEST = 1e-3
_FAINTEST = 0.02  # A box whose every score is lower decides nothing.


class OwlVitExtractor(ObjectExtractor):
    def __init__(
        self,
        folder: Path,
        backbones: Sequence[Backbone],
        settings: ExtractorSettings,
        cache: Path,
        min_objectness: float,
        text: Text,
    ) -> None:
        self._text, self._vocabulary = text, read_vocabulary(settings.vocabulary)
        self._namer = Namer(text, self._vocabulary)
        self._detector: OpenVocabulary | None = None
        super().__init__(folder, backbones, settings, cache, min_objectness)

    def _detect(self, outputs: Outputs, min_objectness: float) -> Detections:
        if self._detector is None or self._detector.queries != self.queries:
            self._detector = OpenVocabulary(self._text, self.queries, self._vocabulary)
        return self._detector.detect(outputs[0], min_objectness)

    def _suggest(self, points: Array) -> list[str]:
        return self._namer.suggest(points, self.queries.classes)


class OpenVocabulary:
    """A box's logit for a text is (the cosine of their embeddings + `shift`) × `scale`."""

    def __init__(self, text: Text, queries: Queries, vocabulary: Sequence[Entry]) -> None:
        self.queries = queries
        self._lexicon = Lexicon(text, queries, vocabulary)

    def detect(self, outputs: Arrays, min_objectness: float) -> Detections:
        centred, points, shift, scale = (
            outputs[name][0] for name in ("boxes", "embedding", "shift", "scale")
        )
        boxes = clip(around(centred[:, :2], centred[:, 2:]), 1, 1)
        sound = usable(points) & (boxes[:, 2:].min(axis=1) > _THINNEST) & np.isfinite(shift * scale)
        boxes, points = boxes[sound], points[sound]
        answers = vars(self._lexicon.answer(points, shift[sound], scale[sound]))
        loudest = np.column_stack(list(answers.values())).max(axis=1)
        heard = loudest >= min(_FAINTEST, self.queries.threshold, min_objectness)
        boxes, points = boxes[heard], points[heard]
        decision = decide(
            boxes,
            points,
            Answers(**{name: scores[heard] for name, scores in answers.items()}),
            self.queries.threshold,
            min_objectness,
        )
        return Detections(
            boxes[decision.rows],
            points[decision.rows],
            decision.known_scores,
            decision.objectness,
            boxes[decision.private],
        )
