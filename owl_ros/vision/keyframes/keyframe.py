"""A key frame, and how its regions move to a later frame."""

from dataclasses import dataclass, field, replace

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import area, clip
from owl_ros.vision.keyframes.flow import Warp
from owl_ros.vision.keyframes.templates import align_boxes, likeness
from owl_ros.vision.masks.instances import crop
from owl_ros.vision.regions import Regions

_MIN_VISIBLE = 0.5  # The fraction of a propagated box's area that must remain in the frame


@dataclass(eq=False)
class Keyframe:
    """A frame that was given to the network, and what has happened to its scene since.

    Attributes:
        stamp: In nanoseconds.
        small, cells: The frame, reduced to `flow.SIZE` and to the cells that show a change.
        motion: The motion from the previous key frame to this one, if that is known.
        warp: The motion from this frame to the newest. It is None after a cut or a reset.
        unchanged_until: The stamp of the last frame that did not differ from this one.
        regions: The network's result, once it has arrived.
        earlier: Until then, the motion to this frame from each key frame before it.
    """

    stamp: int
    small: Array
    cells: Array
    motion: Warp | None
    warp: Warp | None
    unchanged_until: int
    regions: Regions | None = None
    earlier: dict["Keyframe", Warp] = field(default_factory=dict)

    def propagate(self, small: Array, stamp: int, min_likeness: float | None) -> Regions | None:
        """Its regions in the newest frame, without their JPEGs and 3D points.

        It is None if it has no result, or the scene has been cut. With `min_likeness`, each box is
        matched against `small`, the newest frame, and left out if its `likeness` is below that.
        """
        if not self.warp or (regions := self.regions) is None:
            return None
        sides = np.array(regions.image_size * 2, np.float32)
        moved = self.warp.move(before := regions.boxes / sides)
        visible = area(clip(moved, 1, 1)) > _MIN_VISIBLE * np.minimum(area(moved), area(before))
        if min_likeness is not None and self.unchanged_until != stamp and visible.any():
            moved = align_boxes(self.small, before, small, moved)
            visible &= likeness(self.small, before, small, moved) >= min_likeness
        boxes = clip(moved, 1, 1)
        masks = regions.masks and list(map(crop, regions.masks, moved, boxes))
        propagated = replace(regions, stamp=stamp, boxes=boxes * sides, masks=masks)
        unmeasured: dict = {"points": None, "cloud": None, "viewpoint": None, "whole_frame": b""}
        propagated = replace(propagated, positions=regions.positions * np.nan, **unmeasured)
        return replace(propagated.select(visible), thumbnails=[b""] * int(visible.sum()))
