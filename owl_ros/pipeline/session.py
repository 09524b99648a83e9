"""The manager's work: learn at evidence counts, and commit before anything is announced."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from owl_ros.errors import DiskError, RequestError
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.memory import kept_frames
from owl_ros.learning.memory.editing import Editor
from owl_ros.learning.memory.records import (
    ClassRecord,
    Event,
    Evidence,
    Memory,
    Sighting,
    without_thumbnail,
)
from owl_ros.learning.model import Snapshot
from owl_ros.pipeline.profiles import check_settings
from owl_ros.pipeline.suggestions import suggester
from owl_ros.settings import ManagerSettings
from owl_ros.storage import coco_export
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import StateFile

CHECKPOINT_EVERY = 250  # A robot's sightings. A crash loses at most these, and never a class.
_ROOM = 2**20  # Bytes. With less, learning would stop again at once.


class LearningSession:
    """Without a `state` path, nothing is kept.

    When the disk fails, the memory goes back to what was last saved, and the change raises
    DiskError. One that `endures` also starts on such a disk, and takes no evidence until `recover`.
    """

    def __init__(
        self,
        profile: Profile,
        settings: ManagerSettings,
        state: Path | None,
        namespace: str = "",
        survives_disk_errors: bool = False,
    ) -> None:
        self._learner, self._profile = profile.learner(settings.learner), profile
        self.check(settings)
        self._known = profile.known.initial(settings.classes)
        self._suggest = suggester(profile, settings.vocabulary)
        self.settings, self._state, self._namespace = settings, state, namespace
        self.fault = ""  # Why nothing can be saved
        self._file: StateFile | None = None
        self._labelled, self._unsaved = Counter[str](), Counter[str]()  # By robot
        self._consistent = True  # False from the start of a change until it is committed
        try:
            self._open()
        except BaseException as error:
            if not (survives_disk_errors and isinstance(error, DiskError)):
                self._consistent = False
                self.close()
                raise

    def recover(self) -> None:
        """Ends the fault, if the disk takes a save again and has some room besides."""
        if self._state:
            with suppress(OSError, DiskError):
                with TemporaryFile(dir=next(filter(Path.exists, self._state.parents))) as trial:
                    trial.write(bytes(_ROOM))
                (self.save if self._file else self._open)()

    def _open(self) -> None:
        try:
            if self._state:
                self._file = StateFile(self._state, self._profile, self._namespace)
        except DiskError as error:
            self.fault = str(error)
            self._start(Memory())
            raise
        self._start(self._file.memory if self._file else Memory())
        self.save()

    def _start(self, memory: Memory) -> None:
        settings, self.memory = self.settings, memory
        if not settings.thumbnails:
            memory.erase_pictures()
        self._manager = NoveltyManager(
            self._learner, self._known, memory, settings, suggest=self._suggest
        )
        if settings.keep_frames:
            kept_frames.trim(memory, settings.keep_frames, self._manager.recognise_embeddings)

    @property
    def snapshot(self) -> Snapshot:
        return self._manager.model.snapshot

    def check(self, settings: ManagerSettings) -> None:
        """Refuses a setting that this learner would ignore, or could not learn with."""
        check_settings(self._profile, settings)
        self._learner.policy().check(settings, self._learner.name)

    def learn_from(self, evidence: Evidence, robot: str = "") -> list[Event]:
        """Any events that it returns, and the `snapshot` that has them, are on disk.

        The snapshot may also be refined without an event. Call `save` before publishing that.
        A fleet's rounds and saves come at the pace of its busiest robot, not of all together.
        """
        if self.fault:
            return []
        self._manager.state.settings = settings = self.settings
        sightings = self._kept(evidence.sightings)
        self._consistent = False
        self._manager.observe(sightings)
        if evidence.frame and settings.keep_frames and self._manager.may_keep(sightings):
            recognise = self._manager.recognise_embeddings
            kept_frames.offer(self.memory, evidence.frame, settings.keep_frames, recognise)
        self._labelled[robot] += evidence.labelled
        if sightings:
            self._unsaved[robot] += len(sightings)
        events = []
        if self._labelled[robot] >= settings.learn_every:
            self._labelled.clear()
            events = self._manager.learn()
        if events or self._unsaved[robot] >= CHECKPOINT_EVERY:
            self.save()
        self._consistent = True
        return events

    def edit(self, request: Callable[[Editor], list[Event]]) -> list[Event]:
        return self._commit(lambda: self._manager.edit(request))

    def set_classes(self, names: Sequence[str]) -> list[Event]:
        """There is a new snapshot, with events or without."""
        known = self._profile.known.choose(names)
        events = self._commit(lambda: self._manager.set_known(known))
        self._known = known
        return events

    def _commit(self, change: Callable[[], list[Event]]) -> list[Event]:
        """An operator's change, which is on disk when this returns."""
        self._consistent = False
        try:
            events = change()
        except RequestError:
            self._consistent = True
            raise
        self.save()
        self._consistent = True
        return events

    def teach(self, name: str, views: Sequence[Sighting], add: bool) -> list[Event]:
        labelled = self._manager.state.classes_of(views)
        return self.edit(lambda editor: editor.teach(name, self._kept(views), labelled, add))

    def import_classes(self, records: Sequence[ClassRecord]) -> list[Event]:
        kept = [replace(r, exemplars=tuple(self._kept(r.exemplars))) for r in records]
        return self.edit(lambda editor: editor.import_classes(kept))

    def pause(self, paused: bool) -> None:
        self.memory.paused = paused
        self.save()

    def waiting(self) -> list[Sighting]:
        return self._manager.waiting()

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        """Without ids, every named class."""
        memory, editor = self.memory, Editor(self.memory, self.settings.max_classes)
        records = [editor.record(class_id) for class_id in dict.fromkeys(class_ids)]
        records = records or [record for record in memory.discovered() if record.named]
        shown = kept_frames.classes_shown(memory, self._manager.recognise_embeddings)
        return coco_export.pack(records, zip(memory.frames, shown, strict=True))

    def _kept(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        return [s if self.settings.thumbnails else without_thumbnail(s) for s in sightings]

    def close(self) -> None:
        try:
            if self._consistent and not self.fault:
                self._manager.flush()
                self.save()
        finally:
            if self._file:
                self._file.close()

    def save(self) -> None:
        self._unsaved.clear()
        try:
            if self._file:
                self._file.save()
            elif self._state:
                raise DiskError(self.fault)
        except DiskError as error:
            self.fault = str(error)
            if self._file:
                self._file.roll_back()
            self._start(self._file.memory if self._file else Memory(self.memory.uuid))
            self._consistent = True
            raise
        self.fault = ""
