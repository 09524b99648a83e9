"""Finds unlabelled objects from the backbone's features alone, as pseudo-labels for "unknown".

The paper's unknown examples are the best proposals that match no box. A network that has seen only
the known classes mostly proposes parts of those, so these segments are added.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter
from sklearn.cluster import ward_tree
from sklearn.feature_extraction.image import grid_to_graph

from owl_ros.arrays import Array, unit
from owl_ros.learning.verdicts import UNKNOWN_NAME
from owl_ros.training.detector.constants import C
from owl_ros.training.detector.data.samples import Sample
from owl_ros.vision.image.boxes import inside, iou, suppress


def find(cells: Array) -> Array:
    """Segments a grid of features, (side², width), and returns the most salient boxes first.

    The candidates are the clusters that Ward's method forms among neighbouring cells. One is
    salient if its cells are more similar to its mean than the ring around it and the rest of the
    grid are. Boxes are (n, 4) x, y, width and height, in fractions of the picture.
    """
    count, side, units = len(cells), math.isqrt(len(cells)), unit(cells)
    masks = np.eye(2 * count - 1, count, dtype=np.float32)
    for row, pair in enumerate(ward_tree(units, connectivity=grid_to_graph(side, side))[0], count):
        masks[row] = masks[pair].sum(axis=0)
    masks = masks[(masks.sum(axis=1) >= C.min_cells) & (masks.mean(axis=1) < C.max_segment)]
    maps = masks.reshape(-1, side, side)
    rings = maximum_filter(maps, (1, 3, 3)).reshape(masks.shape) - masks
    cosines = unit(masks @ units) @ units.T
    own, near, rest = (np.average(cosines, axis=1, weights=w) for w in (masks, rings, 1 - masks))
    across, down = maps.any(axis=1), maps.any(axis=2)
    # The picture's edges that each segment touches. Background tends to touch several.
    edges = np.hstack([across[:, [0, -1]], down[:, [0, -1]]]).sum(axis=1)
    salience = (own - near) * (1 - rest) * 0.8**edges * masks.sum(axis=1) ** 0.2
    boxes = np.column_stack([across.argmax(1), down.argmax(1), across.sum(1), down.sum(1)]) / side
    boxes = boxes[np.argsort(-salience)[: C.ranked_segments]].astype(np.float32)
    return boxes[suppress(iou(boxes, boxes) > C.segment_nms)][: C.cached_segments]


def with_unknowns(sample: Sample, boxes: Array) -> Sample:
    """Adds the best of these segments' boxes to the sample, as the unknown class.

    It leaves out a labelled object, a part of one, a group of them, and a view's grey border.
    """
    shares = np.maximum(inside(boxes, sample.boxes), inside(sample.boxes, boxes).T)
    labelled = (iou(boxes, sample.boxes) >= C.labelled_iou) | (shares >= C.labelled_share)
    in_picture = inside(boxes, sample.extent[None])[:, 0] > 0.9
    boxes = boxes[~labelled.any(axis=1) & in_picture][: C.used_segments]
    return sample.with_boxes(boxes, [UNKNOWN_NAME] * len(boxes))
