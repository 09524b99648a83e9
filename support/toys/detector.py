"""A toy detector: every box of the backbone is an object, and a wide one is of the first class."""

import numpy as np

from owl_ros.vision.image.boxes import around
from owl_ros.vision.objects.detectors.base import Detections, Detector, DetectorSpec


class WideBoxSpec(DetectorSpec):
    min_width: float  # In fractions of the frame's width

    def open(self, extractor):
        return WideBoxDetector(self.min_width)


class WideBoxDetector(Detector):
    def __init__(self, min_width):
        self._min_width = min_width

    def detect(self, outputs, queries, min_objectness):
        [centred], [embeddings] = outputs["boxes"], outputs["embedding"]
        exists = centred[:, 2:].min(axis=1) > 0
        boxes = around(centred[exists, :2], centred[exists, 2:])
        scores = np.zeros((len(boxes), len(queries.classes)))
        scores[:, 0] = boxes[:, 2] >= self._min_width
        ones = np.ones(len(boxes))
        return Detections(boxes, embeddings[exists], scores, ones, ones > 0, boxes[:0])
