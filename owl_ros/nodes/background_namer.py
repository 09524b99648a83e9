"""Runs the namer on the pictures of new classes and of mapped objects, at a low priority."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial

from owl_ros.learning.memory.objects import MappedObject
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.nodes.worker import Job, Worker
from owl_ros.pipeline.map import search
from owl_ros.pipeline.session import LearningSession
from owl_ros.vision.text.naming import PictureNamer

_TIMEOUT = 1.0  # Seconds for which a new class's event waits for its suggested name


class BackgroundNamer:
    """Runs the namer on `thread`, where it should get only the time that others leave.

    Its public methods run on `worker`, and only that changes the memory. It also loads the
    networks, since that holds Python's interpreter lock. `on_named` is called there when a class
    has got its suggestion late.
    """

    def __init__(
        self,
        session: LearningSession,
        namer: PictureNamer,
        worker: Worker,
        thread: Worker,
        on_named: Job,
    ) -> None:
        self._session, self._namer, self._on_named = session, namer, on_named
        self._worker, self._thread = worker, thread
        self._pending: set[int] = set()  # The ids of the classes that are being named
        self._tried: dict[int, Sequence[str]] = {}  # By class id, the known names at that time
        self._is_describing = False

    def name_class(self, record: ClassRecord, known: Sequence[str]) -> str:
        """A class's suggested name, or "" if that takes too long. The class then gets it later."""
        return self._start(record, known, 0 if self._pending else _TIMEOUT)

    def _start(self, record: ClassRecord, known: Sequence[str], timeout: float) -> str:
        if record.class_id in self._pending:
            return ""
        self._tried[record.class_id], name = tuple(known), Future[str]()
        if not any(view.thumbnail for view in record.exemplars):
            return ""

        def job() -> None:
            name.set_result(self._namer.suggest((s.thumbnail for s in record.exemplars), known))

        def store() -> None:
            self._pending.remove(record.class_id)
            self._session.set_suggested_name(record.class_id, name.result())
            self._on_named()

        self._namer.load()
        self._thread.submit_urgent(job)
        if timeout and wait([name], timeout).done:
            return name.result()
        self._pending.add(record.class_id)
        name.add_done_callback(lambda _: self._worker.submit_urgent(store))
        return ""

    def poll(self) -> None:
        """Starts on a class that lacks a suggestion, as after a restart, and on a mapped object."""
        if self._session.fault:
            return
        known = tuple(self._session.snapshot.known_names)
        for record in self._session.memory.discovered():
            is_tried = self._tried.get(record.class_id) == known
            if not (record.named or record.suggested_name or is_tried or self._pending):
                self._start(record, known, 0)
        if not self._is_describing and (entries := search.undescribed(self._session.memory)):
            self._is_describing = True
            self._namer.load()
            self._thread.submit(partial(self._describe, entries[0]))

    def _describe(self, entry: MappedObject) -> None:
        described = {entry.object_id: search.describe(entry, self._namer)}
        self._worker.submit_urgent(partial(self._store_description, described))

    def _store_description(self, described: dict[int, dict]) -> None:
        search.store_descriptions(self._session.memory, described)
        self._is_describing = False
        self.poll()
