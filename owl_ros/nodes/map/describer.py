"""Embeds the mapped objects' pictures in the background, so that a text can find them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from owl_ros.learning.memory.objects import MappedObject
from owl_ros.nodes.worker import BACKGROUND, Worker
from owl_ros.pipeline.map import search
from owl_ros.pipeline.session import LearningSession

_BATCH = 4  # Pictures between two looks at the map


class Describer:
    """Runs the namer on a thread of its own, since a picture takes longer than learning may wait.

    `poll` runs on the manager's worker thread, and only that changes the memory.
    """

    def __init__(self, node: Any, session: LearningSession, worker: Worker) -> None:
        self._session, self._worker = session, worker
        self._thread: Worker = node.worker(capacity=1, niceness=BACKGROUND)
        self._is_busy = False

    def poll(self) -> None:
        """Starts on the next pictures, if there are any and the thread is free."""
        if self._is_busy or not self._session.namer or self._session.fault:
            return
        if entries := search.undescribed(self._session.memory)[:_BATCH]:
            self._is_busy = True
            self._thread.submit(partial(self._describe, entries))

    def _describe(self, entries: Sequence[MappedObject]) -> None:
        assert self._session.namer
        described = {
            entry.object_id: search.describe(entry, self._session.namer) for entry in entries
        }
        self._worker.submit_urgent(partial(self._store, described))

    def _store(self, described: dict[int, dict]) -> None:
        search.store_descriptions(self._session.memory, described)
        self._is_busy = False
        self.poll()
