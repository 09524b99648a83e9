"""Boxes as tensors of corners, in shares of the picture's sides, and pooling in them."""

from typing import Any

import torch
from torchvision import ops

from owl_ros.arrays import Array


def corners(boxes: Array) -> Any:
    return ops.box_convert(torch.from_numpy(boxes), "xywh", "xyxy")


def cell_centres(side: int) -> Any:
    steps = (torch.arange(side) + 0.5) / side
    return torch.stack([steps.repeat(side), steps[:, None].expand(side, side).flatten()], dim=1)


def paired_iou(boxes: Any, others: Any) -> Any:
    sides = torch.min(boxes[:, 2:], others[:, 2:]) - torch.max(boxes[:, :2], others[:, :2])
    shared = sides.clamp(min=0).prod(dim=1)
    return shared / (ops.box_area(boxes) + ops.box_area(others) - shared).clamp(min=1e-9)


def bin_weights(boxes: Any, side: int, bins: int, scale: float) -> tuple[Any, Any]:
    """Each bin's weights for the grid's columns, and for its rows, in boxes `scale` times as large.

    This is RoIAlign with infinitely many samples and zeros beyond the grid. As two matrix
    products it is several times faster on a CPU.
    """
    middles = (boxes[:, :2] + boxes[:, 2:])[..., None] * (side / 2)
    lengths = ((boxes[:, 2:] - boxes[:, :2])[..., None] * (side * scale)).clamp(min=0.01)
    edges = middles + lengths * (torch.arange(bins + 1).to(boxes) / bins - 0.5)
    beyond = (edges[..., None] - torch.arange(side).to(boxes) - 0.5).clamp(-1, 1)
    integral = beyond - beyond * beyond.abs() / 2  # Of bilinear interpolation's tent
    weights = (integral[:, :, 1:] - integral[:, :, :-1]) * (bins / lengths[..., None])
    return weights[:, 0], weights[:, 1]


def box_means(grid: Any, boxes: Any, side: int, scale: float) -> Any:
    across, down = bin_weights(boxes, side, 1, scale)
    return (down.transpose(1, 2) * across).flatten(1) @ grid
