"""How the network's speed compares with each camera's."""

import math
import time
from collections import defaultdict, deque
from itertools import pairwise
from statistics import median

_RECENT = 9
_SHORT_WAIT = 0.03  # Seconds. However fast the camera, a frame may wait this long for its result.


class RateMonitor:
    """Of the last few passes and frames, by the wall clock."""

    def __init__(self) -> None:
        self.pass_seconds = 0.0
        self.best_seconds = math.inf
        self._passes: deque[float] = deque(maxlen=_RECENT)
        self._arrivals: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT))
        self._periods: dict[str, float] = {}

    def note_pass(self, seconds: float) -> None:
        self._passes.append(seconds)
        self.pass_seconds, self.best_seconds = median(self._passes), min(self._passes)

    def note_frame(self, camera: str) -> None:
        arrivals = self._arrivals[camera]
        arrivals.append(time.monotonic())
        if len(arrivals) > 1:
            self._periods[camera] = median(b - a for a, b in pairwise(arrivals))

    def periods_per_pass(self, camera: str) -> float:
        """How many of this camera's frames come during one pass. 0 until that is known."""
        return self.pass_seconds / max(self._periods.get(camera, math.inf), _SHORT_WAIT)
