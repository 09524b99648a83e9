"""Temporal smoothing, which keeps a label from flickering along a track."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from owl_ros.arrays import Array, usable
from owl_ros.learning.model import Model, Threshold
from owl_ros.learning.tracks import LruCache
from owl_ros.learning.verdicts import UNKNOWN_ID, Verdicts

MAX_TRACKS = 256  # The most recently seen tracks whose windows are kept


@dataclass(frozen=True)
class Constants:
    """How much of a track's past decides its label. Set by hand.

    Attributes:
        window_frames: The most frames that are averaged.
        max_age: Nanoseconds after which a frame leaves the window, which shortens it where the
            network is slow. The previous frame always stays, so at least two are averaged.
        switch_frames: The consecutive frames for which another class must win before the label
            changes. It is at most half of the window.
    """

    window_frames: int = 30
    max_age: int = 2 * 10**9
    switch_frames: int = 5


C = Constants()


@dataclass
class _Window:
    """One track's last frames, and the verdict that it is labelled with.

    Attributes:
        frames: Each frame's stamp in nanoseconds, and its row: the embedding and any head's scores.
        mean: The mean of those rows.
        verdict: Class id, score and novelty.
        model_key: Identifies the model and the threshold that gave the verdict.
        disagreements: The consecutive frames in which another class has won.
    """

    frames: deque[tuple[int, Array]] = field(default_factory=lambda: deque(maxlen=C.window_frames))
    mean: Array | None = None
    verdict: tuple[int, float, float] = (UNKNOWN_ID, 0.0, 1.0)
    model_key: Hashable = None
    disagreements: int = 0

    def add(self, stamp: int, row: Array) -> None:
        """Adds a frame and updates `mean`. A stamp that goes back starts the window again."""
        if self.frames and stamp < self.frames[-1][0]:
            self.frames.clear()
        while len(self.frames) > 1 and stamp - self.frames[0][0] > C.max_age:
            self.frames.popleft()
        self.frames.append((stamp, row.copy()))
        self.mean = np.mean([row for _, row in self.frames], axis=0)

    def update_verdict(self, verdict: tuple[int, float, float], model_key: Hashable) -> None:
        """Takes the new verdict, unless it is a change of class that has not lasted long enough."""
        self.disagreements = self.disagreements + 1 if verdict[0] != self.verdict[0] else 0
        is_too_early = 0 < self.disagreements < min(C.switch_frames, len(self.frames) // 2)
        if model_key != self.model_key or not is_too_early:
            self.verdict, self.model_key, self.disagreements = verdict, model_key, 0


class TemporalSmoother:
    """Classifies the mean of each track's last frames, and delays changes of class.

    In the mean, noise and odd angles count for little. A new model or threshold has no delay: it
    governs the very next label.
    """

    def __init__(self) -> None:
        self._windows = LruCache(_Window, MAX_TRACKS)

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
        is_propagated: bool = False,
    ) -> Verdicts:
        """A smoothed verdict for each of a frame's regions.

        Args:
            embeddings, known_scores, threshold: As in `Model.classify`.
            track_ids: (n,) unique within the camera. A row with track 0 is classified by itself.
            stamp: The key frame's, in nanoseconds.
            is_propagated: The rows repeat an earlier key frame's. They are not averaged in again,
                and keep their track's verdict unless the model or the threshold has changed.
        """
        model_key = (model.snapshot.state_uuid, model.snapshot.version, threshold)
        if is_propagated and (last := self._last_verdicts(track_ids, camera, model_key)):
            return last
        width = embeddings.shape[1]
        rows = np.hstack([embeddings] if known_scores is None else [embeddings, known_scores])
        tracked = np.flatnonzero((track_ids != 0) & usable(embeddings) & usable(rows)).tolist()
        windows = [self._windows.use((camera, int(track_ids[row]))) for row in tracked]
        for row, window in zip(tracked, windows, strict=True):
            if not is_propagated:
                window.add(stamp, rows[row])
            if window.mean is not None:  # A track that the map has projected has had no key frame.
                rows[row] = window.mean

        mean_scores = None if known_scores is None else rows[:, width:]
        verdicts = model.classify(rows[:, :width], mean_scores, threshold)
        for row, window in zip(tracked, windows, strict=True):
            if not is_propagated or window.model_key != model_key:
                window.update_verdict(verdicts.row(row), model_key)
            verdicts.class_id[row], verdicts.score[row], verdicts.novelty[row] = window.verdict
        return verdicts

    def _last_verdicts(self, track_ids: Array, camera: str, model_key: Hashable) -> Verdicts | None:
        """The tracks' current verdicts, or None unless all are from this model and threshold."""
        windows = [self._windows.get((camera, track_id)) for track_id in track_ids.tolist()]
        last = [window.verdict for window in windows if window and window.model_key == model_key]
        if not last or len(last) < len(windows):
            return None
        return Verdicts(*map(np.array, zip(*last, strict=True)))
