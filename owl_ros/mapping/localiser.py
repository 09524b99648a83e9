"""Estimates from the map how noisy a camera's poses are, and notices when they jump."""

from collections import ChainMap, deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from owl_ros.arrays import Array
from owl_ros.mapping.association import Association
from owl_ros.mapping.constants import C
from owl_ros.mapping.observations import Observations

_HISTORY = 50  # Of suspicions, and of steps


class Jump(NamedTuple):
    """A lasting change in what the localiser reports.

    Attributes:
        by: (3,) metres, which the objects that were mapped before must move.
        witnesses: The ids of the entries that have shown it.
        noticed: The number of the first key frame that has.
    """

    by: Array
    witnesses: list[int]
    noticed: int


class LocaliserMonitor:
    """Follows one camera's key frames, which it numbers from 1, since stamps may go back.

    Attributes:
        noise: The standard deviation of its position along each axis, in metres.
        frame: The number of its last key frame.
    """

    def __init__(self) -> None:
        self.noise, self.frame = float(np.mean(C.pose_noise)), 0
        self._path: deque[tuple[int, Array]] = deque(maxlen=2)  # Stamps and positions
        self._steps: deque[tuple[int, Array]] = deque(maxlen=_HISTORY)  # Sudden ones, by frame
        # The stamp and number of each key frame that has suggested a jump, and its suspects
        self._suspicions: deque[tuple[int, int, dict[int, Array]]] = deque(maxlen=_HISTORY)
        self._last_jump = 0

    def update(self, seen: Observations, result: Association, landmarks: Array) -> Jump | None:
        """Takes a key frame and its association with these landmarks.

        There has been a jump if several key frames and several objects suggest the same offset, and
        no older object has been found at its place since. A large one does not count, since a view
        of a part of it fits either way.
        """
        self.frame += 1
        self._note_step(seen)
        if len(result.rows) > 1 and not result.is_jump:
            variance = C.noise_decay * self.noise**2 + (1 - C.noise_decay) * np.mean(
                result.error**2
            )
            self.noise = float(np.clip(np.sqrt(variance), *C.pose_noise))
        while self._suspicions and not 0 <= seen.stamp - self._suspicions[0][0] < C.revisit * 1e9:
            self._suspicions.popleft()
        if not result.suspects:
            found = landmarks[result.columns]
            placed_at = found["placed_at"][(found["extent"] < C.large).all(axis=1)]
            if self._suspicions and (placed_at < self._suspicions[0][0]).any():
                self._suspicions.clear()
            return None
        self._suspicions.append((seen.stamp, self.frame, result.suspects))
        agreeing = {
            frame: suspects
            for _, frame, suspects in self._suspicions
            if self._agree(_median(suspects), _median(result.suspects))
        }
        witnesses = dict(ChainMap(*agreeing.values()))
        if len(agreeing) < C.jump_frames or len(witnesses) < 2:
            return None
        self._suspicions.clear()
        return Jump(
            -np.median([*map(_median, agreeing.values())], axis=0), list(witnesses), min(agreeing)
        )

    def date(self, jump: Jump, after: int) -> int:
        """The number of the first key frame since the jump, which came after the frame `after`.

        It may have gone unnoticed for long, while nothing mapped was in view. A step of the same
        size in the camera's path tells when it was. Failing that, it may undo the last jump for the
        older objects, as after a loop closure.
        """
        steps = [frame for frame, step in self._steps if self._agree(step, jump.by)]
        dates = [frame for frame in (self._last_jump, *steps) if frame > after]
        self._last_jump = self.frame
        return dates[-1] if dates else jump.noticed

    def _note_step(self, seen: Observations) -> None:
        """Records by how much the camera has left a path of constant velocity, if that is far."""
        if len(self._path) == 2:
            (first, start), (last, end) = self._path
            step = seen.origin - end - (end - start) * (seen.stamp - last) / ((last - first) or 1)
            if np.linalg.norm(step) > C.min_jump:
                self._steps.append((self.frame, step))
        self._path.append((seen.stamp, seen.origin))

    def _agree(self, one: Array, other: Array) -> bool:
        tolerance = C.jump_sigmas * self.noise + np.linalg.norm(other) / 10
        return bool(np.linalg.norm(one - other) < tolerance)


def _median(offsets: Mapping[int, Array]) -> Array:
    return np.median(list(offsets.values()), axis=0)
