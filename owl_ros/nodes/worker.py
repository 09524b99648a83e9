"""A job queue with its own thread, which keeps slow work off the executor's thread."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress

Job = Callable[[], None]

# Niceness, which Linux keeps for each thread, and which new threads inherit. A frame's labels come
# before the networks and learning, and those before work that nobody waits for.
HEAVY, BACKGROUND = 5, 19


class Worker:
    """Runs jobs in order on its own thread. Any thread may submit, and submitting never blocks.

    Args:
        run: Called with each job on the worker's thread. It runs the job and handles its errors.
        capacity: How many jobs may wait. Urgent ones do not count, here or in `len`.
        niceness: Added to its thread's.

    Attributes:
        dropped: How many jobs were replaced or discarded to make room.
    """

    def __init__(self, run: Callable[[Job], None], capacity: int, niceness: int = 0) -> None:
        self.dropped = 0
        self._run, self._capacity = run, capacity
        self._jobs: dict[Hashable, Job] = {}
        self._urgent: deque[Job] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._work, args=[niceness], daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._jobs)

    @property
    def busy_seconds(self) -> float:
        """For how long the current job has run, or 0."""
        return time.monotonic() - since if (since := self._busy_since) else 0.0

    def submit(self, job: Job, key: Hashable = None) -> None:
        """Queues a job, in the place of a waiting one with the same key if there is one.

        If more than `capacity` jobs then wait, the oldest is dropped.
        """
        key = object() if key is None else key
        with self._changed:
            self.dropped += key in self._jobs
            self._jobs[key] = job
            if len(self._jobs) > self._capacity:
                self._pop_oldest()
                self.dropped += 1
            self._changed.notify_all()

    def submit_urgent(self, job: Job) -> None:
        """Queues a job ahead of all ordinary ones. It is never dropped to make room."""
        with self._changed:
            self._urgent.append(job)
            self._changed.notify_all()

    def drain(self) -> None:
        """Waits until the last ordinary job has begun. A following `close` waits for its end."""
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs)

    def close(self) -> None:
        """Waits for the running job to end, and drops the waiting ones."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def _pop_oldest(self) -> Job:
        return self._jobs.pop(next(iter(self._jobs)))

    def _work(self, niceness: int) -> None:
        os.nice(niceness)
        if niceness == BACKGROUND:  # Only then does Linux give its core to any thread that wakes.
            with suppress(OSError):  # Some sandboxes have no scheduling policies.
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._urgent or self._jobs or self._closed)
                if self._closed:
                    return
                job = self._urgent.popleft() if self._urgent else self._pop_oldest()
                self._changed.notify_all()
            self._busy_since = time.monotonic()
            self._run(job)
            self._busy_since = None
