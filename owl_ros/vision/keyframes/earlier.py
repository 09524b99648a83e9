"""Keeps the boxes that have left the view, so that one which comes back has its label at once."""

from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import area, clip, inside, iou, margin
from owl_ros.vision.keyframes import flow
from owl_ros.vision.keyframes.keyframe import Keyframe
from owl_ros.vision.regions import Regions


@dataclass(frozen=True)
class Constants:
    """Which boxes are kept. Chosen on other clips than the one in docs/benchmarks/speed.md.

    Attributes:
        max_key_frames, max_age: How many earlier key frames are kept, and for how many nanoseconds.
        min_objectness, min_likeness: What an earlier box needs. It is more than a recent one does.
        in_view: The fraction of a box that a later key frame must show to replace it.
        same_iou: The IoU above which two boxes are of one object, whatever their tracks.
        larger, contained: An earlier box replaces a recent one that the frame's edge has cut off,
            if its area is this many times as large, and it contains this fraction of that.
    """

    max_key_frames: int = 8
    max_age: int = 5 * 10**9
    min_objectness: float = 0.6
    min_likeness: float = 0.6
    in_view: float = 0.9
    same_iou: float = 0.5
    larger: float = 1.2
    contained: float = 0.7


C = Constants()


class EarlierKeyframes:
    """One camera's key frames before its newest result, with the boxes that no later one showed.

    Attributes:
        keys: Newest first. The caller keeps their warps current.
    """

    def __init__(self) -> None:
        self.keys: list[Keyframe] = []
        self._cut_off: Array = np.zeros(0)  # The tracks at the newest key frame's edge

    def update(self, previous: Keyframe | None, newest: Keyframe) -> None:
        """Takes the key frames of the last two results, and drops the boxes that `newest` shows.

        Frames with a pose in a map keep nothing, since the map projects its objects.
        """
        regions = newest.regions
        assert regions is not None
        sides = np.array(regions.image_size * 2, np.float32)
        self._cut_off = regions.track_ids[margin(regions.boxes / sides) < flow.C.edge]
        keys = [key for key in (previous, *self.keys) if key and key.warp and key in newest.earlier]
        self.keys, has_masks = [], regions.masks is not None
        for key in keys:
            old = key.regions
            if not old or old.viewpoint or (old.masks is not None) != has_masks:
                continue
            moved = newest.earlier[key].move(old.boxes / sides)
            is_hidden = area(clip(moved, 1, 1)) < C.in_view * area(moved)
            key.regions = old.select(is_hidden & (old.objectness >= C.min_objectness))
            if key.regions:
                self.keys.append(key)
        del self.keys[C.max_key_frames :]
        newest.earlier = {}  # Else each key frame would keep all before it alive.

    def add_to(self, regions: Regions, small: Array) -> Regions:
        """A frame's propagated regions, and the earlier ones that are back in view.

        `small` is that frame at `flow.SIZE`.
        """
        self.keys = [k for k in self.keys if k.warp and regions.stamp - k.stamp < C.max_age]
        for key in self.keys:
            if not (more := key.propagate(small, regions.stamp, C.min_likeness)):
                continue
            is_same = more.track_ids[:, None] == regions.track_ids
            is_same |= iou(more.boxes, regions.boxes) > C.same_iou
            replaces = area(more.boxes)[:, None] > C.larger * area(regions.boxes)
            replaces &= C.contained < inside(regions.boxes, more.boxes).T
            replaces &= np.isin(regions.track_ids, self._cut_off)
            added = ~(is_same & ~replaces).any(axis=1)
            regions = regions.select(~is_same[added].any(axis=0)).joined(more.select(added))
        return regions
