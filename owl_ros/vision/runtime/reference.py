"""A profile's reference embeddings, against which every backend is checked when it starts."""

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
_SIDE = 224  # Of the photo, in pixels
# A backend's error must be small beside the 0.95 below which two views of an object differ.
_MIN_COSINE = 0.995


@dataclass(frozen=True, eq=False)
class Reference:
    """One photo, and its embeddings on the CPU in fp32 from when the profile was made.

    Attributes:
        photo: (224, 224, 3) RGB. It is a real photo, since overflow in fp16 depends on the input.
        embeddings: For each backbone, (1, d) or (1, patches, d), of unit length and stored in fp16.
    """

    photo: Array
    embeddings: Sequence[Array]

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
        """Why the outputs of backbone number `backbone` for the photo are wrong, or "" if not.

        The cosine is averaged over the patches, since a few background patches always deviate.
        """
        expected, actual = self.embeddings[backbone], outputs.get("embedding")
        if actual is None or actual.shape != expected.shape:
            return "its embeddings have another shape than the profile's reference"
        if not all(np.isfinite(values).all() for values in outputs.values()):
            return "it gives NaN or infinity for the profile's reference"
        cosine = float((unit(actual) * expected).sum(axis=-1).mean())
        message = f"its embeddings differ from the profile's reference (cosine {cosine:.4f})"
        return message if cosine < _MIN_COSINE else ""
