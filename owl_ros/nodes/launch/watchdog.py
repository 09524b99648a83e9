"""Tells a node that hangs from one that is only busy, as in building a TensorRT engine."""

import os
import time
from contextlib import suppress
from pathlib import Path

VARIABLE = "OWL_HEARTBEAT"  # Holds the descriptor to which a node writes
HANG_TIMEOUT = 15.0  # Seconds without a heartbeat, and mostly without a thread that works
BUSY_TIMEOUT = 1800.0  # Seconds without a heartbeat, whatever its threads do
_PERIOD = 0.2  # Seconds between heartbeats, and between looks at a silent process
_WORKING = "RDt"  # A thread's states: running or ready to, waiting for a disk, or in a debugger


class Heartbeat:
    """The node's end. Without a supervisor, it does nothing."""

    def __init__(self) -> None:
        self._pipe, self._next = int(os.environ.get(VARIABLE) or 0), 0.0

    def beat(self) -> None:
        if self._pipe and time.monotonic() >= self._next:
            self._next = time.monotonic() + _PERIOD
            with suppress(OSError):  # The supervisor is stopped, or gone.
                os.write(self._pipe, b".")


class Watchdog:
    """The supervisor's end, for one run of one process.

    Attributes:
        pipe: The descriptor to pass to that process, with its number in `VARIABLE`.
    """

    def __init__(self) -> None:
        self._beats, self.pipe = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._looked_at = time.monotonic()
        self._idle = self._busy = 0.0  # Seconds since the last heartbeat

    def is_hung(self, pid: int) -> bool:
        """Call it regularly."""
        if (seconds := time.monotonic() - self._looked_at) < _PERIOD:
            return False
        self._looked_at += seconds
        seconds = min(seconds, 1.0)  # The whole container may have been paused.
        try:
            os.read(self._beats, 2**16)
            self._idle = self._busy = 0.0
        except BlockingIOError:
            if _is_working(pid):
                self._busy += seconds
            else:
                self._idle += seconds
        return self._idle > max(HANG_TIMEOUT, self._busy) or self._busy > BUSY_TIMEOUT

    def close(self) -> None:
        os.close(self._beats)
        os.close(self.pipe)


def _is_working(pid: int) -> bool:
    for status in Path(f"/proc/{pid}/task").glob("*/stat"):
        with suppress(OSError, IndexError):  # The thread has ended.
            if status.read_text().rpartition(")")[2].split()[0] in _WORKING:
                return True
    return False
