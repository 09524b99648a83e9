"""The interface of a detector: its entry in a profile, what it does, and what it gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny

from owl_ros.arrays import Array, Arrays
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.objects.embedders import parse_embedder
from owl_ros.vision.objects.embedders.base import Embedder
from owl_ros.vision.regions import Queries, Ranking
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.text.encoder import TextEncoder
from owl_ros.vision.text.naming import NamerFiles

MAX_OBJECTS = 50  # In one frame


@dataclass(frozen=True, eq=False)
class Detections:
    """The n boxes that a detector finds in one frame, as parallel arrays.

    Attributes:
        boxes: (n, 4) x, y, width and height, in fractions of the frame's sides.
        embeddings: (n, d) the detector's own, which the tracker compares.
        known_scores: (n, classes) from 0 to 1, for the queries' classes.
        objectness: (n,) from 0 to 1.
        certain: (n,) True where a raw threshold has selected the box, so no track must confirm it.
        private_boxes: (m, 4) wherever a `never_learn` class may be, whether reported or not.
        ranking: The known classes' boxes down to a low score, if there are more than these.
    """

    boxes: Array
    embeddings: Array
    known_scores: Array
    objectness: Array
    certain: Array
    private_boxes: Array
    ranking: Ranking | None = None

    def select(self, rows: Array) -> "Detections":
        names = ("boxes", "embeddings", "known_scores", "objectness", "certain")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


class Detector(ABC):
    """Turns the outputs of the profile's backbone for one frame into boxes."""

    def run_head(self, outputs: Arrays) -> Arrays:
        """Runs a network of its own on the backbone's outputs, if it has one."""
        return outputs

    @abstractmethod
    def detect(self, outputs: Arrays, queries: Queries, min_objectness: float) -> Detections:
        """The boxes in `run_head`'s outputs. `min_objectness` is the setting: 0 is the default."""

    def suggest(self, embeddings: Array, queries: Queries) -> list[str]:
        """A suggested name for each of its own (n, d) embeddings, or an empty one."""
        return [""] * len(embeddings)


class DetectorSpec(BaseModel):
    """The `detector` entry of a profile for objects mode. A subclass adds its own fields.

    Attributes:
        min_objectness: The raw score that a box of no known class needs by default.
        embedder: Embeds each object's crop. Without it, classes form in the detector's embeddings.
        namer: A network that suggests a name for each discovered class from its thumbnails.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    min_objectness: float = Field(gt=0, le=1)
    embedder: Annotated[SerializeAsAny[Embedder] | None, BeforeValidator(parse_embedder)] = None
    namer: NamerFiles | None = None

    @property
    def files(self) -> list[str]:
        """The files in the profile's folder that it needs, besides the backbone's graph."""
        return [
            *(self.embedder.files if self.embedder else []),
            *(self.namer.files if self.namer else []),
        ]

    @property
    def min_score(self) -> float:
        """The default of the `min_score` setting if the scores are probabilities, and else 0."""
        return 0.0

    def variants(self, backbone: Backbone) -> dict[str, Backbone]:
        """The profile's backbone as each `quality` changes it. It is empty without presets."""
        return {}

    def text_encoder(self, folder: Path) -> TextEncoder | None:
        """The encoder of class names, if the detector can find any class by its name."""
        return None

    @abstractmethod
    def open(self, extractor: Extractor) -> Detector:
        """Starts the detector for an extractor whose backbone is running."""
