"""Runs the detector that `owl fit --mode objects` trains, and selects its boxes."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Constants:
    """The thresholds by which boxes are selected. Set by hand.

    Attributes:
        same_iou: The IoU above which two boxes of one class, or two unknown ones, are one object.
        duplicate_iou: The IoU above which an unknown box is a duplicate of a known one.
        part_cosine, part_fraction: An unknown box is dropped for a higher-scoring one if their
            embeddings' cosine is above the first, and more than the second of either box lies in
            the other.
        known_ratio: How many times a box's unknown score a class's score must be.
        private_score: The total score of the `never_learn` classes from which a box is private.
    """

    same_iou: float = 0.45
    duplicate_iou: float = 0.7
    part_cosine: float = 0.8
    part_fraction: float = 0.7
    known_ratio: float = 1.5
    private_score: float = 0.02


C = Constants()


class TrainedFiles(BaseModel):
    """A trained detector's files in its profile. Only `graph` runs: the rest is for adding classes.

    Attributes:
        anchors: Where the fixed embeddings that its classes were trained towards came from.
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
    """Finds boxes by running a trained `head` network on the backbone's grid of features."""

    def __init__(self, head: Session, min_objectness: float) -> None:
        self._head, self._min_objectness = head, min_objectness

    def run_head(self, outputs: Arrays) -> Arrays:
        return self._head.run(outputs["embedding"])

    def detect(self, outputs: Arrays, queries: Queries, min_objectness: float) -> Detections:
        return detect(outputs, queries, min_objectness or self._min_objectness)


def detect(
    outputs: Arrays, queries: Queries, min_objectness: float, known_ratio: float = C.known_ratio
) -> Detections:
    """Selects the known and the unknown boxes from a head's outputs, known ones first.

    Args:
        outputs: `boxes` (1, n, 4) in fractions of the frame's sides, `embedding` (1, n, d),
            `scores` (1, n, classes) and `unknown` (1, n).
        min_objectness: The unknown score that a box of no known class needs.
        known_ratio: A box has one class, its best, if that scores this many times its unknown
            score.
    """
    boxes, embeddings, scores, other = (
        outputs[name][0] for name in ("boxes", "embedding", "scores", "unknown")
    )
    valid = usable(embeddings) & (boxes[:, 2:].min(axis=1) > 0) & np.isfinite(scores.sum(1) + other)
    boxes, embeddings, scores, other = boxes[valid], embeddings[valid], scores[valid], other[valid]
    never = np.isin(list(map(name_key, queries.classes)), list(map(name_key, queries.never_learn)))
    private = boxes[scores[:, never].sum(axis=1) >= C.private_score]
    scores = scores * (scores >= known_ratio * other[:, None])
    overlaps, best, score = iou(boxes, boxes), scores.argmax(axis=1), scores.max(axis=1)
    same = overlaps > C.same_iou
    known = non_max_suppression(score, score >= queries.threshold, same & (best[:, None] == best))
    unclaimed = (score < queries.threshold) & (overlaps[:, known] <= C.duplicate_iou).all(axis=1)
    unknown = non_max_suppression(other, unclaimed & (other >= min_objectness), same)
    similar = unit(embeddings[unknown]) @ unit(embeddings[unknown]).T > C.part_cosine
    unknown = unknown[suppress(nested(boxes[unknown], C.part_fraction) & similar)]
    rows = np.concatenate([known, unknown])[:MAX_OBJECTS]
    objectness, certain = np.maximum(score, other)[rows], np.ones(len(rows), bool)
    return Detections(boxes[rows], embeddings[rows], scores[rows], objectness, certain, private)
