"""Which proposals the head is trained on, and as what."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torchvision import ops

from owl_ros.learning.verdicts import UNKNOWN_NAME
from owl_ros.training.detector.data.samples import IGNORED, Sample
from owl_ros.training.detector.model.geometry import corners

_SKIPPED, BACKGROUND, UNKNOWN, FIRST_CLASS = -1, 0, 1, 2
_COUNT, _MOST_KNOWN = 64, 20  # From one picture
_MATCH, _NEAR, _FREE = 0.5, 0.4, 0.2  # IoU
_COPIES, _JITTER = 4, 0.12
_HARD = 20  # The proposal of this rank is drawn half as readily as the best.


class Rois(NamedTuple):
    boxes: Any
    labels: Any
    goals: Any  # The nearest true or guessed box
    overlaps: Any  # With that
    guessed: Any


def labels_of(names: Sequence[str]) -> dict[str, int]:
    classes = {name: label for label, name in enumerate(names, FIRST_CLASS)}
    return {IGNORED: _SKIPPED, UNKNOWN_NAME: UNKNOWN, **classes}


def draw(sample: Sample, proposals: Any, label_of: Mapping[str, int]) -> Rois:
    """`proposals` come best first. Shaken copies of the true boxes join them."""
    # A box without area stands for the background, so that every RoI has a nearest one.
    truth = torch.cat([torch.zeros(1, 4), corners(sample.boxes)])
    kinds = torch.tensor([BACKGROUND, *(label_of[name] for name in sample.names)])
    copies = truth[kinds >= FIRST_CLASS].repeat(_COPIES, 1)
    copies += torch.randn_like(copies) * _JITTER * (copies[:, 2:] - copies[:, :2]).repeat(1, 2)
    copies = copies.clamp(0, 1)
    boxes = torch.cat([proposals, copies[ops.remove_small_boxes(copies, 1e-3)]])

    matrix = ops.box_iou(boxes, truth).nan_to_num()
    labelled = (matrix * (kinds != UNKNOWN)).amax(dim=1)
    matrix[:, kinds == UNKNOWN] *= (labelled < _NEAR)[:, None]
    overlaps, nearest = matrix.max(dim=1)
    labels = torch.where(overlaps >= _MATCH, kinds[nearest], BACKGROUND)
    labels[(kinds[nearest] == _SKIPPED) & (overlaps > _FREE)] = _SKIPPED

    # The unknown-aware RPN (§3.3): the best proposal that overlaps no true box is an unknown one.
    for row in (labelled[: len(proposals)] < _FREE).nonzero()[:1]:
        twins = (ops.box_iou(boxes, boxes[row])[:, 0] >= _MATCH) & (labelled < _NEAR)
        labels[twins & (labels == BACKGROUND)] = UNKNOWN

    known = (labels >= FIRST_CLASS).nonzero()[:, 0]
    known = known[torch.randperm(len(known))[:_MOST_KNOWN]]
    others = ((labels == BACKGROUND) | (labels == UNKNOWN)).nonzero()[:, 0]
    turns = torch.rand(len(others)) * torch.where(others < len(proposals), 1 + others / _HARD, 1)
    rows = torch.cat([known, others[turns.argsort()[: _COUNT - len(known)]]])
    nearest = nearest[rows]
    return Rois(
        boxes[rows], labels[rows], truth[nearest], overlaps[rows], kinds[nearest] == UNKNOWN
    )
