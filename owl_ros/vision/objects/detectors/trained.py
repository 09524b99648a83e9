"""From a trained detector's outputs for a frame to the objects in it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, Arrays, unit, usable
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.extractor import Outputs
from owl_ros.vision.image.boxes import iou, nested, suppress
from owl_ros.vision.objects.detectors.base import Detections
from owl_ros.vision.objects.detectors.owlvit.raw_scores import MAX_OBJECTS, non_max_suppression
from owl_ros.vision.objects.extractor import ObjectExtractor
from owl_ros.vision.regions import Queries
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.session import Session
from owl_ros.vision.text.words import name_key

_SAME = 0.45  # The IoU from which two boxes are of one object
_TWIN = 0.7  # And from which an unknown one adds nothing to a known one
# An unknown box echoes a surer one that is this close by cosine, and this far inside or around it.
_AKIN, _WITHIN = 0.8, 0.7
_LEAD = 1.5
_PRESENT = 0.02  # The score from which a `never_learn` class may be there


class TrainedHead:
    """Selects the boxes that a trained head's graph gives. `min_objectness` is the profile's."""

    def __init__(self, min_objectness: float) -> None:
        self._min_objectness = min_objectness

    def detect(self, outputs: Arrays, queries: Queries, min_objectness: float) -> Detections:
        return detect(outputs, queries, min_objectness or self._min_objectness)

    def suggest(self, embeddings: Array, queries: Queries) -> list[str]:
        return [""] * len(embeddings)


class TrainedExtractor(ObjectExtractor):
    """The backbone's graph gives a grid of features, and the head's graph finds boxes in that."""

    def __init__(
        self,
        folder: Path,
        backbones: Sequence[Backbone],
        settings: ExtractorSettings,
        cache: Path,
        min_objectness: float,
        graph: str,
        embedder: Backbone | None = None,
    ) -> None:
        super().__init__(folder, backbones, settings, cache, TrainedHead(min_objectness), embedder)
        # In fp32: it is small, and it ranks its boxes, so no reference could vouch for fp16.
        grid = np.ones(self.sessions[0].shapes["embedding"], np.float32)
        self._graph = Session(
            folder / graph, grid, settings.device, settings.threads, cache, batch=1
        )
        self.sessions.append(self._graph)

    def infer(self, frames: Sequence[Sequence[Array]]) -> list[Outputs]:
        return [[self._graph.run(grid["embedding"])] for [grid] in super().infer(frames)]


def detect(
    outputs: Arrays, queries: Queries, min_objectness: float, lead: float = _LEAD
) -> Detections:
    """A box has one class, its best, if that reaches `lead` times its score as an unknown thing."""
    boxes, embeddings, scores, other = (
        outputs[name][0] for name in ("boxes", "embedding", "scores", "unknown")
    )
    sound = usable(embeddings) & (boxes[:, 2:].min(axis=1) > 0) & np.isfinite(scores.sum(1) + other)
    boxes, embeddings, scores, other = boxes[sound], embeddings[sound], scores[sound], other[sound]
    banned = np.isin(list(map(name_key, queries.classes)), list(map(name_key, queries.never_learn)))
    private = boxes[scores[:, banned].sum(axis=1) >= _PRESENT]
    scores = scores * (scores >= lead * other[:, None])
    overlaps, best, score = iou(boxes, boxes), scores.argmax(axis=1), scores.max(axis=1)
    same = overlaps > _SAME
    known = non_max_suppression(score, score >= queries.threshold, same & (best[:, None] == best))
    free = (score < queries.threshold) & (overlaps[:, known] <= _TWIN).all(axis=1)
    unknown = non_max_suppression(other, free & (other >= min_objectness), same)
    akin = unit(embeddings[unknown]) @ unit(embeddings[unknown]).T > _AKIN
    unknown = unknown[suppress(nested(boxes[unknown], _WITHIN) & akin)]
    rows = np.concatenate([known, unknown])[:MAX_OBJECTS]
    objectness, certain = np.maximum(score, other)[rows], np.ones(len(rows), bool)
    return Detections(boxes[rows], embeddings[rows], scores[rows], objectness, certain, private)
