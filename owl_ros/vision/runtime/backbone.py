"""Describes a network and its preprocessing, which together define an embedding space."""

import hashlib
import json
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from owl_ros.arrays import Array
from owl_ros.vision.image.pictures import resize_square


class Backbone(BaseModel):
    """An image network's entry in a profile.

    Its ONNX graph takes `pixels`, float32 NCHW in RGB, and gives `embedding` and perhaps `scores`.

    Attributes:
        size: The side of its square input, in pixels.
        resize: How a frame is made square. The whole frame counts, so nothing is cropped.
        mean, std: The normalization of red, green and blue, on a scale from 0 to 1.
        width: The length of an embedding.
        pooled: Whether it gives a grid, in which a box's embedding is the mean of its cells.
        graph: The name of the ONNX file in the profile's folder.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    weights_sha256: str
    size: int = Field(ge=1, le=4096)
    resize: Literal["stretch"] = "stretch"
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    width: int = Field(ge=1)
    pooled: bool = False
    graph: str

    @property
    def identity(self) -> tuple:
        """Everything that decides the embeddings. Saved fingerprints depend on it."""
        preprocessing = self.size, self.resize, self.mean, self.std
        return (self.weights_sha256, *preprocessing, *["pooled"] * self.pooled)

    @property
    def description(self) -> str:
        return f"{self.name} at {self.size} px" + ", pooled in boxes" * self.pooled

    def preprocess(self, pixels: Array) -> Array:
        """The (1, 3, size, size) float32 input for an 8-bit RGB picture of any size."""
        mean, std = (np.array(v, np.float32)[:, None, None] for v in (self.mean, self.std))
        small = resize_square(pixels, self.size)
        planes = np.ascontiguousarray(small.transpose(2, 0, 1), np.float32)
        planes *= 1 / (255 * std)
        planes -= mean / std
        return planes[None]


def fingerprint(backbones: Sequence[Backbone]) -> str:
    """A hash of the embedding space alone: not of ONNX bytes, classes or thresholds."""
    return hashlib.sha256(json.dumps([b.identity for b in backbones]).encode()).hexdigest()[:16]


def describe_space(backbones: Sequence[Backbone]) -> str:
    """The embedding space in words, for messages."""
    return " + ".join(backbone.description for backbone in backbones)
