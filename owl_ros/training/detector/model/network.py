"""The part of the detector that follows the backbone, as it is run, saved and exported."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from owl_ros.arrays import Arrays
from owl_ros.documents import read_arrays
from owl_ros.training import export
from owl_ros.training.detector.config import DetectorConfig
from owl_ros.training.detector.constants import C
from owl_ros.training.detector.model.geometry import box_means
from owl_ros.training.detector.model.head import Head
from owl_ros.training.detector.model.proposer import Proposer
from owl_ros.training.detector.rois import FIRST_CLASS, UNKNOWN

# The share of the outputs on which ONNX must agree. Proposals that tie may come in either order.
_AGREEING_SHARE = 0.9


class Network(nn.Module):
    """The proposer and the head, from a grid of features to scored boxes.

    Attributes:
        outputs: The names of `forward`'s results in the ONNX graph.
        names: The known classes, in the order of their scores.
    """

    outputs = ("boxes", "scores", "unknown", "embedding")

    def __init__(self, width: int, unknown_anchor: Any, config: DetectorConfig) -> None:
        super().__init__()
        torch.manual_seed(config.seed)
        self.proposer, self.head = Proposer(width), Head(width, unknown_anchor, config)
        self.names: tuple[str, ...] = ()

    def register(self, names: Sequence[str], anchors: Any) -> None:
        self.names += tuple(names)
        self.head.register(anchors)

    def forward(self, grids: Any) -> tuple[Any, ...]:
        """Detects objects in one picture's features, (1, cells, width).

        Returns:
            boxes: (1, n, 4) x, y, width and height, in fractions of the picture.
            scores: (1, n, classes) the product of the two classifiers' posteriors (§3.4.2).
            unknown: (1, n) the score, from 0 to 1, as an unknown object.
            embedding: (1, n, width). It passes through no trained layer, so adding classes leaves
                the embedding space as it is.
        """
        grid = grids[0]
        proposals, objectness = self.proposer.propose(grid)
        predicted = self.head(*self.head.pool(grid, proposals), proposals)
        posteriors: Any = math.prod(logits.softmax(dim=1) for logits in predicted.logits)
        expected_iou = predicted.iou_logits.sigmoid()
        unknown = objectness * expected_iou * posteriors[:, UNKNOWN] ** C.unknown_power
        refined = predicted.boxes.clamp(0, 1)
        boxes = torch.cat([refined[:, :2], refined[:, 2:] - refined[:, :2]], dim=1)
        outputs = (boxes, posteriors[:, FIRST_CLASS:], unknown, embed(grid, refined))
        return tuple(output[None] for output in outputs)

    @property
    def device(self) -> Any:
        return self.head.anchors.device

    def run(self, grids: Any) -> Arrays:
        """Runs inference, and returns arrays by name as the exported graph does."""
        with torch.no_grad():
            outputs = self.eval()(grids.to(self.device))
        return {name: v.cpu().numpy() for name, v in zip(self.outputs, outputs, strict=True)}

    def export(self, grid: Any, graph: Path) -> None:
        """Writes the ONNX graph. It is traced with `grid`, and checked with its cells reversed."""
        sample = torch.stack([grid, grid.flip(0)]).numpy()
        export.write_graph(self.cpu(), "grid", {}, sample, graph, _AGREEING_SHARE)

    def save(self, file: Path) -> None:
        arrays: dict = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        np.savez(file, **arrays)

    @classmethod
    def load(cls, file: Path, names: Sequence[str], config: DetectorConfig) -> "Network":
        state = {name: torch.from_numpy(array) for name, array in read_arrays(file).items()}
        anchors = state["head.anchors"]
        network = cls(state["head.reduce.weight"].shape[1], anchors[0], config)
        network.register(names, anchors[1:])
        network.load_state_dict(state)
        return network


def embed(grid: Any, boxes: Any) -> Any:
    """The embedding of each box, (n, width): the mean of the grid's features in its middle."""
    return box_means(grid, boxes, math.isqrt(int(grid.shape[0])), C.embedding_scale)
