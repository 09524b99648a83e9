"""The detector's second stage: RoI features, the semantic projector, and the losses of Eq. 2."""

import math
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional
from torchvision import ops
from torchvision.models.detection._utils import BoxCoder

from owl_ros.training.detector.config import MAX_CLASSES, DetectorConfig
from owl_ros.training.detector.constants import C
from owl_ros.training.detector.model.geometry import bin_weights, box_losses, box_means
from owl_ros.training.detector.rois import BACKGROUND, FIRST_CLASS, UNKNOWN, Rois

_HIDDEN, _CHANNELS, _BINS = 256, 16, 7  # Hidden units, reduced channels, and bins along a side
_CODER = BoxCoder((10.0, 10.0, 5.0, 5.0))


class Prediction(NamedTuple):
    """The head's outputs for n RoIs.

    Attributes:
        logits: For each classifier in use, (n, 2 + classes): background, unknown, and the classes.
        features: (n, hidden units) the RoI features f.
        semantic: (n, anchor width) the semantic features f̂.
        boxes: (n, 4) the refined corners, in fractions of the picture.
        iou_logits: (n,) the logit of the IoU that each refined box is expected to have.
    """

    logits: list[Any]
    features: Any
    semantic: Any
    boxes: Any
    iou_logits: Any


class Head(nn.Module):
    """Classifies RoIs, and refines their boxes.

    Both classifiers have rows for `MAX_CLASSES`, and those of classes yet to come are masked out.
    The attributes' names are keys in saved weights.

    Attributes:
        anchors: (1 + classes, anchor width) the unknown class's anchor, and then each class's.
        reduce: Reduces the grid's channels for the layout.
        look, shape: Encode an RoI's appearance and its layout, as `pool` gives them.
        mix, norm: Combine the two into the RoI features f.
        projector: Maps f to the semantic features f̂.
        regressor: Maps the encoded layout to four box offsets and the IoU logit.
    """

    def __init__(self, width: int, unknown_anchor: Any, config: DetectorConfig) -> None:
        super().__init__()
        self.config, slots, anchor_width = config, FIRST_CLASS + MAX_CLASSES, len(unknown_anchor)
        self.anchors: Any
        self.register_buffer("anchors", unknown_anchor[None])  # `register` appends the classes.
        self.reduce = nn.Linear(width, _CHANNELS)
        self.look = nn.Sequential(nn.Dropout(0.2), nn.Linear(width * len(C.scales), _HIDDEN))
        self.shape = ops.MLP(_BINS**2 * (_CHANNELS + 2) + 2, [_HIDDEN] * 2)
        self.mix, self.norm = nn.Linear(_HIDDEN, _HIDDEN), nn.LayerNorm(_HIDDEN)
        self.roi_classifier = nn.Linear(_HIDDEN, slots)
        self.projector = nn.Linear(_HIDDEN, anchor_width)
        self.semantic_classifier = nn.Linear(anchor_width, slots)
        self.regressor = nn.Linear(_HIDDEN, 5)
        nn.init.normal_(self.regressor.weight, std=0.004)

    def register(self, anchors: Any) -> None:
        """Adds classes by their anchors (§3.4.1). Anchors are a buffer, so they stay fixed."""
        self.anchors = torch.cat([self.anchors, anchors.to(self.anchors)])

    def pool(self, grid: Any, boxes: Any) -> tuple[Any, Any]:
        """Pools one picture's grid, (cells, width), in its RoIs, (n, 4).

        Returns:
            The appearance: the mean features in each box at each of `C.scales`, (n, 3 × width).
            The layout: binned maps of the box and its surroundings, and its log size, flattened to
                a row for each box. The maps hold reduced features, the cosine to the box's middle,
                and how much of each bin is inside the picture.
        """
        side, count = math.isqrt(int(grid.shape[0])), int(boxes.shape[0])
        appearance = torch.cat([box_means(grid, boxes, side, scale) for scale in C.scales], dim=1)
        across, down = bin_weights(boxes, side, _BINS, C.context)
        rows = down.flatten(0, 1) @ self.reduce(grid).reshape(side, -1)
        learned = across[:, None] @ rows.reshape(count, _BINS, side, _CHANNELS)
        # The cells that are similar to the box's middle outline the object, whatever its class.
        cells = functional.normalize(grid - grid.mean(dim=0), dim=1)
        cosines = functional.normalize(box_means(cells, boxes, side, C.core), dim=1) @ cells.T
        outline = down @ cosines.reshape(count, side, side) @ across.transpose(1, 2)
        in_picture = down.sum(dim=2)[:, :, None] * across.sum(dim=2)[:, None]
        size = (boxes[:, 2:] - boxes[:, :2] + 0.01).log()
        parts = (learned / 2, outline * 4, in_picture, size)
        return appearance, torch.cat([part.flatten(1) for part in parts], dim=1)

    def forward(self, appearance: Any, layout: Any, boxes: Any) -> Prediction:
        config, shape = self.config, self.shape(layout).relu()
        features = self.norm(self.look(appearance) + self.mix(shape)).relu()
        semantic, regressed = self.projector(features), self.regressor(shape)
        logits = [self._masked(self.roi_classifier, features)] if config.roi_classifier else []
        if config.semantic_classifier:
            logits.append(self._masked(self.semantic_classifier, semantic))
        refined = _CODER.decode_single(regressed[:, :4], boxes)
        return Prediction(logits, features, semantic, refined, regressed[:, 4])

    def loss(self, predicted: Prediction, rois: Rois) -> Any:
        """Computes Eq. 2: the anchor loss, each classifier's cross-entropy, and the box loss.

        L_reg is the generalised IoU loss, and includes each box's prediction of its own IoU.
        """
        config, labels = self.config, rois.labels
        if not config.unknown_class:
            labels = labels.masked_fill(labels == UNKNOWN, BACKGROUND)
        anchored = labels > (BACKGROUND if config.unknown_anchor else UNKNOWN)
        anchors = self.anchors[labels[anchored] - UNKNOWN]
        distances = (predicted.semantic[anchored] - anchors).norm(dim=1)
        anchor_loss = distances.sum() / max(len(distances), 1)
        class_losses = sum(functional.cross_entropy(logits, labels) for logits in predicted.logits)

        near = rois.overlaps >= C.regression_iou
        losses = box_losses(predicted.boxes[near], predicted.iou_logits[near], rois.targets[near])
        weights = torch.where(rois.is_pseudo[near], C.unknown_weight, 1.0)
        box_loss = 2 * (losses * weights).sum() / weights.sum().clamp(min=1)
        return config.anchor_weight * anchor_loss + class_losses + box_loss

    def _masked(self, classifier: Any, features: Any) -> Any:
        """Computes the registered classes' logits alone, which equals masking the rest with −∞."""
        used = UNKNOWN + int(self.anchors.shape[0])
        return functional.linear(features, classifier.weight[:used], classifier.bias[:used])
