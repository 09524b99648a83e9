"""Geometry on arrays of boxes, (n, 4), whose rows are left, top, width and height.

Any unit works unless a function names one.
"""

import numpy as np

from owl_ros.arrays import Array

_TINY = 1e-9  # Keeps an empty box from dividing by zero


def area(boxes: Array) -> Array:
    return boxes[:, 2] * boxes[:, 3]


def centre(boxes: Array) -> Array:
    return boxes[:, :2] + boxes[:, 2:] / 2


def far_corner(boxes: Array) -> Array:
    """The (n, 2) bottom right corners."""
    return boxes[:, :2] + boxes[:, 2:]


def around(centres: Array, sizes: Array) -> Array:
    """The boxes with these (n, 2) centres and (n, 2) sizes."""
    return np.hstack([centres - sizes / 2, sizes])


def margin(boxes: Array) -> Array:
    """Each box's distance to the frame's nearest edge, all in fractions of the frame's sides."""
    return np.hstack([boxes[:, :2], 1 - far_corner(boxes)]).min(axis=1)


def clip(boxes: Array, width: float, height: float) -> Array:
    """The parts of the boxes that lie in a frame of this size, as float32."""
    first, last = (np.clip(p, 0, [width, height]) for p in (boxes[:, :2], far_corner(boxes)))
    return np.hstack([first, last - first]).astype(np.float32)


def iou(rows: Array, columns: Array) -> Array:
    """The (n, m) intersection over union of n boxes with m others."""
    intersection = _intersection(rows, columns)
    return intersection / np.maximum(area(rows)[:, None] + area(columns) - intersection, _TINY)


def inside(rows: Array, columns: Array) -> Array:
    """The (n, m) fraction of each row's box that lies in each column's."""
    return _intersection(rows, columns) / np.maximum(area(rows)[:, None], _TINY)


def nested(boxes: Array, fraction: float) -> Array:
    """For each pair, (n, n): whether more than this fraction of either lies in the other."""
    within = inside(boxes, boxes) > fraction
    return within | within.T


def suppress(conflicts: Array) -> Array:
    """Greedy suppression: the (n,) mask of the boxes that conflict with no better, kept box.

    `conflicts` is (n, n) boolean, for boxes that are sorted best first. Entry [i, j] says that box
    j suppresses box i.
    """
    kept = np.ones(len(conflicts), bool)
    for row in range(len(conflicts)):
        if kept[row]:
            kept[row + 1 :] &= ~conflicts[row + 1 :, row]
    return kept


def non_max_suppression(scores: Array, eligible: Array, conflicts: Array) -> Array:
    """The indices of the `eligible` boxes that `suppress` keeps, by descending score.

    `scores` and the mask `eligible` are (n,), and `conflicts` is (n, n), in any order.
    """
    rows = np.flatnonzero(eligible)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return rows[suppress(conflicts[np.ix_(rows, rows)])]


def whole_pixels(boxes: Array) -> Array:
    """The boxes, which are in pixels, grown to their `window`s."""
    first = np.floor(np.maximum(boxes[:, :2], 0))
    return np.hstack([first, np.ceil(np.maximum(far_corner(boxes), 0)) - first])


def window(box: Array) -> tuple[slice, slice]:
    """The rows and columns of an image that one box, (4,) in pixels, touches."""
    x, y = np.floor(np.maximum(box[:2], 0)).astype(int)
    right, bottom = np.ceil(np.maximum(box[:2] + box[2:], 0)).astype(int)
    return slice(y, bottom), slice(x, right)


def _intersection(rows: Array, columns: Array) -> Array:
    first = np.maximum(rows[:, None, :2], columns[:, :2])
    last = np.minimum(far_corner(rows)[:, None], far_corner(columns))
    return np.maximum(last - first, 0).prod(axis=2)
