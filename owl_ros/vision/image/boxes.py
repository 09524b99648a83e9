"""Boxes as rows of x, y, width and height."""

import numpy as np

from owl_ros.arrays import Array

_TINY = 1e-9


def area(boxes: Array) -> Array:
    return boxes[:, 2] * boxes[:, 3]


def centre(boxes: Array) -> Array:
    return boxes[:, :2] + boxes[:, 2:] / 2


def around(centres: Array, sizes: Array) -> Array:
    return np.hstack([centres - sizes / 2, sizes])


def margin(boxes: Array) -> Array:
    """Each box's distance to the frame's nearest edge, for boxes in shares of its sides."""
    return np.hstack([boxes[:, :2], 1 - _last(boxes)]).min(axis=1)


def clip(boxes: Array, width: float, height: float) -> Array:
    first, last = (np.clip(p, 0, [width, height]) for p in (boxes[:, :2], _last(boxes)))
    return np.hstack([first, last - first]).astype(np.float32)


def iou(rows: Array, columns: Array) -> Array:
    shared = _shared(rows, columns)
    return shared / np.maximum(area(rows)[:, None] + area(columns) - shared, _TINY)


def inside(rows: Array, columns: Array) -> Array:
    """The share of each row's box that lies in each column's."""
    return _shared(rows, columns) / np.maximum(area(rows)[:, None], _TINY)


def nested(boxes: Array, share: float) -> Array:
    """For each pair: whether more than this share of either lies in the other."""
    within = inside(boxes, boxes) > share
    return within | within.T


def suppress(rivals: Array) -> Array:
    """Of boxes ranked best first, those that no better one that is kept is a rival of."""
    kept = np.ones(len(rivals), bool)
    for row in range(len(rivals)):
        if kept[row]:
            kept[row + 1 :] &= ~rivals[row + 1 :, row]
    return kept


def non_max_suppression(scores: Array, chosen: Array, conflicts: Array) -> Array:
    """The `chosen` rows, best first, that conflict with no better one that is kept."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return rows[suppress(conflicts[np.ix_(rows, rows)])]


def window(box: Array) -> tuple[slice, slice]:
    """The rows and columns of an image that the box touches."""
    x, y = np.floor(np.maximum(box[:2], 0)).astype(int)
    right, bottom = np.ceil(np.maximum(box[:2] + box[2:], 0)).astype(int)
    return slice(y, bottom), slice(x, right)


def _last(boxes: Array) -> Array:
    return boxes[:, :2] + boxes[:, 2:]


def _shared(rows: Array, columns: Array) -> Array:
    first = np.maximum(rows[:, None, :2], columns[:, :2])
    last = np.minimum(_last(rows)[:, None], _last(columns))
    return np.maximum(last - first, 0).prod(axis=2)
