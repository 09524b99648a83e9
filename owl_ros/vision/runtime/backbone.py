"""What defines an embedding space: a network's weights, and how pixels reach it."""

import hashlib
import json
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from owl_ros.arrays import Array
from owl_ros.vision.image.pictures import squeeze


class Backbone(BaseModel):
    """Its graph takes `pixels`, float32 NCHW in RGB, and gives `embedding` and maybe `scores`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    weights_sha256: str
    size: int = Field(ge=1, le=4096)
    resize: Literal["stretch"] = "stretch"  # The whole frame counts, so nothing is cropped.
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    width: int = Field(ge=1)  # Of the embedding
    pooled: bool = False  # It gives a grid, and a box's embedding is the mean of the cells in it.
    graph: str  # A file in the profile

    @property
    def identity(self) -> tuple:
        """Everything that decides the embeddings. Saved fingerprints depend on it."""
        preprocessing = self.size, self.resize, self.mean, self.std
        return (self.weights_sha256, *preprocessing, *["pooled"] * self.pooled)

    @property
    def description(self) -> str:
        return f"{self.name} at {self.size} px" + ", pooled in boxes" * self.pooled

    def preprocess(self, pixels: Array) -> Array:
        """A batch of one."""
        mean, std = (np.array(v, np.float32)[:, None, None] for v in (self.mean, self.std))
        small = squeeze(pixels, self.size)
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
