"""The first stage: a region proposal network that knows no classes."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torchvision import ops

from owl_ros.learning.verdicts import UNKNOWN_NAME
from owl_ros.training.detector.data.samples import IGNORED, Sample
from owl_ros.training.detector.model.geometry import cell_centres, corners, paired_iou

PROPOSALS = 150
UNKNOWN_WEIGHT = 0.3  # Of a box that is only guessed
_HIDDEN, _DILATIONS = 64, (1, 2, 4)
# Each cell proposes a small and a large box: its half side at the start, and the sides it learns.
_PRIORS, _SMALL_UNTIL, _LARGE_FROM = (0.05, 0.2), 0.35, 0.2
_RIVAL = 0.6  # IoU
_FOREGROUND_POWER = 0.3


class Proposer(nn.Module):
    """Objectness is mostly how well a box is expected to fit, which carries over to unknown things.

    Whether it is foreground counts for little, since training takes those things for background.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.Dropout2d(0.2), nn.Conv2d(width, _HIDDEN, 1), nn.ReLU())
        self.blocks = nn.ModuleList(
            ops.Conv2dNormActivation(_HIDDEN, _HIDDEN, dilation=d) for d in _DILATIONS
        )
        self.predict = nn.Conv2d(_HIDDEN, 6 * len(_PRIORS), 1)

    def forward(self, grids: Any) -> tuple[Any, Any, Any]:
        """For each picture, cell and prior: corners, and the logits of fit and of foreground."""
        pictures, cells, width = map(int, grids.shape)
        side = math.isqrt(cells)
        hidden = self.reduce(grids.reshape(pictures, side, side, width).permute(0, 3, 1, 2))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        raw = self.predict(hidden).permute(0, 2, 3, 1).reshape(pictures, cells, len(_PRIORS), 6)
        reach = (raw[..., :4] / 2).clamp(max=3).exp() * raw.new_tensor(_PRIORS)[:, None]
        centres = cell_centres(side).to(raw)[:, None]
        boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)
        return boxes.flatten(1, 2), raw[..., 4].flatten(1), raw[..., 5].flatten(1) - 2

    def propose(self, grid: Any) -> tuple[Any, Any]:
        """One picture's best boxes, always as many, and their objectness."""
        boxes, fit, foreground = (each[0] for each in self(grid[None]))
        boxes, scores = boxes.clamp(0, 1), fit.sigmoid() * foreground.sigmoid() ** _FOREGROUND_POWER
        kept = ops.nms(boxes, scores, _RIVAL)
        rows = torch.cat([kept, kept[-1:].expand(PROPOSALS)])[:PROPOSALS]
        return boxes[rows], scores[rows]

    def loss(self, grids: Any, samples: Sequence[Sample]) -> Any:
        boxes, fit, foreground = self(grids)
        assigned = [_assign(sample, math.isqrt(grids.shape[1])) for sample in samples]
        goals, weights, empty = (
            torch.stack(a).to(grids.device) for a in zip(*assigned, strict=True)
        )
        on = weights > 0
        overlap = paired_iou(boxes[on].detach(), goals[on])
        each = (
            2 * ops.generalized_box_iou_loss(boxes[on], goals[on])
            + 2 * functional.binary_cross_entropy_with_logits(fit[on], overlap, reduction="none")
            + functional.softplus(-foreground[on]) / 2
        )
        background = functional.softplus(foreground[empty]).sum() / empty.sum().clamp(min=1)
        return (each * weights[on]).sum() / weights.sum().clamp(min=1e-6) + background / 2


def _assign(sample: Sample, side: int) -> tuple[Any, Any, Any]:
    """For each cell and prior: its box, its weight, and whether it is background.

    A box's weight falls from its middle and sums to one, so a small one wins a shared cell.
    """
    if not len(sample.boxes):
        count = side**2 * len(_PRIORS)
        return torch.zeros(count, 4), torch.zeros(count), torch.ones(count, dtype=torch.bool)
    first, sizes = torch.from_numpy(sample.boxes).split(2, dim=1)
    offsets = (cell_centres(side)[:, None] - first - sizes / 2) / (sizes / 2).clamp(min=0.55 / side)
    weights = (1 - offsets.square().amax(dim=2)).clamp(min=0)
    weights *= torch.where(torch.tensor(sample.names == UNKNOWN_NAME), UNKNOWN_WEIGHT, 1.0) / (
        weights.sum(dim=0).clamp(min=1e-6)
    )
    sides = sizes.prod(dim=1).sqrt()
    suits = torch.stack([sides < _SMALL_UNTIL, sides > _LARGE_FROM])
    weight, row = (weights[:, None] * suits).flatten(0, 1).max(dim=1)
    counts = torch.tensor(sample.names != IGNORED)[row]
    return corners(sample.boxes)[row], weight * counts, weight == 0
