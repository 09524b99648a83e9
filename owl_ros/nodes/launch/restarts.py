"""What follows when a node's process ends, under `ros2 launch` and `owl run` alike."""

import signal
import time
from collections import deque

from owl_ros.errors import REFUSED

DELAY = 0.5  # Seconds before a restart
MOST_CRASHES, WITHIN = 5, 60.0  # Seconds


class Restarts:
    """One process's. An end that it chose, a finished replay or a refused start, is final."""

    def __init__(self) -> None:
        self._crashes: deque[float] = deque(maxlen=MOST_CRASHES)

    @staticmethod
    def is_crash(code: int) -> bool:
        return code not in (0, REFUSED)

    def after(self, name: str, code: int) -> tuple[bool, str]:
        """Whether to start it again after this crash, and what to say.

        One that keeps crashing by itself, as in a broken install, must not look like a running
        agent. SIGKILL comes from outside, often for want of memory, so it never counts.
        """
        now = time.monotonic()
        if code != -signal.SIGKILL:
            self._crashes.append(now)
        if len(self._crashes) == MOST_CRASHES and now - self._crashes[0] < WITHIN:
            return False, f"the {name} crashed {MOST_CRASHES} times in {WITHIN:.0f} s. Giving up."
        return True, f"the {name} crashed with code {code}, and is restarted"
