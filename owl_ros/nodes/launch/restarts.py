"""Decides whether a node's process is restarted."""

import signal
import time
from collections import deque

from owl_ros.errors import REFUSED

RESTART_DELAY = 0.5  # Seconds before a restart
MAX_CRASHES = 5  # This many within `_WINDOW` end the agent.
_WINDOW = 60.0  # Seconds


class RestartPolicy:
    """Counts one process's crashes, and gives up on it if they come too fast."""

    def __init__(self) -> None:
        self._crashes: deque[float] = deque(maxlen=MAX_CRASHES)

    @staticmethod
    def is_crash(code: int) -> bool:
        """Whether an exit code is a crash. A finished replay or a refused start is final."""
        return code not in (0, REFUSED)

    def on_crash(self, name: str, code: int) -> tuple[bool, str]:
        """Records a crash. Returns whether to restart the process, and the message to log.

        A process that keeps crashing by itself, as in a broken install, must not look like a
        running agent. SIGKILL comes from outside, often for lack of memory, so it never counts.
        """
        now = time.monotonic()
        if code != -signal.SIGKILL:
            self._crashes.append(now)
        if len(self._crashes) == MAX_CRASHES and now - self._crashes[0] < _WINDOW:
            return False, f"the {name} crashed {MAX_CRASHES} times in {_WINDOW:.0f} s. Giving up."
        return True, f"the {name} crashed with code {code}, and is restarted"
