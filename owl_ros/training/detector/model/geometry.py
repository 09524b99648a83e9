"""Box arithmetic on tensors, and pooling of a feature grid inside boxes.

Boxes are (n, 4) corners x1, y1, x2, y2, in fractions of the picture's sides. A grid is (side²,
channels), row by row.
"""

from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision import ops

from owl_ros.arrays import Array


def corners(boxes: Array) -> Any:
    """Converts an array of x, y, width and height to a tensor of corners."""
    return ops.box_convert(torch.from_numpy(boxes), "xywh", "xyxy")


def cell_centres(side: int) -> Any:
    """The x and y of each cell's centre: (side², 2), row by row."""
    steps = (torch.arange(side) + 0.5) / side
    return torch.stack([steps.repeat(side), steps[:, None].expand(side, side).flatten()], dim=1)


def _paired_iou(boxes: Any, others: Any) -> Any:
    """The IoU of each box with the one in the same row of `others`: (n,)."""
    sides = torch.min(boxes[:, 2:], others[:, 2:]) - torch.max(boxes[:, :2], others[:, :2])
    intersection = sides.clamp(min=0).prod(dim=1)
    union = ops.box_area(boxes) + ops.box_area(others) - intersection
    return intersection / union.clamp(min=1e-9)


def box_losses(boxes: Any, iou_logits: Any, targets: Any) -> Any:
    """For each box, (n,): the generalised IoU loss, plus the cross-entropy of its predicted IoU."""
    overlap = _paired_iou(boxes.detach(), targets)
    iou_losses = binary_cross_entropy_with_logits(iou_logits, overlap, reduction="none")
    return ops.generalized_box_iou_loss(boxes, targets) + iou_losses


def bin_weights(boxes: Any, side: int, bins: int, scale: float) -> tuple[Any, Any]:
    """Computes the weights that pool a grid into bins × bins values for each box.

    This is RoIAlign with infinitely many samples and zeros beyond the grid. As two matrix products
    it is several times faster on a CPU. Each box is first scaled about its centre.

    Returns:
        Each bin's weights for the grid's columns, and for its rows. Both are (n, bins, side).
    """
    middles = (boxes[:, :2] + boxes[:, 2:])[..., None] * (side / 2)
    lengths = ((boxes[:, 2:] - boxes[:, :2])[..., None] * (side * scale)).clamp(min=0.01)
    edges = middles + lengths * (torch.arange(bins + 1).to(boxes) / bins - 0.5)
    offsets = (edges[..., None] - torch.arange(side).to(boxes) - 0.5).clamp(-1, 1)
    integral = offsets - offsets * offsets.abs() / 2  # Of the triangular interpolation kernel
    weights = (integral[:, :, 1:] - integral[:, :, :-1]) * (bins / lengths[..., None])
    return weights[:, 0], weights[:, 1]


def box_means(grid: Any, boxes: Any, side: int, scale: float) -> Any:
    """The mean features inside each box, scaled about its centre: (n, channels)."""
    across, down = bin_weights(boxes, side, 1, scale)
    return (down.transpose(1, 2) * across).flatten(1) @ grid
