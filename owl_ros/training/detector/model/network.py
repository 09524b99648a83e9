"""The detector behind the backbone, as it is run, saved and exported."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from owl_ros.arrays import Arrays
from owl_ros.training import export
from owl_ros.training.detector.config import DetectorConfig
from owl_ros.training.detector.model.geometry import box_means
from owl_ros.training.detector.model.head import Head
from owl_ros.training.detector.model.proposer import Proposer
from owl_ros.training.detector.rois import FIRST_CLASS, UNKNOWN

_EMBEDDED = 0.7  # Of a box's sides. Its corners are mostly background.
_UNKNOWN_POWER = 0.25  # Its examples were guesses, so its posterior only tempers the objectness.
_AGREEING = 0.9  # Two proposals that tie may come in either order.


class Network(nn.Module):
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
        """A batch of one. A score is the product of the two classifiers' posteriors (§3.4.2).

        The embedding passes through nothing that is trained, so new classes leave it as it is.
        """
        grid = grids[0]
        proposals, objectness = self.proposer.propose(grid)
        predicted = self.head(*self.head.pool(grid, proposals), proposals)
        posteriors: Any = math.prod(logits.softmax(dim=1) for logits in predicted.logits)
        unknown = objectness * predicted.fit.sigmoid() * posteriors[:, UNKNOWN] ** _UNKNOWN_POWER
        moved = predicted.boxes.clamp(0, 1)
        boxes = torch.cat([moved[:, :2], moved[:, 2:] - moved[:, :2]], dim=1)
        outputs = (boxes, posteriors[:, FIRST_CLASS:], unknown, embed(grid, moved))
        return tuple(output[None] for output in outputs)

    @property
    def device(self) -> Any:
        return self.head.anchors.device

    def run(self, grids: Any) -> Arrays:
        """As the exported graph."""
        with torch.no_grad():
            outputs = self.eval()(grids.to(self.device))
        return {name: v.cpu().numpy() for name, v in zip(self.outputs, outputs, strict=True)}

    def export(self, grid: Any, graph: Path) -> None:
        """It is traced with one grid, and checked with the same in reverse."""
        sample = torch.stack([grid, grid.flip(0)]).numpy()
        export.write_graph(self.cpu(), "grid", {}, sample, graph, _AGREEING)

    def save(self, file: Path) -> None:
        arrays: dict = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        np.savez(file, **arrays)

    @classmethod
    def load(cls, file: Path, names: Sequence[str], config: DetectorConfig) -> "Network":
        with np.load(file, allow_pickle=False) as archive:
            state = {name: torch.from_numpy(array) for name, array in archive.items()}
        anchors = state["head.anchors"]
        network = cls(state["head.reduce.weight"].shape[1], anchors[0], config)
        network.register(names, anchors[1:])
        network.load_state_dict(state)
        return network


def embed(grid: Any, boxes: Any) -> Any:
    return box_means(grid, boxes, math.isqrt(int(grid.shape[0])), _EMBEDDED)
