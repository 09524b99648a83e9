"""Measures the network's speed against each camera's frame rate."""

import math
import time
from collections import defaultdict, deque
from itertools import pairwise
from statistics import median

_WINDOW = 9  # Passes, and frames of each camera
_MIN_PERIOD = 0.03  # Seconds. However fast the camera, a frame may wait this long for its result.


class RateMonitor:
    """Times the last few passes of the network and frames of each camera, by the wall clock.

    The network's thread calls `note_pass`, the executor's `note_frame`, and the one that decodes
    frames reads the results. There is no lock, since each value has one writer.

    Attributes:
        pass_seconds: The median duration of a pass, or 0 before the first.
        best_seconds, worst_seconds: The shortest and the longest, or infinity before the first.
    """

    def __init__(self) -> None:
        self.pass_seconds = 0.0
        self.best_seconds = self.worst_seconds = math.inf
        self._passes: deque[float] = deque(maxlen=_WINDOW)
        self._arrivals: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_WINDOW))
        self._periods: dict[str, float] = {}

    def note_pass(self, seconds: float) -> None:
        self._passes.append(seconds)
        self.pass_seconds, self.best_seconds = median(self._passes), min(self._passes)
        self.worst_seconds = max(self._passes)

    def note_frame(self, camera: str) -> None:
        arrivals = self._arrivals[camera]
        arrivals.append(time.monotonic())
        if len(arrivals) > 1:
            self._periods[camera] = median(b - a for a, b in pairwise(arrivals))

    def periods_per_pass(self, camera: str) -> float:
        """How many of this camera's frames arrive during one pass, or 0 until that is known."""
        return self.pass_seconds / max(self._periods.get(camera, math.inf), _MIN_PERIOD)
