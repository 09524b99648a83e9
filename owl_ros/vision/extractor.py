"""Frames to regions with embeddings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.errors import ProfileError
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.backbone import Backbone
from owl_ros.vision.clarity import miniature, sharpness
from owl_ros.vision.pictures import thumbnail
from owl_ros.vision.regions import Regions
from owl_ros.vision.runtime import Session
from owl_ros.vision.tracking import FrameTracker, Glance

_GREY = np.full((8, 8, 3), 128, np.uint8)


class Extractor:
    """`frames` mode: the frame is the only region. Several backbones' embeddings are joined."""

    def __init__(
        self, folder: Path, backbones: Sequence[Backbone], settings: ExtractorSettings, cache: Path
    ) -> None:
        self.settings = settings
        self._backbones = backbones
        self._tracker = FrameTracker()
        self.sessions = [
            Session(folder / b.graph, b.preprocess(_GREY), settings.device, settings.threads, cache)
            for b in backbones
        ]
        for backbone, session in zip(backbones, self.sessions, strict=True):
            if np.shape(session.run(backbone.preprocess(_GREY)).get("embedding", 0)) != (
                1,
                backbone.width,
            ):
                raise ProfileError(
                    f"{folder / backbone.graph} gives no `embedding` of {backbone.width} numbers"
                )

    @property
    def device(self) -> str:
        """Where the networks really run."""
        return " + ".join(dict.fromkeys(session.device for session in self.sessions))

    def embed(self, pixels: Array) -> tuple[Array, Array | None]:
        """The frame's embedding, and its head's scores if it has one; each as a batch of one."""
        outputs = [
            session.run(backbone.preprocess(pixels))
            for backbone, session in zip(self._backbones, self.sessions, strict=True)
        ]
        parts = [output["embedding"] for output in outputs]
        if len(parts) > 1:  # Or the network with the larger numbers would drown the others.
            parts = [unit(part) for part in parts]
        return np.hstack(parts), outputs[0].get("scores")

    def extract(self, pixels: Array, stamp: int, camera: str) -> Regions:
        height, width = pixels.shape[:2]
        embeddings, known_scores = self.embed(pixels)
        small = miniature(pixels)
        clear = sharpness(small) >= self.settings.min_sharpness
        glance = Glance.of(stamp, embeddings[0], small)
        track = self._tracker.follow(camera, glance, clear, self.settings.track_similarity)
        return Regions(
            camera=camera,
            stamp=stamp,
            computed_at=stamp,
            image_size=(width, height),
            boxes=np.array([[0, 0, width, height]], np.float32),
            objectness=np.ones(1, np.float32),
            clear=np.array([clear]),
            track_ids=np.array([track], np.uint32),
            embeddings=embeddings,
            known_scores=known_scores,
            thumbnails=[thumbnail(pixels) if self.settings.thumbnails else b""],
        )
