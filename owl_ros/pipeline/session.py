"""The manager's work without ROS: evidence and an operator's requests in, saved changes out."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from owl_ros.errors import DiskError, RequestError
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.memory import kept_frames, records
from owl_ros.learning.memory.editing import Editor
from owl_ros.learning.memory.records import ClassRecord, Event, Evidence, Memory, Sighting
from owl_ros.learning.model import Snapshot
from owl_ros.pipeline.profiles import check_settings
from owl_ros.pipeline.suggestions import suggester
from owl_ros.settings import ManagerSettings
from owl_ros.storage import coco_export
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import StateFile

# The sightings of one robot between saves. A crash loses at most these, and never a class.
CHECKPOINT_EVERY = 250
_MIN_FREE_BYTES = 2**20  # To end a disk fault. With less, learning would stop again at once.


class LearningSession:
    """Learns from evidence and applies an operator's changes, and saves both in the state file.

    Each frame's evidence goes to `learn_from`, and the resulting model is `snapshot`. Every method
    that returns events has saved them first, so nothing is announced that a crash could undo.

    When a save fails, the memory goes back to what was last saved, and the call raises DiskError.
    Evidence is then ignored until a save succeeds, which `recover` tries.

    Args:
        state: The state file's path. With None, nothing is saved.
        namespace: The agent's ROS namespace, for the state file's header.
        survives_disk_errors: If the disk fails at the start, set `fault` instead of raising.

    Attributes:
        memory: Everything that has been learned. It is another object after a failed save.
        settings: The caller may replace them, for the next evidence.
        fault: Why the state file cannot be written, or "" if it can.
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
        self._known_names = profile.known.initial(settings.classes)
        self._suggest = suggester(profile, settings.vocabulary)
        self.settings, self._path, self._namespace = settings, state, namespace
        self.fault = ""
        self._file: StateFile | None = None
        self._labelled = Counter[str]()  # Regions since the last round, by robot
        self._unsaved = Counter[str]()  # Sightings since the last save, by robot
        self._is_consistent = True  # False from the start of a change until it is committed
        try:
            self._open()
        except BaseException as error:
            if not (survives_disk_errors and isinstance(error, DiskError)):
                self._is_consistent = False
                self.close()
                raise

    @property
    def snapshot(self) -> Snapshot:
        """The newest model, in the form that a `Labeller` applies."""
        return self._manager.model.snapshot

    def check(self, settings: ManagerSettings) -> None:
        """Raises for a setting that the profile or the learner would ignore, or cannot follow."""
        check_settings(self._profile, settings)
        self._learner.policy().check(settings, self._learner.name)

    def learn_from(self, evidence: Evidence, robot: str = "") -> list[Event]:
        """Takes one frame's evidence, and runs a round of learning if one is due.

        A round is due when any one robot has labelled `learn_every` regions since the last. So a
        fleet's rounds and saves come at the pace of its busiest robot, not of all together.

        Returns:
            The round's events. If there are any, they and the new `snapshot` are on disk. A round
            may also refine the snapshot without an event. Call `save` before publishing that.
        """
        if self.fault:
            return []
        self._manager.state.settings = settings = self.settings
        sightings = self._storable(evidence.sightings)
        self._is_consistent = False
        self._manager.observe(sightings)
        if evidence.frame and settings.keep_frames and self._manager.may_keep(sightings):
            recognise = self._manager.recognise_embeddings
            kept_frames.add_if_new(self.memory, evidence.frame, settings.keep_frames, recognise)

        self._labelled[robot] += evidence.labelled
        if sightings:
            self._unsaved[robot] += len(sightings)
        events = []
        if self._labelled[robot] >= settings.learn_every:
            self._labelled.clear()
            events = self._manager.learn()
        if events or self._unsaved[robot] >= CHECKPOINT_EVERY:
            self.save()
        self._is_consistent = True
        return events

    # An operator's requests

    def edit(self, request: Callable[[Editor], list[Event]]) -> list[Event]:
        """Runs a request, such as a rename, on an editor of the memory, and saves the result."""
        return self._commit(lambda: self._manager.edit(request))

    def set_classes(self, names: Sequence[str]) -> list[Event]:
        """Replaces the known classes. It always gives a new snapshot, even without events."""
        known = self._profile.known.choose(names)
        events = self._commit(lambda: self._manager.set_known(known))
        self._known_names = known
        return events

    def _commit(self, change: Callable[[], list[Event]]) -> list[Event]:
        """Makes an operator's change, and saves it."""
        self._is_consistent = False
        try:
            events = change()
        except RequestError:  # A refused request has changed nothing.
            self._is_consistent = True
            raise
        self.save()
        self._is_consistent = True
        return events

    def teach(self, name: str, views: Sequence[Sighting], add: bool) -> list[Event]:
        """Creates a named class from the views, or with `add`, adds them to that class."""
        class_ids = self._manager.state.classes_of(views)
        return self.edit(lambda editor: editor.teach(name, self._storable(views), class_ids, add))

    def import_classes(self, records: Sequence[ClassRecord]) -> list[Event]:
        """Adds another robot's classes under new ids."""
        kept = [replace(r, exemplars=tuple(self._storable(r.exemplars))) for r in records]
        return self.edit(lambda editor: editor.import_classes(kept))

    def pause(self, paused: bool) -> None:
        """Stops or resumes learning. The pause is saved, so it outlasts a restart."""
        self.memory.paused = paused
        self.save()

    def waiting(self) -> list[Sighting]:
        """The residuals and the buffered sightings that belong to no class yet."""
        return self._manager.waiting()

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        """The kept frames as a COCO data set of these classes, or else of every named class."""
        memory, editor = self.memory, Editor(self.memory, self.settings.max_classes)
        records = [editor.record(class_id) for class_id in dict.fromkeys(class_ids)]
        records = records or [record for record in memory.discovered() if record.named]
        shown = kept_frames.classes_shown(memory, self._manager.recognise_embeddings)
        return coco_export.pack(records, zip(memory.frames, shown, strict=True))

    def _storable(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        """The sightings as they may be stored: without pictures if `thumbnails` is off."""
        return [s if self.settings.thumbnails else records.without_thumbnail(s) for s in sightings]

    # The state file

    def save(self) -> None:
        """Writes the memory to the state file, or rolls it back and raises DiskError."""
        self._unsaved.clear()
        try:
            if self._file:
                self._file.save()
            elif self._path:
                raise DiskError(self.fault)
        except DiskError as error:
            self.fault = str(error)
            if self._file:
                self._file.roll_back()
            self._set_memory(self._file.memory if self._file else Memory(self.memory.uuid))
            self._is_consistent = True
            raise
        self.fault = ""

    def close(self) -> None:
        """Saves and releases the state file. A change that failed half way is not saved."""
        try:
            if self._is_consistent and not self.fault:
                self._manager.flush()
                self.save()
        finally:
            if self._file:
                self._file.close()

    def recover(self) -> None:
        """Clears `fault` if the disk has some free space, and a save succeeds again."""
        if self._path:
            with suppress(OSError, DiskError):
                with TemporaryFile(dir=next(filter(Path.exists, self._path.parents))) as trial:
                    trial.write(bytes(_MIN_FREE_BYTES))
                (self.save if self._file else self._open)()

    def _open(self) -> None:
        """Loads the memory from the state file. After a DiskError, the memory is empty."""
        try:
            if self._path:
                self._file = StateFile(self._path, self._profile, self._namespace)
        except DiskError as error:
            self.fault = str(error)
            self._set_memory(Memory())
            raise
        self._set_memory(self._file.memory if self._file else Memory())
        self.save()

    def _set_memory(self, memory: Memory) -> None:
        """Fits a new model to this memory, and erases the pictures that the settings forbid."""
        settings, self.memory = self.settings, memory
        if not settings.thumbnails:
            memory.erase_pictures()
        self._manager = NoveltyManager(
            self._learner, self._known_names, memory, settings, suggest=self._suggest
        )
        if settings.keep_frames:
            kept_frames.trim(memory, settings.keep_frames, self._manager.recognise_embeddings)
