"""Boxes of things that nobody labelled, from the backbone's features alone.

The paper's unknown examples are the best proposals that match no box. A network that has seen only
the known classes mostly proposes pieces of those, so these segments join them.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter
from sklearn.cluster import ward_tree
from sklearn.feature_extraction.image import grid_to_graph

from owl_ros.arrays import Array, unit
from owl_ros.learning.verdicts import UNKNOWN_NAME
from owl_ros.training.detector.data.samples import Sample
from owl_ros.vision.image.boxes import inside, iou, suppress

_RANKED, _KEPT, _USED = 300, 40, 6
_FEWEST_CELLS, _LARGEST = 3, 0.6  # The latter is a share of the grid.
_RIVAL = 0.3  # IoU
_SAME, _MOSTLY = 0.4, 0.8


def find(cells: Array) -> Array:
    """Of the groups that Ward's method forms among neighbours, those that stand out, best first."""
    count, side, points = len(cells), math.isqrt(len(cells)), unit(cells)
    masks = np.eye(2 * count - 1, count, dtype=np.float32)
    for row, pair in enumerate(ward_tree(points, connectivity=grid_to_graph(side, side))[0], count):
        masks[row] = masks[pair].sum(axis=0)
    masks = masks[(masks.sum(axis=1) >= _FEWEST_CELLS) & (masks.mean(axis=1) < _LARGEST)]
    maps = masks.reshape(-1, side, side)
    rings = maximum_filter(maps, (1, 3, 3)).reshape(masks.shape) - masks
    cosines = unit(masks @ points) @ points.T
    own, near, rest = (np.average(cosines, axis=1, weights=w) for w in (masks, rings, 1 - masks))
    across, down = maps.any(axis=1), maps.any(axis=2)
    edges = np.hstack([across[:, [0, -1]], down[:, [0, -1]]]).sum(axis=1)  # Scenery touches them.
    salience = (own - near) * (1 - rest) * 0.8**edges * masks.sum(axis=1) ** 0.2
    boxes = np.column_stack([across.argmax(1), down.argmax(1), across.sum(1), down.sum(1)]) / side
    boxes = boxes[np.argsort(-salience)[:_RANKED]].astype(np.float32)
    return boxes[suppress(iou(boxes, boxes) > _RIVAL)][:_KEPT]


def with_unknowns(sample: Sample, boxes: Array) -> Sample:
    """It gains its best segments, but no labelled thing, piece of one or group of them."""
    shares = np.maximum(inside(boxes, sample.boxes), inside(sample.boxes, boxes).T)
    taken = ((iou(boxes, sample.boxes) >= _SAME) | (shares >= _MOSTLY)).any(axis=1)
    boxes = boxes[~taken & (inside(boxes, sample.extent[None])[:, 0] > 0.9)][:_USED]
    return sample.with_boxes(boxes, [UNKNOWN_NAME] * len(boxes))
