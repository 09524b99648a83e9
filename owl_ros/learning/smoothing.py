"""Labels that hold still along a track."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from owl_ros.arrays import Array, usable
from owl_ros.learning.model import Model, Threshold
from owl_ros.learning.tracks import LruCache
from owl_ros.learning.verdicts import UNKNOWN_ID, Verdicts

_FRAMES = 30  # Or those of the last two seconds, where the network is slow, but at least two
MAX_GAP = 2 * 10**9
_PATIENCE = 5  # Frames for which another label must lead, before it is given


@dataclass
class _Window:
    frames: deque[tuple[int, Array]] = field(default_factory=lambda: deque(maxlen=_FRAMES))
    judge: Hashable = None  # The model and the threshold that gave the verdict
    verdict: tuple[int, float, float] = (UNKNOWN_ID, 0.0, 1.0)
    outvoted: int = 0
    row: Array | None = None  # The last mean

    def mean(self, stamp: int, row: Array) -> Array:
        if self.frames and stamp < self.frames[-1][0]:
            self.frames.clear()
        while len(self.frames) > 1 and stamp - self.frames[0][0] > MAX_GAP:
            self.frames.popleft()
        self.frames.append((stamp, row.copy()))
        self.row = np.mean([row for _, row in self.frames], axis=0)
        return self.row

    def settle(self, verdict: tuple[int, float, float], judge: Hashable) -> None:
        self.outvoted = self.outvoted + 1 if verdict[0] != self.verdict[0] else 0
        if judge != self.judge or not 0 < self.outvoted < min(_PATIENCE, len(self.frames) // 2):
            self.verdict, self.judge, self.outvoted = verdict, judge, 0


class TemporalSmoother:
    """Judges the mean of a track's last frames, in which noise and odd angles count for little.

    A new model or threshold governs the very next label.
    """

    def __init__(self) -> None:
        self._windows = LruCache(_Window, capacity=256)

    def is_video(self, track_ids: Array, camera: str = "") -> Array:
        """Which of the tracks that were just classified have more than one frame."""
        windows = [self._windows.get((camera, track_id)) for track_id in track_ids.tolist()]
        return np.array([window is not None and len(window.frames) > 1 for window in windows], bool)

    def classify(
        self,
        model: Model,
        embeddings: Array,
        track_ids: Array,
        known_scores: Array | None = None,
        threshold: Threshold = 0.0,
        camera: str = "",
        stamp: int = 0,
        carried: bool = False,
    ) -> Verdicts:
        """As `Model.classify`. A row whose track is 0 stands alone.

        `carried` rows have been seen before. They have no vote, and keep their track's verdict.
        """
        judge = (model.snapshot.state_uuid, model.snapshot.version, threshold)
        if carried and (held := self._held(track_ids, camera, judge)):
            return held
        width = embeddings.shape[1]
        rows = np.hstack([embeddings] if known_scores is None else [embeddings, known_scores])
        tracked = np.flatnonzero((track_ids != 0) & usable(embeddings) & usable(rows)).tolist()
        windows = [self._windows.use((camera, int(track_ids[row]))) for row in tracked]
        for row, window in zip(tracked, windows, strict=True):
            is_known = carried and window.row is not None
            rows[row] = window.row if is_known else window.mean(stamp, rows[row])

        heads = None if known_scores is None else rows[:, width:]
        verdicts = model.classify(rows[:, :width], heads, threshold)
        for row, window in zip(tracked, windows, strict=True):
            if not carried or window.judge != judge:
                window.settle(verdicts.row(row), judge)
            verdicts.class_id[row], verdicts.score[row], verdicts.novelty[row] = window.verdict
        return verdicts

    def _held(self, track_ids: Array, camera: str, judge: Hashable) -> Verdicts | None:
        """The last verdicts, if this judge gave them all."""
        windows = [self._windows.get((camera, track_id)) for track_id in track_ids.tolist()]
        held = [window.verdict for window in windows if window and window.judge == judge]
        if not held or len(held) < len(windows):
            return None
        return Verdicts(*map(np.array, zip(*held, strict=True)))
