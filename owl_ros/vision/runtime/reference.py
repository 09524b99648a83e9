"""What a profile's networks gave for one photo when it was made. A faster route must agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.image.pictures import resize
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.session import Session

FILE = "reference.npz"
_SIDE = 224
_LEAST_COSINE = 0.995  # Well inside the 0.95 from which two views count as one


@dataclass(frozen=True, eq=False)
class Reference:
    """It keeps the photo too. It is a real one, since what overflows depends on the input."""

    photo: Array
    embeddings: Sequence[Array]  # For each backbone: one, or one for each patch

    @classmethod
    def compute(cls, folder: Path, backbones: Sequence[Backbone]) -> "Reference":
        data = files("owl_ros").joinpath("demo/photos/coffee.jpg").read_bytes()
        photo = resize(decode_compressed(np.frombuffer(data, np.uint8)), _SIDE, _SIDE)
        embeddings = []
        for backbone in backbones:
            sample = backbone.preprocess(photo)
            embeddings.append(Session(folder / backbone.graph, sample).run(sample)["embedding"])
        return cls(photo, [unit(each).astype(np.float16) for each in embeddings])

    @classmethod
    def load(cls, folder: Path) -> "Reference":
        with np.load(folder / FILE, allow_pickle=False) as archive:
            return cls(archive["photo"], [archive[f"arr_{i}"] for i in range(len(archive) - 1)])

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / FILE, *self.embeddings, photo=self.photo)

    def mismatch(self, backbone: int, outputs: Arrays) -> str:
        """A mean over patches, since a few background ones always waver."""
        expected, found = self.embeddings[backbone], outputs.get("embedding")
        if found is None or found.shape != expected.shape:
            return "its embeddings have another shape than the profile's reference"
        if not all(np.isfinite(values).all() for values in outputs.values()):
            return "it gives NaN or infinity for the profile's reference"
        cosine = float((unit(found) * expected).sum(axis=-1).mean())
        differs = f"its embeddings differ from the profile's reference (cosine {cosine:.4f})"
        return differs if cosine < _LEAST_COSINE else ""
