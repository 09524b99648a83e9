"""`frames` mode: the frame is the only region."""

from functools import cached_property

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.vision.extractor import CameraFrame, Extractor, Outputs
from owl_ros.vision.frames.tracking import FrameSignature, FrameTracker
from owl_ros.vision.image.pictures import THUMBNAIL_SIDE, halved, thumbnail
from owl_ros.vision.image.sharpness import miniature, sharpness
from owl_ros.vision.regions import Regions


class FrameExtractor(Extractor):
    """Several backbones' embeddings are joined."""

    def embed(self, pixels: Array) -> tuple[Array, Array | None]:
        """The frame's embedding, and its head's scores if it has one; each as a batch of one."""
        return _joined(self.run(pixels))

    def regions(self, frame: CameraFrame, outputs: Outputs) -> Regions:
        return self._regions(frame, outputs, self._tracker)

    def subject(self, pixels: Array) -> Regions:
        return self._regions(CameraFrame(pixels), self.run(pixels), FrameTracker())

    def _regions(self, frame: CameraFrame, outputs: Outputs, tracker: FrameTracker) -> Regions:
        pixels, stamp, camera = frame.pixels, frame.stamp, frame.camera
        height, width = pixels.shape[:2]
        embeddings, known_scores = _joined(outputs)
        pixels = halved(pixels, THUMBNAIL_SIDE, THUMBNAIL_SIDE)  # Once, for both small pictures
        small = miniature(pixels)
        clear = sharpness(small) >= self.settings.min_sharpness
        signature = FrameSignature.of(stamp, embeddings[0], small)
        track = tracker.follow(camera, signature, clear, self.settings.track_similarity)
        return Regions(
            camera=camera,
            stamp=stamp,
            computed_at=stamp,
            image_size=(width, height),
            queries=self.queries,
            boxes=np.array([[0, 0, width, height]], np.float32),
            places=np.full((1, 6), np.nan),
            objectness=np.ones(1, np.float32),
            clear=np.array([clear]),
            private=np.zeros(1, bool),
            track_ids=np.array([track], np.uint32),
            embeddings=embeddings,
            known_scores=known_scores,
            suggested_names=[""],
            thumbnails=[thumbnail(pixels) if self.settings.thumbnails else b""],
        )

    @cached_property
    def _tracker(self) -> FrameTracker:
        return FrameTracker()


def _joined(outputs: Outputs) -> tuple[Array, Array | None]:
    parts = [output["embedding"] for output in outputs]
    if len(parts) > 1:  # Or the network with the larger numbers would drown the others.
        parts = [unit(part) for part in parts]
    return np.hstack(parts), outputs[0].get("scores")
