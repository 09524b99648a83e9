"""Describes a network and its preprocessing, which together define an embedding space."""

import hashlib
import json
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from owl_ros.arrays import Array
from owl_ros.vision.image.pictures import resize_for_network


class Backbone(BaseModel):
    """An image network's entry in a profile.

    Its ONNX graph takes `pixels`, float32 NCHW in RGB, and gives `embedding` and perhaps `scores`.

    Attributes:
        size: The side of its square input, in pixels.
        short_side: If set, the input is `size` by this, and is tall only for a tall frame.
        resize: How a frame gets that shape. The whole frame counts, so nothing is cropped.
        mean, std: The normalization of red, green and blue, on a scale from 0 to 1.
        width: The length of an embedding.
        pooled: Whether it gives a grid, in which a box's embedding is the mean of its cells.
        graph: The name of the ONNX file in the profile's folder.
        int8_graph: The name of its quantized copy for a CPU, if it has one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    weights_sha256: str
    size: int = Field(ge=1, le=4096)
    short_side: int | None = Field(default=None, ge=1, le=4096)
    resize: Literal["stretch"] = "stretch"
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    width: int = Field(ge=1)
    pooled: bool = False
    graph: str
    int8_graph: str | None = None

    @property
    def files(self) -> list[str]:
        return [self.graph, *filter(None, [self.int8_graph])]

    @property
    def identity(self) -> tuple:
        """Everything that decides the embeddings. Saved fingerprints depend on it."""
        preprocessing = self.size, self.resize, self.mean, self.std
        return (self.weights_sha256, *preprocessing, *["pooled"] * self.pooled)

    @property
    def description(self) -> str:
        sides = f"{self.size}x{self.short_side}" if self.short_side else self.size
        return f"{self.name} at {sides} px" + ", pooled in boxes" * self.pooled

    def preprocess(self, pixels: Array) -> Array:
        """The (1, 3, height, width) float32 input for an 8-bit RGB picture of any size."""
        mean, std = (np.array(v, np.float32)[:, None, None] for v in (self.mean, self.std))
        sides, is_tall = (self.size, self.short_side or self.size), len(pixels) > pixels.shape[1]
        small = resize_for_network(pixels, *(sides[::-1] if is_tall else sides))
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
