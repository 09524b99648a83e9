"""Samples and labels the regions of interest (RoIs) that the head is trained on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torchvision import ops

from owl_ros.learning.verdicts import UNKNOWN_NAME
from owl_ros.training.detector.constants import C
from owl_ros.training.detector.data.samples import IGNORED, Sample
from owl_ros.training.detector.model.geometry import corners

_SKIPPED, BACKGROUND, UNKNOWN, FIRST_CLASS = -1, 0, 1, 2


class Rois(NamedTuple):
    """Labelled RoIs, as parallel tensors. Boxes are corners, in fractions of the picture.

    Attributes:
        boxes: (n, 4).
        labels: (n,) `BACKGROUND`, `UNKNOWN`, or a known class's, which count from `FIRST_CLASS`.
        targets: (n, 4) the true or pseudo-labelled box that each one overlaps most.
        overlaps: (n,) the IoU with that box.
        is_pseudo: (n,) whether that box is a pseudo-labelled unknown object.
    """

    boxes: Any
    labels: Any
    targets: Any
    overlaps: Any
    is_pseudo: Any


def labels_of(names: Sequence[str]) -> dict[str, int]:
    """Maps each name that a sample's box can have to its training label."""
    classes = {name: label for label, name in enumerate(names, FIRST_CLASS)}
    return {IGNORED: _SKIPPED, UNKNOWN_NAME: UNKNOWN, **classes}


def draw(sample: Sample, proposals: Any, label_of: Mapping[str, int]) -> Rois:
    """Samples one picture's RoIs from its proposals and from jittered copies of its true boxes.

    `proposals` are (n, 4) corners, best first. RoIs of known classes are taken first, up to a
    limit. The rest are background and unknown ones, with a preference for the better proposals.
    """
    # A box without area stands for the background, so that every RoI has a nearest one.
    truth = torch.cat([torch.zeros(1, 4), corners(sample.boxes)])
    kinds = torch.tensor([BACKGROUND, *(label_of[name] for name in sample.names)])
    copies = truth[kinds >= FIRST_CLASS].repeat(C.copies, 1)
    copies += torch.randn_like(copies) * C.jitter * (copies[:, 2:] - copies[:, :2]).repeat(1, 2)
    copies = copies.clamp(0, 1)
    boxes = torch.cat([proposals, copies[ops.remove_small_boxes(copies, 1e-3)]])

    ious = ops.box_iou(boxes, truth).nan_to_num()
    true_iou = (ious * (kinds != UNKNOWN)).amax(dim=1)
    ious[:, kinds == UNKNOWN] *= (true_iou < C.near_iou)[:, None]
    overlaps, nearest = ious.max(dim=1)
    labels = torch.where(overlaps >= C.positive_iou, kinds[nearest], BACKGROUND)
    labels[(kinds[nearest] == _SKIPPED) & (overlaps > C.clear_iou)] = _SKIPPED

    # The unknown-aware RPN (§3.3): the best proposal that overlaps no true box is an unknown one.
    for row in (true_iou[: len(proposals)] < C.clear_iou).nonzero()[:1]:
        duplicates = ops.box_iou(boxes, boxes[row])[:, 0] >= C.positive_iou
        labels[duplicates & (true_iou < C.near_iou) & (labels == BACKGROUND)] = UNKNOWN

    known = (labels >= FIRST_CLASS).nonzero()[:, 0]
    known = known[torch.randperm(len(known))[: C.max_known_rois]]
    others = ((labels == BACKGROUND) | (labels == UNKNOWN)).nonzero()[:, 0]
    penalty = torch.where(others < len(proposals), 1 + others / C.half_rank, 1)
    others = others[(torch.rand(len(others)) * penalty).argsort()]
    rows = torch.cat([known, others[: C.rois - len(known)]])
    nearest = nearest[rows]
    is_pseudo = kinds[nearest] == UNKNOWN
    return Rois(boxes[rows], labels[rows], truth[nearest], overlaps[rows], is_pseudo)
