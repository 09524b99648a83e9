"""The manager's work without ROS: evidence and an operator's requests in, saved changes out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from owl_ros import terminal
from owl_ros.errors import DiskError, RequestError
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.memory import contradictions, history, kept_frames, records
from owl_ros.learning.memory.editing import Editor
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, ObjectEvent
from owl_ros.learning.memory.records import ClassRecord, Event, Evidence, Sighting
from owl_ros.learning.model import Snapshot
from owl_ros.mapping.observations import Observations
from owl_ros.pipeline.map.mapper import Mapper
from owl_ros.pipeline.profiles import check_settings
from owl_ros.pipeline.suggestions import NameClass, picture_namer_of, suggester
from owl_ros.settings import ManagerSettings
from owl_ros.storage import backup, coco_export
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import StateFile
from owl_ros.vision.text.words import name_key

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
        name_class: Is asked in the place of `namer`, for a caller that runs that elsewhere.
        warn: Is told if the state file is deleted or replaced, and the memory saved anew.

    Attributes:
        memory: Everything that has been learned. It is another object after a failed save.
        mapper: Keeps the memory's object maps.
        namer: The profile's network for naming pictures, if it has one.
        settings: The caller may replace them, for the next evidence.
        path: The state file's. It is another after that file has been replaced.
        fault: Why the state file cannot be written, or "" if it can.
    """

    def __init__(
        self,
        profile: Profile,
        settings: ManagerSettings,
        state: Path | None,
        namespace: str = "",
        survives_disk_errors: bool = False,
        name_class: NameClass | None = None,
        warn: Callable[[str], None] = terminal.warn,
    ) -> None:
        self._learner, self._profile = profile.learner(settings.learner), profile
        self.check(settings)
        # The known classes that were asked for. Without any, they are the memory's or profile's.
        self._known_names = settings.classes and profile.known.initial(settings.classes)
        self.namer = picture_namer_of(profile, settings.vocabulary)
        self._suggest = suggester(profile, settings.vocabulary, name_class or self._run_namer)
        self.settings, self.path, self._namespace = settings, state, namespace
        self.fault, self._warn = "", warn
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

    def learn_from(
        self, evidence: Evidence, robot: str = "", seen: Observations | None = None
    ) -> list[Event | ObjectEvent]:
        """Takes one frame's evidence, maps what it has `seen`, and runs a round if one is due.

        A round is due when any one robot has labelled `learn_every` regions since the last. So a
        fleet's rounds and saves come at the pace of its busiest robot, not of all together. One is
        also due when the map has changed, so that a new object gets its class at once.

        Returns:
            The round's events, and then the map's. If there are any, they and the new `snapshot`
            are on disk. A round may also refine the snapshot without an event. Call `save` before
            publishing that.
        """
        if self.fault:
            return []
        self._manager.state.settings = settings = self.settings
        sightings = self._storable(evidence.sightings)
        self._is_consistent = False
        map_key = self.memory.map_key
        changes = self.mapper.update(self._mappable(seen), settings.max_objects) if seen else []
        cameras = [seen.camera] if seen else [(s.robot, s.camera) for s in sightings[:1]]
        links = self.mapper.links(cameras)
        self._manager.state.tracks.link(links)
        self._manager.observe(sightings)
        if evidence.frame and settings.keep_frames and self._manager.may_keep(sightings):
            recognise = self._manager.recognise_embeddings
            kept_frames.add_if_new(self.memory, evidence.frame, settings.keep_frames, recognise)

        self._labelled[robot] += evidence.labelled
        if count := max(len(sightings), len(links)):
            self._unsaved[robot] += count
        events = []
        if changes or self._labelled[robot] >= settings.learn_every:
            self._labelled.clear()
            events = self._manager.learn()
        self.mapper.classify(links.values())
        objects = self.memory.objects  # They have their classes now.
        changes = [replace(c, entry=objects.get(c.entry.object_id, c.entry)) for c in changes]
        is_news = events or changes or self.memory.map_key != map_key
        if is_news or self._unsaved[robot] >= CHECKPOINT_EVERY:
            self.save()
        self._is_consistent = True
        ignored = self.snapshot.ignored
        resolve = self.memory.resolve_id
        return [*events, *(c for c in changes if resolve(c.entry.class_id) not in ignored)]

    def set_suggested_name(self, class_id: int, name: str) -> None:
        """Takes a name that `name_class` has left for later. It refines the snapshot."""
        if name and name_key(name) not in map(name_key, self.snapshot.known_names):
            self._manager.set_suggested_name(class_id, name)

    def _run_namer(self, record: ClassRecord, known: Sequence[str]) -> str:
        assert self.namer
        return self.namer.suggest((view.thumbnail for view in record.exemplars), known)

    @property
    def warning(self) -> str:
        """Says so if no new class can be formed. Otherwise ""."""
        if self.memory.free_slots(limit := self.settings.max_classes):
            return ""
        return (
            f"no new class can be learned: all {limit} that max_classes allows are named, taught "
            "or ignored. Forget some, or raise it."
        )

    # An operator's requests

    def edit(self, request: Callable[[Editor], list[Event]]) -> list[Event]:
        """Runs a request, such as a rename, on an editor of the memory. It can be undone."""
        with self._saving():
            before, events = self.memory.copy(), self._manager.edit(request)
            self._review_objects(before)
            history.record(self.memory, before, events)
        return events

    def trial(self, request: Callable[[Editor], list[Event]]) -> tuple[NoveltyManager, list[Event]]:
        """What `edit` would give: a manager with a changed copy of the memory, and the events."""
        manager = self._manager.fork()
        return manager, manager.edit(request)

    def teach(
        self, name: str, views: Sequence[Sighting], add: bool, merge: Sequence[int] = ()
    ) -> list[Event]:
        """Creates a named class from the views, or with `add`, adds them to that class."""
        return self.edit(lambda editor: editor.teach(name, self._storable(views), add, merge))

    def reject(self, class_id: int, views: Sequence[Sighting]) -> list[Event]:
        return self.edit(lambda editor: editor.reject(class_id, self._storable(views)))

    def ignore_views(self, views: Sequence[Sighting]) -> list[Event]:
        return self.edit(lambda editor: editor.ignore_views(self._storable(views)))

    def set_classes(self, names: Sequence[str]) -> list[Event]:
        """Replaces the known classes until the next start. It always gives a new snapshot."""
        known = self._profile.known.choose(names)
        with self._saving():
            events = self._set_known(known)
        self._known_names = known
        return events

    def set_class_list(self, names: Sequence[str]) -> list[Event]:
        """Replaces the known classes, and saves the list. No names restore the profile's own."""
        known = self._profile.known.choose(names or self._profile.examples.names)
        with self._saving():
            before, self.memory.class_list = self.memory.copy(), known if names else ()
            events = self._set_known(known)
            history.record_class_list(self.memory, before, events)
        self._known_names = known
        return events

    def undo(self, expected: str = "") -> tuple[str, list[Event]]:
        """Undoes the newest action. Gives its text, and the events of the undoing."""
        with self._saving():
            text, events = history.undo(self.memory, expected)
            in_use = self.memory.known_names() if self._profile.known.is_editable else ()
            events += self._set_known(known := self._profile.known.initial(in_use))
        self._known_names = known
        return text, events

    def _set_known(self, names: Sequence[str]) -> list[Event]:
        """Sets the known classes, and fits the model anew."""
        self.mapper.restart_votes()
        events = self._manager.set_known(names)
        self._review_objects()
        return events

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """Saves the operator's change that is made inside it."""
        self._is_consistent, links = False, self.mapper.links(self.mapper.keys)
        try:
            yield
        except RequestError:  # A refused request has changed nothing.
            self._is_consistent = True
            raise
        self._manager.state.tracks.ignore(
            key for key, object_id in links.items() if object_id not in self.memory.objects
        )
        self.save()
        self._is_consistent = True

    def _review_objects(self, before: Memory | None = None) -> None:
        """Brings all objects in line with the classes, and drops those of `never_learn` classes.

        `before` is the memory from before an edit. The examples that it gave may move objects.
        """
        self.mapper.drop_deleted()
        memory, banned = self.memory, set(map(name_key, self.settings.never_learn))
        ids = {i for i, record in memory.classes.items() if name_key(record.name) in banned}
        ids |= {i for i in memory.classes if memory.resolve_id(i) in ids}
        self.mapper.remove([i for i, entry in memory.objects.items() if entry.class_id in ids])
        self.mapper.classify(list(memory.objects))
        if before and (given := contradictions.new_examples(memory, before.classes)):
            self.mapper.correct({class_id for class_id, _ in given}, self._manager.relabel)

    def use_configured_map(self) -> None:
        """Makes the map that the settings name the current one, if they name any, and saves."""
        if self.settings.map_frame:
            self.memory.map_key = MapKey(self.settings.map_frame, self.settings.map_id)
        self.save()

    def apply_never_learn(self) -> None:
        """Takes the objects out of the map whose classes have joined the setting `never_learn`."""
        with self._saving():
            self._review_objects()

    def clear_objects(self) -> str:
        """Empties all maps, and says so. The classes stay."""
        message = self.memory.clear_objects()
        self.mapper.drop_deleted()
        self.save()
        return message

    def import_classes(self, records: Sequence[ClassRecord]) -> list[Event]:
        """Adds another robot's classes under new ids."""
        kept = [
            replace(
                record,
                exemplars=tuple(self._storable(record.exemplars)),
                counter_examples=tuple(self._storable(record.counter_examples)),
            )
            for record in records
        ]
        self._manager.check_import(kept)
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

    def _mappable(self, seen: Observations) -> Observations:
        """The observations as they may be stored, and without a forgotten object still in view."""
        if not self.settings.thumbnails:
            seen = replace(seen, thumbnails=[b""] * len(seen.track_ids))
        keys = ((*seen.camera, track_id) for track_id in seen.track_ids.tolist())
        return seen.select(~np.fromiter(map(self._manager.state.tracks.is_closed, keys), bool))

    # The state file

    def save(self) -> None:
        """Writes the memory to the state file, or rolls it back and raises DiskError."""
        self._unsaved.clear()
        try:
            if self._file:
                if self._file.is_lost:
                    self._file, warning = backup.rescue(self._file)
                    self.path = self._file.path
                    self._warn(warning)
                self._file.save()
            elif self.path:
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

    def check_file(self) -> None:
        """Saves at once if the state file has been deleted or replaced."""
        if self._file and self._file.is_lost and not self.fault:
            self.save()

    def recover(self) -> None:
        """Clears `fault` if the disk has some free space, and a save succeeds again."""
        if self.path:
            with suppress(OSError, DiskError):
                with TemporaryFile(dir=next(filter(Path.exists, self.path.parents))) as trial:
                    trial.write(bytes(_MIN_FREE_BYTES))
                (self.save if self._file else self._open)()

    def _open(self) -> None:
        """Loads the memory from the state file. After a DiskError, the memory is empty."""
        try:
            if self.path:
                self._file = StateFile(self.path, self._profile, self._namespace)
        except DiskError as error:
            self.fault = str(error)
            self._set_memory(Memory())
            raise
        if self._file and backup.is_outdated(self._file):
            self._warn(f"{self.path} is an older copy, so it gets a new state_uuid")
            self._file.memory.uuid = self._file.saved.uuid = Memory().uuid
        self._set_memory(self._file.memory if self._file else Memory())
        self.use_configured_map()

    def _set_memory(self, memory: Memory) -> None:
        """Fits a new model to this memory, and erases the pictures that the settings forbid."""
        settings, self.memory = self.settings, memory
        memory.max_classes = settings.max_classes
        if not settings.thumbnails:
            memory.erase_pictures()
        known = self._profile.known
        names = self._known_names or known.initial(memory.class_list if known.is_editable else ())
        self._manager = NoveltyManager(
            self._learner, names, memory, settings, suggest=self._suggest
        )
        recognise = self._manager.recognise_embeddings
        self.mapper = Mapper(memory, self._learner.project, self._profile.width, recognise)
        self._review_objects()
        if settings.keep_frames:
            kept_frames.trim(memory, settings.keep_frames, recognise)
