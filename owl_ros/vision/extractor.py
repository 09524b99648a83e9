"""The base of the extractors, which turn camera frames into regions with embeddings."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
_MAX_BATCH = 8  # Cameras in one pass on a GPU, by default

Outputs = Sequence[Arrays]  # Each backbone's named outputs for one frame, as a batch of one


@dataclass(frozen=True, eq=False)
class CameraFrame:
    """A decoded frame.

    Attributes:
        pixels: (height, width, 3) 8-bit RGB.
        stamp: In nanoseconds.
        header: The image message's, for whoever publishes the result.
        inputs: The result of `Extractor.prepare`, if that has been done ahead.
        motion: How the image has moved since the camera's last key frame, if that is known.
        is_hurried: Whether the camera moves too fast for the network, so a quick result is worth
            more than an exact one.
    """

    pixels: Array
    stamp: int = 0
    camera: str = ""
    header: Any = None
    inputs: Sequence[Array] = ()
    motion: Warp | None = None
    is_hurried: bool = False


class Extractor(ABC):
    """Runs a profile's backbones. A subclass for each mode makes regions of their outputs.

    Attributes:
        finds_objects: Whether a backbone gives an embedding for each of many boxes, or just one.
        settings, queries: Another thread may replace these at any time, for the next frame.
        sessions: Every network that it runs, the backbones first.
        cache: The folder for GPU engines.
    """

    finds_objects = False

    def __init__(
        self, folder: Path, backbones: Sequence[Backbone], settings: ExtractorSettings, cache: Path
    ) -> None:
        self.settings, self.queries = settings, Queries()
        self._backbones, self.folder, self.cache = backbones, folder, cache
        # While a profile is being made it has no reference yet, and nothing to check fp16 by.
        self._reference = Reference.load(folder) if (folder / FILE).exists() else None
        batches = settings.batch or 1, settings.batch or min(len(settings.image_topic), _MAX_BATCH)
        self.sessions = [self._open(b, number, *batches) for number, b in enumerate(backbones)]
        self._batches = batches
        self._tall_sessions: list[Session] = []  # Shared with its copies
        for backbone, session in zip(backbones, self.sessions, strict=True):
            shape = session.shapes.get("embedding", ())
            if len(shape) != (3 if self.finds_objects else 2) or shape[-1] != backbone.width:
                raise ProfileError(
                    f"{folder / backbone.graph} gives no `embedding` of {backbone.width} numbers"
                )

    @property
    def device(self) -> str:
        """The devices that the networks really run on, such as `cuda` or `tensorrt + cpu`."""
        return " + ".join(dict.fromkeys(session.device for session in self.sessions))

    def fallback_warnings(self) -> list[str]:
        """A warning for each faster backend that this machine has, but that could not be used."""
        return [
            f"stepped down from {backend} to {session.backend}: {why}"
            for session in self.sessions
            for backend, why in session.rejected.items()
        ]

    def prepare(self, pixels: Array) -> list[Array]:
        """Each backbone's input for one frame."""
        return [backbone.preprocess(pixels) for backbone in self._backbones]

    def inputs_for(self, frame: CameraFrame) -> Sequence[Array]:
        """Each backbone's input for a camera's next key frame."""
        return frame.inputs or self.prepare(frame.pixels)

    def infer(self, frames: Sequence[Sequence[Array]]) -> list[Outputs]:
        """Runs the backbones on several prepared frames, as one batch for each shape."""
        shapes, outputs = [inputs[0].shape[2:] for inputs in frames], {}
        for shape in set(shapes):
            sessions = self._for_tall_frames() if shape[0] > shape[1] else self.sessions
            own = [inputs for inputs, each in zip(frames, shapes, strict=True) if each == shape]
            outputs[shape] = iter(self._run_batch(sessions, own))
        return [next(outputs[shape]) for shape in shapes]

    def _for_tall_frames(self) -> list[Session]:
        """The sessions for an oblong input's other shape. They start with the first tall frame."""
        if not self._tall_sessions:
            self._tall_sessions.append(self._open(self._backbones[0], 0, *self._batches, True))
            self.sessions += self._tall_sessions
        return self._tall_sessions

    @staticmethod
    def _run_batch(sessions: Sequence[Session], frames: Sequence[Sequence[Array]]) -> list[Outputs]:
        batches = [
            session.run(inputs[0] if len(inputs) == 1 else np.concatenate(inputs))
            for session, inputs in zip(sessions, zip(*frames, strict=True), strict=False)
        ]
        return [
            [{name: rows[i : i + 1] for name, rows in batch.items()} for batch in batches]
            for i in range(len(frames))
        ]

    def run(self, pixels: Array) -> Outputs:
        """Runs the backbones on one picture."""
        return self.infer([self.prepare(pixels)])[0]

    def extract(self, frames: Sequence[CameraFrame]) -> Iterable[Regions]:
        """The regions of each of these key frames, which are from different cameras.

        Every network has run when this returns. Lighter work may be left until the result is
        iterated, so that another thread can do it while the next pass runs.
        """
        outputs = self.infer(list(map(self.inputs_for, frames)))
        return map(self.regions, frames, outputs)

    @abstractmethod
    def regions(self, frame: CameraFrame, outputs: Outputs) -> Regions:
        """The regions of a camera's next key frame. It updates that camera's tracks."""

    @abstractmethod
    def subject(self, pixels: Array) -> Regions:
        """The one region that a photo was taken of, or none. It touches no track."""

    @abstractmethod
    def without_tracks(self) -> "Extractor":
        """An extractor that shares this one's networks, and has seen no frame."""

    def embed_crop(self, pixels: Array) -> Array | None:
        """The embedding of a stored picture of one object, or None if the network finds none."""
        subject = self.subject(pixels)
        return subject.embeddings[0] if subject else None

    def _open(
        self, backbone: Backbone, number: int, batch: int, gpu_batch: int, is_tall: bool = False
    ) -> Session:
        """Starts a network. `number` is its position in the profile's reference."""
        settings, reference = self.settings, self._reference
        propagates = not settings.lock_step and settings.key_frames != "false"
        sample = reference.sample(backbone, is_tall) if reference else backbone.preprocess(_GREY)
        return Session(
            self.folder / backbone.graph,
            sample,
            settings.device,
            settings.threads,
            self.cache,
            precision=settings.precision if reference else "fp32",
            batch=batch,
            gpu_batch=gpu_batch,
            check=reference.check(number, sample) if reference else lambda *_: "",
            int8_graph=self.folder / backbone.int8_graph if backbone.int8_graph else None,
            spins=not (self.finds_objects and propagates),  # Moving boxes keeps the cores busy.
        )
