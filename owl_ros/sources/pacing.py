"""Paces a replay: says when each frame of a recording is due."""

import time
from collections.abc import Callable

_CATCH_UP = 0.05  # The most seconds of delay that are made up, so no burst follows a stall


class Pacer:
    """Converts the time between recorded frames into real time to wait.

    `speed` gives the replay's speed, where 1 is real time. It may change at any moment, even in the
    middle of a long gap. `now` gives the clock's seconds.
    """

    def __init__(
        self, speed: Callable[[], float], now: Callable[[], float] = time.monotonic
    ) -> None:
        self._speed, self._now = speed, now
        self._ahead = 0.0  # How far the next frame is ahead of the clock, in recorded seconds
        self._checked = now()

    def advance(self, seconds: float) -> None:
        """Moves on to a frame that was recorded this much later."""
        self._ahead += max(0, seconds)

    def remaining(self) -> float:
        """The real seconds until that frame is due, or 0."""
        now, speed = self._now(), self._speed()
        self._ahead = max(self._ahead - (now - self._checked) * speed, -_CATCH_UP * speed)
        self._checked = now
        return max(0, self._ahead / speed)
