"""The detector's first stage: a class-agnostic region proposal network."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torchvision import ops

from owl_ros.learning.verdicts import UNKNOWN_NAME
from owl_ros.training.detector.constants import C
from owl_ros.training.detector.data.samples import IGNORED, Sample
from owl_ros.training.detector.model.geometry import box_losses, cell_centres, corners

PROPOSALS = 150  # For each picture
_HIDDEN, _DILATIONS = 64, (1, 2, 4)


class Proposer(nn.Module):
    """Proposes a small and a large box at each cell of the feature grid, and scores them.

    Objectness is mostly a box's predicted IoU, which generalises to unknown objects. The foreground
    probability counts for little, since training takes unlabelled objects for background.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.Dropout2d(0.2), nn.Conv2d(width, _HIDDEN, 1), nn.ReLU())
        self.blocks = nn.ModuleList(
            ops.Conv2dNormActivation(_HIDDEN, _HIDDEN, dilation=d) for d in _DILATIONS
        )
        self.predict = nn.Conv2d(_HIDDEN, 6 * len(C.priors), 1)

    def forward(self, grids: Any) -> tuple[Any, Any, Any]:
        """Predicts a box for each cell and prior of `grids`, (pictures, cells, width).

        Returns:
            The corners, (pictures, n, 4), in fractions of the picture, where n is cells × priors.
            The logits of each box's IoU, and those of its being foreground, both (pictures, n).
        """
        pictures, cells, width = map(int, grids.shape)
        side = math.isqrt(cells)
        hidden = self.reduce(grids.reshape(pictures, side, side, width).permute(0, 3, 1, 2))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        raw = self.predict(hidden).permute(0, 2, 3, 1).reshape(pictures, cells, len(C.priors), 6)
        extents = (raw[..., :4] / 2).clamp(max=3).exp() * raw.new_tensor(C.priors)[:, None]
        centres = cell_centres(side).to(raw)[:, None]
        boxes = torch.cat([centres - extents[..., :2], centres + extents[..., 2:]], dim=-1)
        return boxes.flatten(1, 2), raw[..., 4].flatten(1), raw[..., 5].flatten(1) - 2

    def propose(self, grid: Any) -> tuple[Any, Any]:
        """Returns one picture's boxes after non-maximum suppression, and their objectness.

        They come best first. The last is repeated as needed, so that there are always `PROPOSALS`.
        """
        boxes, iou_logits, foreground = (each[0] for each in self(grid[None]))
        boxes = boxes.clamp(0, 1)
        scores = iou_logits.sigmoid() * foreground.sigmoid() ** C.foreground_power
        kept = ops.nms(boxes, scores, C.proposal_nms)
        rows = torch.cat([kept, kept[-1:].expand(PROPOSALS)])[:PROPOSALS]
        return boxes[rows], scores[rows]

    def loss(self, grids: Any, samples: Sequence[Sample]) -> Any:
        """The box and foreground losses of the assigned cells, plus that of the background."""
        boxes, iou_logits, foreground = self(grids)
        assigned = [_assign(sample, math.isqrt(grids.shape[1])) for sample in samples]
        stacked = (torch.stack(part).to(grids.device) for part in zip(*assigned, strict=True))
        targets, weights, empty = stacked
        positive = weights > 0
        losses = 2 * box_losses(boxes[positive], iou_logits[positive], targets[positive])
        losses = losses + functional.softplus(-foreground[positive]) / 2
        background = functional.softplus(foreground[empty]).sum() / empty.sum().clamp(min=1)
        return (losses * weights[positive]).sum() / weights.sum().clamp(min=1e-6) + background / 2


def _assign(sample: Sample, side: int) -> tuple[Any, Any, Any]:
    """Gives each cell and prior its target box, its loss weight, and whether it is background.

    A box's weights fall from its middle and sum to one, or to `C.unknown_weight` for a
    pseudo-label, so a small box wins a shared cell.
    """
    if not len(sample.boxes):
        count = side**2 * len(C.priors)
        return torch.zeros(count, 4), torch.zeros(count), torch.ones(count, dtype=torch.bool)
    first, sizes = torch.from_numpy(sample.boxes).split(2, dim=1)
    offsets = (cell_centres(side)[:, None] - first - sizes / 2) / (sizes / 2).clamp(min=0.55 / side)
    weights = (1 - offsets.square().amax(dim=2)).clamp(min=0)
    totals = torch.where(torch.tensor(sample.names == UNKNOWN_NAME), C.unknown_weight, 1.0)
    weights *= totals / weights.sum(dim=0).clamp(min=1e-6)
    sides = sizes.prod(dim=1).sqrt()
    suits_prior = torch.stack([sides < C.small_until, sides > C.large_from])
    weight, row = (weights[:, None] * suits_prior).flatten(0, 1).max(dim=1)
    is_example = torch.tensor(sample.names != IGNORED)[row]
    return corners(sample.boxes)[row], weight * is_example, weight == 0
