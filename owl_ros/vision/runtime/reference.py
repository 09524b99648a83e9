"""A profile's reference embeddings, against which every backend is checked when it starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.documents import read_arrays
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.image.pictures import resize
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.session import Check, Session

FILE = "reference.npz"
_SIDE = 224  # Of the photo, in pixels
# A backend's error must be small beside the 0.95 below which two views of an object differ.
_MIN_COSINE = 0.995
_MIN_INT8_COSINE = 0.98  # Rounding alone gives 0.993 for OWL-ViT's patches.


def bundled_photo(name: str) -> Array:
    """One of the demo's photos, as RGB."""
    data = files("owl_ros").joinpath(f"demo/photos/{name}.jpg").read_bytes()
    return decode_compressed(np.frombuffer(data, np.uint8))


@dataclass(frozen=True, eq=False)
class Reference:
    """One photo, and its embeddings on the CPU in fp32 from when the profile was made.

    Attributes:
        photo: (224, 224, 3) RGB. It is a real photo, since overflow in fp16 depends on the input.
        embeddings: For each backbone, (1, d) or (1, patches, d), of unit length and stored in fp16.
        oblong: The same for the first backbone's other input shapes, by names such as `576x768`.
    """

    photo: Array
    embeddings: Sequence[Array]
    oblong: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def compute(
        cls, folder: Path, backbones: Sequence[Backbone], oblong: Sequence[Backbone] = ()
    ) -> "Reference":
        """`oblong` has the variants of the first backbone that have a `short_side`."""
        blank = cls(resize(bundled_photo("coffee"), _SIDE, _SIDE), [])

        def embed(backbone: Backbone, sample: Array) -> Array:
            outputs = Session(folder / backbone.graph, sample).sample_outputs
            return unit(outputs["embedding"]).astype(np.float16)

        others = [(b, blank.sample(b, is_tall)) for b in oblong for is_tall in (False, True)]
        return cls(
            blank.photo,
            [embed(backbone, blank.sample(backbone)) for backbone in backbones],
            {_shape_name(sample): embed(backbone, sample) for backbone, sample in others},
        )

    @classmethod
    def load(cls, folder: Path) -> "Reference":
        arrays = dict(read_arrays(folder / FILE))
        count = sum(name.startswith("arr_") for name in arrays)
        return cls(arrays.pop("photo"), [arrays.pop(f"arr_{i}") for i in range(count)], arrays)

    def save(self, folder: Path) -> None:
        named: dict = {"photo": self.photo, **self.oblong}
        np.savez_compressed(folder / FILE, *self.embeddings, **named)

    def sample(self, backbone: Backbone, is_tall: bool = False) -> Array:
        """The photo as a backbone's input, in its wide or its tall shape."""
        return backbone.preprocess(self.photo[:, 1:] if is_tall else self.photo)

    def check(self, backbone: int, sample: Array) -> Check:
        """The check of the outputs that backbone number `backbone` gives for its `sample`."""
        return partial(_mismatch, self.oblong.get(_shape_name(sample), self.embeddings[backbone]))


def _shape_name(sample: Array) -> str:
    return "x".join(map(str, sample.shape[2:]))


def _mismatch(expected: Array, outputs: Arrays, precision: str) -> str:
    """Why the outputs do not have the expected embeddings, or "" if they do.

    The cosine is averaged over the patches, since a few background patches always deviate.
    """
    actual = outputs.get("embedding")
    if actual is None or actual.shape != expected.shape:
        return "its embeddings have another shape than the profile's reference"
    if not all(np.isfinite(values).all() for values in outputs.values()):
        return "it gives NaN or infinity for the profile's reference"
    cosine = float((unit(actual) * expected).sum(axis=-1).mean())
    message = f"its embeddings differ from the profile's reference (cosine {cosine:.4f})"
    return message if cosine < (_MIN_INT8_COSINE if precision == "int8" else _MIN_COSINE) else ""
