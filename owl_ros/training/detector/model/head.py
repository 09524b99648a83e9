"""The second stage: RoI features, the semantic projector, and the losses of Eq. 2."""

import math
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional
from torchvision import ops
from torchvision.models.detection._utils import BoxCoder

from owl_ros.training.detector.config import MAX_CLASSES, DetectorConfig
from owl_ros.training.detector.model.geometry import bin_weights, box_means, paired_iou
from owl_ros.training.detector.model.proposer import UNKNOWN_WEIGHT
from owl_ros.training.detector.rois import BACKGROUND, FIRST_CLASS, UNKNOWN, Rois

_HIDDEN, _CHANNELS, _BINS = 256, 16, 7
_LOOKS = (1.0, 0.5, 2.0)  # The box, its middle and its surroundings
_CONTEXT, _CORE = 1.6, 0.6
_REGRESSED = 0.35  # The IoU from which an RoI learns to move to its box
_CODER = BoxCoder((10.0, 10.0, 5.0, 5.0))


class Prediction(NamedTuple):
    logits: list[Any]  # Of each classifier
    features: Any  # f
    semantic: Any  # f̂
    boxes: Any
    fit: Any  # The logit of the IoU that each box is expected to have


class Head(nn.Module):
    """Both classifiers have rows for every class yet to come, and those logits are masked out."""

    def __init__(self, width: int, unknown_anchor: Any, config: DetectorConfig) -> None:
        super().__init__()
        self.config, slots, anchor_width = config, FIRST_CLASS + MAX_CLASSES, len(unknown_anchor)
        self.anchors: Any
        self.register_buffer("anchors", unknown_anchor[None])  # Then one for each class
        self.reduce = nn.Linear(width, _CHANNELS)
        self.look = nn.Sequential(nn.Dropout(0.2), nn.Linear(width * len(_LOOKS), _HIDDEN))
        self.shape = ops.MLP(_BINS**2 * (_CHANNELS + 2) + 2, [_HIDDEN] * 2)
        self.mix, self.norm = nn.Linear(_HIDDEN, _HIDDEN), nn.LayerNorm(_HIDDEN)
        self.roi_classifier = nn.Linear(_HIDDEN, slots)
        self.projector = nn.Linear(_HIDDEN, anchor_width)
        self.semantic_classifier = nn.Linear(anchor_width, slots)
        self.regressor = nn.Linear(_HIDDEN, 5)
        nn.init.normal_(self.regressor.weight, std=0.004)

    def register(self, anchors: Any) -> None:
        """Opens the next classes (§3.4.1). Anchors are no parameters, so nothing moves them."""
        self.anchors = torch.cat([self.anchors, anchors.to(self.anchors)])

    def pool(self, grid: Any, boxes: Any) -> tuple[Any, Any]:
        """What one picture's RoIs look like, and how things are laid out in and around them."""
        side, count = math.isqrt(int(grid.shape[0])), int(boxes.shape[0])
        looks = torch.cat([box_means(grid, boxes, side, scale) for scale in _LOOKS], dim=1)
        across, down = bin_weights(boxes, side, _BINS, _CONTEXT)
        rows = down.flatten(0, 1) @ self.reduce(grid).reshape(side, -1)
        learned = across[:, None] @ rows.reshape(count, _BINS, side, _CHANNELS)
        # Which cells resemble the box's middle outlines a thing of any class.
        points = functional.normalize(grid - grid.mean(dim=0), dim=1)
        alike = functional.normalize(box_means(points, boxes, side, _CORE), dim=1) @ points.T
        outline = down @ alike.reshape(count, side, side) @ across.transpose(1, 2)
        in_picture = down.sum(dim=2)[:, :, None] * across.sum(dim=2)[:, None]
        size = (boxes[:, 2:] - boxes[:, :2] + 0.01).log()
        parts = (learned / 2, outline * 4, in_picture, size)
        return looks, torch.cat([part.flatten(1) for part in parts], dim=1)

    def forward(self, looks: Any, layouts: Any, boxes: Any) -> Prediction:
        config, shape = self.config, self.shape(layouts).relu()
        features = self.norm(self.look(looks) + self.mix(shape)).relu()
        semantic, regressed = self.projector(features), self.regressor(shape)
        logits = [self._masked(self.roi_classifier, features)] if config.roi_classifier else []
        if config.semantic_classifier:
            logits.append(self._masked(self.semantic_classifier, semantic))
        moved = _CODER.decode_single(regressed[:, :4], boxes)
        return Prediction(logits, features, semantic, moved, regressed[:, 4])

    def loss(self, predicted: Prediction, rois: Rois) -> Any:
        """Eq. 2. L_reg is the generalised IoU, and includes each box's guess at its own fit."""
        config, labels = self.config, rois.labels
        if not config.unknown_class:
            labels = labels.masked_fill(labels == UNKNOWN, BACKGROUND)
        anchored = labels > (BACKGROUND if config.unknown_anchor else UNKNOWN)
        distances = (predicted.semantic[anchored] - self.anchors[labels[anchored] - UNKNOWN]).norm(
            dim=1
        )
        anchor_loss = distances.sum() / max(len(distances), 1)
        class_losses = sum(functional.cross_entropy(logits, labels) for logits in predicted.logits)

        near = rois.overlaps >= _REGRESSED
        boxes, goals, fit = predicted.boxes[near], rois.goals[near], predicted.fit[near]
        each = ops.generalized_box_iou_loss(boxes, goals)
        overlap = paired_iou(boxes.detach(), goals)
        each = each + functional.binary_cross_entropy_with_logits(fit, overlap, reduction="none")
        weights = torch.where(rois.guessed[near], UNKNOWN_WEIGHT, 1.0)
        box_loss = 2 * (each * weights).sum() / weights.sum().clamp(min=1)
        return config.anchor_weight * anchor_loss + class_losses + box_loss

    def _masked(self, classifier: Any, features: Any) -> Any:
        """A logit of −∞ is as good as none, so those rows are not even computed."""
        opened = UNKNOWN + int(self.anchors.shape[0])
        return functional.linear(features, classifier.weight[:opened], classifier.bias[:opened])
