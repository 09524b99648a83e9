"""Which of a camera's frames need the network, and its results on the frames between."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.alignment import align
from owl_ros.vision.image.boxes import area, clip
from owl_ros.vision.image.pictures import shrink
from owl_ros.vision.keyframes import flow
from owl_ros.vision.keyframes.flow import Flow, Warp
from owl_ros.vision.regions import Regions

_CELLS = (80, 60)  # At which frames are compared. Sensor noise averages out in a cell.
_CHANGE = 12  # Grey levels, in any colour of any cell
_CUT_CHANGE, _CUT_CORRELATION = 15, 0.5  # The mean change, and the likeness, of another scene
_SCENE = (48, 48)
_MAX_GAP = 2 * 10**9  # Nanoseconds between frames, over which nothing is carried
# A scene that has come to rest still gets this many key frames, this far apart. A thing that
# stands in it becomes a class from eight sightings over two and a half seconds.
_SETTLING, _SETTLING_GAP = 12, 3 * 10**8
_IN_VIEW = 0.5  # The share of a carried box that must be left in the frame


@dataclass(eq=False)
class Keyframe:
    """A frame that was given to the network."""

    stamp: int
    cells: Array
    since_last: Warp | None  # How the picture moved since the key frame before, if that is known
    warp: Warp | None  # And from it to the newest frame. None once the scene has been cut.
    regions: Regions | None = None
    stood_until: int = 0  # The stamp of the last frame that looked the same


class KeyframePropagator:
    """One camera's. It knows only frames and stamps, so the same film gives the same key frames."""

    def __init__(self, follows: bool) -> None:
        """It `follows` boxes, or else the region is the whole frame, and stays."""
        self._flow = Flow() if follows else None
        self._stamp, self._size = 0, (0, 0)
        self._cells: Array = np.zeros(0)  # Of the newest frame
        self._moved: Array = self._cells  # Of the last one that differed from the one before
        self._grey: Array = self._cells  # That one again, for the flow
        self._started: Keyframe | None = None
        self._landed: Keyframe | None = None
        self._settled = 0

    def add_frame(self, pixels: Array, stamp: int) -> None:
        small = shrink(pixels, *flow.SIZE)
        self._cells = cells = cv2.resize(small, _CELLS, interpolation=cv2.INTER_AREA)
        follows_on = 0 < stamp - self._stamp <= _MAX_GAP and pixels.shape[:2] == self._size
        self._stamp, self._size = stamp, pixels.shape[:2]
        for key in {self._started, self._landed}:
            if key and key.warp and not _differ(key.cells, cells):
                key.stood_until = stamp
        if follows_on and not _differ(self._moved, cells):
            return
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        if not follows_on or _is_cut(self._moved, cells):
            self.reset()
        elif self._flow:
            steps = self._flow.between(self._grey, grey)
            for key in {self._started, self._landed}:
                if key and key.warp:
                    key.warp = key.warp.then(steps)
        self._moved, self._grey = cells, grey

    def reset(self) -> None:
        """Nothing from before now is carried, not even what the network is still working on."""
        for key in filter(None, (self._started, self._landed)):
            key.warp = None

    def needs_keyframe(self, least_gap: float, most_gap: float) -> bool:
        """For the newest frame. The gaps are in seconds, for a changing scene and a still one."""
        if not (key := self._started) or not key.warp:
            return True
        age = (self._stamp - key.stamp + 10**6) / 1e9  # Or rounded stamps would cost a frame.
        if key.stood_until != self._stamp:
            return age >= min(least_gap, most_gap)
        settling = max(least_gap, _SETTLING_GAP / 1e9) if self._settled < _SETTLING else most_gap
        return age >= min(settling, most_gap)

    def start(self) -> Keyframe:
        """The newest frame goes to the network."""
        last = self._started
        is_same = last and last.warp and last.stood_until == self._stamp
        self._settled = self._settled + 1 if is_same else 0
        self._started = Keyframe(self._stamp, self._cells, last.warp if last else None, Warp())
        self._started.stood_until = self._stamp
        return self._started

    def set_result(self, key: Keyframe, regions: Regions) -> None:
        key.regions, self._landed = regions, key

    def staleness(self) -> float:
        """Seconds for which the scene has differed from the newest result's."""
        return (self._stamp - self._landed.stood_until) / 1e9 if self._landed else 0.0

    def propagate(self) -> Regions | None:
        """The newest result where it now is, if it is of this scene. It has no pictures."""
        if not (key := self._landed) or not key.warp or (regions := key.regions) is None:
            return None
        sides = np.array(regions.image_size * 2, np.float32)
        moved = key.warp.move(regions.boxes / sides)
        boxes = clip(moved, 1, 1)
        shown = area(boxes) > _IN_VIEW * np.minimum(area(moved), area(regions.boxes / sides))
        carried = replace(regions, stamp=self._stamp, boxes=boxes * sides, whole_frame=b"")
        return replace(carried.select(shown), thumbnails=[b""] * int(shown.sum()))


def _differ(before: Array, after: Array) -> bool:
    return cv2.norm(before, after, cv2.NORM_INF) > _CHANGE


def _is_cut(before: Array, after: Array) -> bool:
    if cv2.norm(before, after, cv2.NORM_L1) < _CUT_CHANGE * before.size:
        return False
    scenes = (cv2.resize(cells, _SCENE).astype(np.float32) for cells in (before, after))
    return align(*scenes)[1] < _CUT_CORRELATION
