"""Decides which of a camera's frames are key frames, and propagates results to the others."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.alignment import align
from owl_ros.vision.image.pictures import shrink
from owl_ros.vision.keyframes import flow
from owl_ros.vision.keyframes.earlier import EarlierKeyframes
from owl_ros.vision.keyframes.flow import Warp
from owl_ros.vision.keyframes.keyframe import Keyframe
from owl_ros.vision.regions import Regions


@dataclass(frozen=True)
class Constants:
    """The thresholds for change, cuts and propagation. Set by hand.

    Attributes:
        cells: The columns and rows to which frames are reduced to be compared. Sensor noise
            averages out in a cell.
        min_change: Two frames differ if any channel of any cell changes by more than this many grey
            levels.
        cut_change, cut_correlation: A frame shows another scene if its cells change by this many
            grey levels on average, and its correlation after alignment is below this.
        cut_size: The size, in pixels, at which that correlation is measured.
        max_propagation_gap: The nanoseconds between two frames above which nothing is propagated.
        settling_key_frames, settling_interval: A scene that has come to rest still gets this many
            key frames, this many seconds apart. An object in it needs eight sightings over 2.5
            seconds to become a class.
        min_likeness: The `likeness` to its key frame below which a box has lost its object.
        blur_ratio, blur_window: A frame with less than this fraction of the detail of another,
            within this many nanoseconds before it, is blurred. The network waits for a later one.
    """

    cells: tuple[int, int] = (80, 60)
    min_change: int = 12
    cut_change: int = 15
    cut_correlation: float = 0.5
    cut_size: tuple[int, int] = (48, 48)
    max_propagation_gap: int = 2 * 10**9
    settling_key_frames: int = 12
    settling_interval: float = 0.3
    min_likeness: float = 0.15
    blur_ratio: float = 0.5
    blur_window: int = 2 * 10**8


C = Constants()


class KeyframePropagator:
    """Picks one camera's key frames, and moves their regions to the frames in between.

    Call `add_frame` for every frame. If it `needs_keyframe`, call `start`, and `set_result` when
    the network is done. Otherwise `propagate` gives its regions. It uses only pixels and stamps,
    and no clock, so the same video gives the same key frames.
    """

    def __init__(self, moves_boxes: bool) -> None:
        """With `moves_boxes`, boxes follow the optical flow. A whole-frame region needs none."""
        # Dense inverse search (Kroeger et al., 2016), at its cheapest setting
        preset = cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST
        self._flow: Any = cv2.DISOpticalFlow.create(preset) if moves_boxes else None
        self._stamp, self._size = 0, (0, 0)  # Of the newest frame
        self._cells: Array = np.zeros(0)  # Of the newest frame
        self._small: Array = self._cells  # The newest frame at `flow.SIZE`
        self._changed_cells: Array = self._cells  # Of the last frame in which the scene changed
        self._grey: Array = self._cells  # That frame at `flow.SIZE`
        self._started: Keyframe | None = None  # The newest key frame
        self._finished: Keyframe | None = None  # The newest key frame that has its result
        self._earlier = EarlierKeyframes()
        self._details: deque[tuple[int, float]] = deque(maxlen=60)  # Of changed frames, by stamp
        self._still_key_frames = 0  # Since the scene last changed

    def add_frame(self, pixels: Array, stamp: int) -> None:
        """Takes the newest RGB frame, stamped in nanoseconds, and updates the warps."""
        self._small = small = shrink(pixels, *flow.SIZE)
        self._cells = cells = shrink(small, *C.cells)
        elapsed = stamp - self._stamp
        is_consecutive = 0 < elapsed <= C.max_propagation_gap and pixels.shape[:2] == self._size
        self._stamp, self._size = stamp, pixels.shape[:2]
        for key in {self._started, self._finished}:
            if key and key.warp and not _differ(key.cells, cells):
                key.unchanged_until = stamp
        if is_consecutive and not _differ(self._changed_cells, cells):
            return
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        if not is_consecutive or _is_cut(self._changed_cells, cells):
            self.reset()
        elif self._flow:
            self._details.append((stamp, cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_L2)))
            steps = self._flow.calc(self._grey, grey, None)
            for key in {self._started, self._finished, *self._earlier.keys}:
                if key and key.warp:
                    key.warp = key.warp.advance(steps)
        self._changed_cells, self._grey = cells, grey

    def reset(self) -> None:
        """Stops propagating all key frames so far, even one that is still being processed."""
        for key in filter(None, (self._started, self._finished, *self._earlier.keys)):
            key.warp = None

    def needs_keyframe(self, key_interval: float, still_interval: float) -> bool:
        """Whether the newest frame should be a key frame.

        Args:
            key_interval: The seconds between key frames while the scene changes.
            still_interval: The seconds between key frames in a still scene, and the most in any.
        """
        if not (key := self._started) or not key.warp:
            return True
        age = (self._stamp - key.stamp + 10**6) / 1e9  # 1 ms of slack for rounded stamps
        if key.unchanged_until != self._stamp:
            return age >= still_interval or (age >= key_interval and not self._is_blurred())
        if self._still_key_frames < C.settling_key_frames:
            return age >= min(max(key_interval, C.settling_interval), still_interval)
        return age >= still_interval

    def _is_blurred(self) -> bool:
        recent = [d for stamp, d in self._details if 0 <= self._stamp - stamp <= C.blur_window]
        return bool(recent) and recent[-1] < C.blur_ratio * max(recent)

    def start(self) -> Keyframe:
        """Makes the newest frame a key frame."""
        last = self._started
        is_still = last and last.warp and last.unchanged_until == self._stamp
        self._still_key_frames = self._still_key_frames + 1 if is_still else 0
        motion = last.warp if last else None
        self._started = Keyframe(self._stamp, self._small, self._cells, motion, Warp(), self._stamp)
        if self._flow:
            keys = (last, self._finished, *self._earlier.keys)
            self._started.earlier = {key: key.warp for key in keys if key and key.warp}
        return self._started

    def set_result(self, key: Keyframe, regions: Regions) -> None:
        key.regions = regions
        self._earlier.update(self._finished, key)
        self._finished = key

    def staleness(self) -> float:
        """The seconds for which the scene has differed from that of the newest result."""
        return (self._stamp - self._finished.unchanged_until) / 1e9 if self._finished else 0.0

    def propagate(self) -> Regions | None:
        """The newest result moved to the newest frame, and earlier boxes that are back in view.

        It is None if there is no result for this scene.
        """
        key, min_likeness = self._finished, C.min_likeness if self._flow else None
        regions = key.propagate(self._small, self._stamp, min_likeness) if key else None
        return None if regions is None else self._earlier.add_to(regions, self._small)


def _differ(before: Array, after: Array) -> bool:
    return cv2.norm(before, after, cv2.NORM_INF) > C.min_change


def _is_cut(before: Array, after: Array) -> bool:
    """Whether two frames' cells show different scenes."""
    if cv2.norm(before, after, cv2.NORM_L1) < C.cut_change * before.size:
        return False
    scenes = (cv2.resize(cells, C.cut_size).astype(np.float32) for cells in (before, after))
    return align(*scenes)[1] < C.cut_correlation
