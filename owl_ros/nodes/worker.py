"""Slow work, off the executor's thread."""

import threading
from collections import deque
from collections.abc import Callable, Hashable

Job = Callable[[], None]


class Worker:
    """Runs jobs in order on a thread of its own. Submitting never blocks, and nothing piles up."""

    def __init__(self, run: Callable[[Job], None], capacity: int) -> None:
        self.dropped = 0
        self._run, self._capacity = run, capacity
        self._jobs: dict[Hashable, Job] = {}
        self._urgent: deque[Job] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._jobs)

    def submit(self, job: Job, key: Hashable = None) -> None:
        """A job takes the place of a waiting one with its key. Past capacity, the oldest goes."""
        key = object() if key is None else key
        with self._changed:
            self.dropped += key in self._jobs
            self._jobs[key] = job
            if len(self._jobs) > self._capacity:
                self._pop()
                self.dropped += 1
            self._changed.notify_all()

    def submit_urgent(self, job: Job) -> None:
        """It runs before all that were submitted, and is not dropped to make room."""
        with self._changed:
            self._urgent.append(job)
            self._changed.notify_all()

    def drain(self) -> None:
        """Waits until the last job has begun. Call it before `close`, which then waits for that."""
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs)

    def close(self) -> None:
        """Waits for the job that is running, and drops the rest."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def _pop(self) -> Job:
        return self._jobs.pop(next(iter(self._jobs)))

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._urgent or self._jobs or self._closed)
                if self._closed:
                    return
                job = self._urgent.popleft() if self._urgent else self._pop()
                self._changed.notify_all()
            self._run(job)
