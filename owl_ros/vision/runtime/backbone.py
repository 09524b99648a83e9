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

    def preprocess(self, pixels: Array) -> Array:
        """A batch of one."""
        mean, std = (np.array(v, np.float32)[:, None, None] for v in (self.mean, self.std))
        small = squeeze(pixels, self.size)
        planes = np.ascontiguousarray(small.transpose(2, 0, 1), np.float32)
        planes *= 1 / (255 * std)
        planes -= mean / std
        return planes[None]


class Embedder(Backbone):
    """A backbone for objects' crops. Its graph appends a colour histogram to the network's output.

    Attributes:
        colour_weight: The histogram's length, where the network's output has length 1.
    """

    colour_weight: float = Field(gt=0)


def fingerprint(backbones: Sequence[Backbone]) -> str:
    """Names the embedding space alone: no ONNX bytes, no classes and no thresholds."""
    space = [
        (b.weights_sha256, b.size, b.resize, b.mean, b.std, *["pooled"] * b.pooled)
        + (("crops", b.colour_weight) if isinstance(b, Embedder) else ())
        for b in backbones
    ]
    return hashlib.sha256(json.dumps(space).encode()).hexdigest()[:16]


def describe_space(backbones: Sequence[Backbone]) -> str:
    def describe(b: Backbone) -> str:
        use = ", with colours, on crops" * isinstance(b, Embedder) + ", pooled in boxes" * b.pooled
        return f"{b.name} at {b.size} px{use}"

    return " + ".join(map(describe, backbones))
