"""Frames to regions with embeddings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import ProfileError
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.backbone import Backbone
from owl_ros.vision.regions import Queries, Regions
from owl_ros.vision.runtime import Session

_GREY = np.full((8, 8, 3), 128, np.uint8)


class Extractor(ABC):
    """What the modes share: the networks."""

    embedding_axes = 2

    def __init__(
        self, folder: Path, backbones: Sequence[Backbone], settings: ExtractorSettings, cache: Path
    ) -> None:
        self.settings = settings
        self.queries = Queries()  # Set them between frames.
        self._backbones, self._folder, self._cache = backbones, folder, cache
        self.sessions = [self.open(b.graph, b.preprocess(_GREY)) for b in backbones]
        for backbone, session in zip(backbones, self.sessions, strict=True):
            shape = session.shapes.get("embedding", ())
            if len(shape) != self.embedding_axes or shape[-1] != backbone.width:
                raise ProfileError(
                    f"{folder / backbone.graph} gives no `embedding` of {backbone.width} numbers"
                )

    def open(self, graph: str, sample: Array) -> Session:
        settings = self.settings
        return Session(self._folder / graph, sample, settings.device, settings.threads, self._cache)

    @property
    def device(self) -> str:
        """Where the networks really run."""
        return " + ".join(dict.fromkeys(session.device for session in self.sessions))

    def run(self, pixels: Array) -> list[dict[str, Array]]:
        """Each network's outputs, as a batch of one."""
        return [
            session.run(backbone.preprocess(pixels))
            for backbone, session in zip(self._backbones, self.sessions, strict=False)
        ]

    @abstractmethod
    def extract(self, pixels: Array, stamp: int, camera: str) -> Regions:
        """The regions of a camera's next frame."""

    @abstractmethod
    def subject(self, pixels: Array) -> Regions:
        """The one region that a photo was taken of, if there is any."""
