"""Frames to regions with embeddings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, Arrays
from owl_ros.errors import ProfileError
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.keyframes.flow import Warp
from owl_ros.vision.regions import Queries, Regions
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.reference import FILE, Reference
from owl_ros.vision.runtime.session import Session

_GREY = np.full((8, 8, 3), 128, np.uint8)
_MOST_BATCH = 8

Outputs = Sequence[Arrays]  # Each network's for one frame, as a batch of one


class Extractor(ABC):
    """What the modes share: the networks.

    `infer` may run on a thread of its own, between one frame's `prepare` and another's `regions`.
    """

    embedding_axes = 2
    has_slow_regions = False  # `regions` runs a network, and so belongs on the thread of `infer`.

    def __init__(
        self, folder: Path, backbones: Sequence[Backbone], settings: ExtractorSettings, cache: Path
    ) -> None:
        self.settings = settings
        self.queries = Queries()  # Set them between frames.
        self._backbones, self._folder, self._cache = backbones, folder, cache
        # While a profile is being made it has no reference yet, and nothing to check fp16 by.
        self._reference = Reference.load(folder) if (folder / FILE).exists() else None
        batches = settings.batch or 1, settings.batch or min(len(settings.image_topic), _MOST_BATCH)
        self.sessions = [self._open(b, number, *batches) for number, b in enumerate(backbones)]
        for backbone, session in zip(backbones, self.sessions, strict=True):
            shape = session.shapes.get("embedding", ())
            if len(shape) != self.embedding_axes or shape[-1] != backbone.width:
                raise ProfileError(
                    f"{folder / backbone.graph} gives no `embedding` of {backbone.width} numbers"
                )

    @property
    def device(self) -> str:
        """Where the networks really run."""
        return " + ".join(dict.fromkeys(session.device for session in self.sessions))

    def fallback_warnings(self) -> list[str]:
        """A warning for each route that this machine has, and that could not be used."""
        return [
            f"stepped down from {backend} to {session.backend}: {why}"
            for session in self.sessions
            for backend, why in session.rejected.items()
        ]

    def prepare(self, pixels: Array) -> list[Array]:
        return [backbone.preprocess(pixels) for backbone in self._backbones]

    def infer(self, frames: Sequence[Sequence[Array]]) -> list[Outputs]:
        """For several prepared frames at once."""
        batches = [
            session.run(inputs[0] if len(inputs) == 1 else np.concatenate(inputs))
            for session, inputs in zip(self.sessions, zip(*frames, strict=True), strict=False)
        ]
        return [
            [{name: rows[i : i + 1] for name, rows in batch.items()} for batch in batches]
            for i in range(len(frames))
        ]

    def run(self, pixels: Array) -> Outputs:
        return self.infer([self.prepare(pixels)])[0]

    def extract(self, pixels: Array, stamp: int, camera: str) -> Regions:
        return self.regions(pixels, self.run(pixels), stamp, camera)

    @abstractmethod
    def regions(
        self, pixels: Array, outputs: Outputs, stamp: int, camera: str, warp: Warp | None = None
    ) -> Regions:
        """Those of a camera's next frame. `warp` is how the picture has moved since its last."""

    @abstractmethod
    def subject(self, pixels: Array) -> Regions:
        """The one region that a photo was taken of, if there is any."""

    def embed_crop(self, pixels: Array) -> Array | None:
        """The embedding of a stored picture of one thing, or None if the network finds none."""
        subject = self.subject(pixels)
        return subject.embeddings[0] if subject else None

    def _open(self, backbone: Backbone, number: int, batch: int, gpu_batch: int) -> Session:
        """`number` is the network's place in the profile's reference."""
        settings, reference = self.settings, self._reference
        return Session(
            self._folder / backbone.graph,
            backbone.preprocess(reference.photo if reference else _GREY),
            settings.device,
            settings.threads,
            self._cache,
            precision=settings.precision if reference else "fp32",
            batch=batch,
            gpu_batch=gpu_batch,
            check=partial(reference.mismatch, number) if reference else lambda _: "",
        )
