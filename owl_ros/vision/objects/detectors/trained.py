"""The detector that `owl fit --mode objects` trains, as it runs on a robot."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from owl_ros.arrays import Arrays, unit, usable
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.image.boxes import iou, nested, non_max_suppression, suppress
from owl_ros.vision.objects.detectors.base import MAX_OBJECTS, Detections, Detector, DetectorSpec
from owl_ros.vision.regions import Queries
from owl_ros.vision.runtime.session import Session
from owl_ros.vision.text.words import name_key

_SAME = 0.45  # The IoU from which two boxes are of one object
_TWIN = 0.7  # And from which an unknown one adds nothing to a known one
# An unknown box echoes a surer one that is this close by cosine, and this far inside or around it.
_AKIN, _WITHIN = 0.8, 0.7
_LEAD = 1.5
_PRESENT = 0.02  # The score from which a `never_learn` class may be there


class TrainedFiles(BaseModel):
    """A trained detector's files in its profile. Only `graph` runs: the rest is for adding classes.

    Attributes:
        anchors: Where the fixed points that its classes were trained towards came from.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    anchors: Literal["clip", "bert", "random"]
    graph: str = "head.onnx"
    weights: str = "head.npz"
    exemplars: str = "exemplars.npz"


class TrainedSpec(DetectorSpec):
    """A trained detector's entry in a profile."""

    trained: TrainedFiles

    @property
    def files(self) -> list[str]:
        return [*super().files, self.trained.graph, self.trained.weights, self.trained.exemplars]

    def open(self, extractor: Extractor) -> Detector:
        # In fp32: the head is small, and it sorts its boxes, so no reference could check fp16.
        graph, settings = extractor.folder / self.trained.graph, extractor.settings
        grid = np.ones(extractor.sessions[0].shapes["embedding"], np.float32)
        head = Session(graph, grid, settings.device, settings.threads, extractor.cache, batch=1)
        extractor.sessions.append(head)
        return TrainedDetector(head, self.min_objectness)


class TrainedDetector(Detector):
    """The backbone gives a grid of features, and the `head` network finds boxes in that grid."""

    def __init__(self, head: Session, min_objectness: float) -> None:
        self._head, self._min_objectness = head, min_objectness

    def run_head(self, outputs: Arrays) -> Arrays:
        return self._head.run(outputs["embedding"])

    def detect(self, outputs: Arrays, queries: Queries, min_objectness: float) -> Detections:
        return detect(outputs, queries, min_objectness or self._min_objectness)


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
