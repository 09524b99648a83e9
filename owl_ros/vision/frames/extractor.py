"""The extractor of frames mode, in which the whole frame is the only region."""

from copy import copy
from functools import cached_property

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.vision.extractor import CameraFrame, Extractor, Outputs
from owl_ros.vision.frames.tracking import FrameSignature, FrameTracker
from owl_ros.vision.image.pictures import THUMBNAIL_SIDE, halved, thumbnail
from owl_ros.vision.image.sharpness import miniature, sharpness
from owl_ros.vision.regions import Regions


class FrameExtractor(Extractor):
    """Makes one region of each frame. The embeddings of several backbones are concatenated."""

    def embed(self, pixels: Array) -> tuple[Array, Array | None]:
        """The frame's (1, d) embedding, and the (1, classes) scores of its head if there is one."""
        return _concatenate(self.run(pixels))

    def regions(self, frame: CameraFrame, outputs: Outputs) -> Regions:
        return self._regions(frame, outputs, self._tracker)

    def subject(self, pixels: Array) -> Regions:
        return self._regions(CameraFrame(pixels), self.run(pixels), FrameTracker())

    def without_tracks(self) -> "FrameExtractor":
        fresh = copy(self)
        fresh._tracker = FrameTracker()
        return fresh

    def _regions(self, frame: CameraFrame, outputs: Outputs, tracker: FrameTracker) -> Regions:
        pixels, stamp, camera = frame.pixels, frame.stamp, frame.camera
        height, width = pixels.shape[:2]
        embeddings, known_scores = _concatenate(outputs)
        pixels = halved(pixels, THUMBNAIL_SIDE, THUMBNAIL_SIDE)  # For miniature and thumbnail
        small = miniature(pixels)
        clear = sharpness(small) >= self.settings.min_sharpness
        signature = FrameSignature.of(stamp, embeddings[0], small)
        track = tracker.update(camera, signature, clear, self.settings.track_similarity)
        return Regions(
            camera=camera,
            stamp=stamp,
            computed_at=stamp,
            image_size=(width, height),
            queries=self.queries,
            boxes=np.array([[0, 0, width, height]], np.float32),
            positions=np.full((1, 6), np.nan),
            objectness=np.ones(1, np.float32),
            is_clear=np.array([clear]),
            is_private=np.zeros(1, bool),
            is_weak=np.zeros(1, bool),
            track_ids=np.array([track], np.uint32),
            embeddings=embeddings,
            known_scores=known_scores,
            suggested_names=[""],
            thumbnails=[thumbnail(pixels) if self.settings.thumbnails else b""],
        )

    @cached_property
    def _tracker(self) -> FrameTracker:
        return FrameTracker()


def _concatenate(outputs: Outputs) -> tuple[Array, Array | None]:
    """The backbones' embeddings side by side, and the first backbone's scores if it has any."""
    parts = [output["embedding"] for output in outputs]
    if len(parts) > 1:  # Otherwise the network with the largest values would dominate.
        parts = [unit(part) for part in parts]
    return np.hstack(parts), outputs[0].get("scores")
