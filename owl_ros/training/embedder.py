"""Exports the embedder of objects' crops as one ONNX graph: a backbone, and perhaps colours."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import avg_pool2d, normalize

from owl_ros.storage.built_in import EmbedderRecipe
from owl_ros.storage.profile import sha256
from owl_ros.training import export, hub, quantization
from owl_ros.vision.objects.embedders.base import Embedder
from owl_ros.vision.objects.embedders.colour import ColourEmbedder
from owl_ros.vision.runtime.backbone import Backbone

GRAPH = "embedder.onnx"


@dataclass(frozen=True)
class Constants:
    """The colour histogram's values. Set by hand.

    They define the embedding space, so a change needs a new name for it in `fingerprint`.

    Attributes:
        cells: The cells along each side of the crop. Each counts with its mean colour.
        focus: The standard deviation of the cells' weights about the middle, in sides of the crop.
        brightness_bins, chroma_bins: The first bin's centre, the last one's, and their number.
        dark: Added to the brightness, from 0 to 1, that divides the chroma, since dark pixels are
            noisy.
    """

    cells: int = 14
    focus: float = 0.17
    brightness_bins: tuple[float, float, int] = (0.1, 0.9, 4)
    chroma_bins: tuple[float, float, int] = (-0.9, 0.9, 7)
    dark: float = 0.3


C = Constants()


class ColourHistogram(torch.nn.Module):
    """Maps (n, 3, side, side) RGB from 0 to 1 to the (n, 196) square roots of a soft histogram.

    The dot product of two is their Bhattacharyya coefficient. Self-supervised networks are trained
    to ignore colour, which is often all that tells two products apart. The middle of the crop
    counts most, since its corners show the background.
    """

    def __init__(self, side: int) -> None:
        super().__init__()
        self._cell = side // C.cells
        offsets = (torch.arange(C.cells) + 0.5) / C.cells - 0.5
        weights = torch.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * C.focus**2)).flatten()
        self.weights = (weights / weights.sum())[:, None]

    def forward(self, rgb: Any) -> Any:
        red, green, blue = avg_pool2d(rgb, self._cell).flatten(2).unbind(dim=1)
        brightness = (red + green + blue) / 3
        red_green = _soft_bins((red - green) / (brightness + C.dark), *C.chroma_bins)
        green_blue = _soft_bins((green - blue) / (brightness + C.dark), *C.chroma_bins)
        chroma = (red_green[..., None] * green_blue[..., None, :]).flatten(2)
        shades = _soft_bins(brightness, *C.brightness_bins) * self.weights
        return (shades.transpose(1, 2) @ chroma).flatten(1).sqrt()


def _soft_bins(values: Any, first: float, last: float, count: int) -> Any:
    """Shares each value between the two bins that are nearest to it, along a new last axis."""
    positions = (values.clamp(first, last) - first) * ((count - 1) / (last - first))
    return (1 - (positions[..., None] - torch.arange(count)).abs()).clamp(min=0)


class CropEmbedder(torch.nn.Module):
    """Concatenates a network's unit-length embedding and `colour_weight` times the histogram."""

    outputs = ("embedding",)

    def __init__(self, network: Any, colour_weight: float) -> None:
        super().__init__()
        self.network, self.colours = network, ColourHistogram(network.size)
        self.colour_weight = colour_weight
        self.mean, self.std = (torch.tensor(v)[:, None, None] for v in (network.mean, network.std))

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        colours = self.colours(pixels * self.std + self.mean)
        features = normalize(self.network(pixels)[0], dim=1)
        return (torch.cat([features, self.colour_weight * colours], dim=1),)


def write(recipe: EmbedderRecipe, folder: Path, present: Backbone | None = None) -> Embedder:
    """Writes the embedder's graph into a profile's folder.

    `present` is a network whose graph is there already. If it is the recipe's, that is shared.
    """
    weights = hub.fetch(recipe.model, recipe.revision)
    if not recipe.colour_weight:
        if not present or (present.name, present.size) != (recipe.model, recipe.size):
            present = export.export(recipe.model, weights, recipe.size, folder / GRAPH)
        # In fp32, since this recipe is for telling very similar products apart.
        return Embedder(**present.model_dump(exclude={"int8_graph"}))
    network = export.load(weights, recipe.size)
    tokens = network.model.embeddings(torch.zeros(1, 3, recipe.size, recipe.size)).shape[1]
    export.fix_positions(network.model.embeddings, recipe.size, tokens, network.model.config)
    sample = export.noise(recipe.size, count=3)
    embedder = CropEmbedder(network, recipe.colour_weight)
    [embeddings] = export.write_graph(embedder, "pixels", {0: "batch"}, sample, folder / GRAPH)
    digest, width = sha256(weights / hub.WEIGHTS), embeddings.shape[1]
    backbone = export.backbone_of(network, recipe.model, digest, width, folder / GRAPH)
    backbone = quantization.with_int8(backbone, folder)
    return ColourEmbedder(**backbone.model_dump(), colour_weight=recipe.colour_weight)
