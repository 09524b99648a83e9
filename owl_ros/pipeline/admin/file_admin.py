"""An operator's requests to the state file of an agent that is not running."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from owl_ros.errors import ProfileError, RequestError, StateError
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.memory import history
from owl_ros.learning.memory.editing import Editor
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.pipeline.admin.memory_admin import NO_CLASS_LIMIT, Edit, MemoryAdmin
from owl_ros.pipeline.admin.migration import unpack_export
from owl_ros.pipeline.admin.photos import PhotoEmbedder
from owl_ros.pipeline.admin.requests import (
    AdminResult,
    Capture,
    Overview,
    Preview,
    TeachRequest,
    ViewSource,
)
from owl_ros.pipeline.admin.session_admin import NO_CAMERA, SessionAdmin
from owl_ros.pipeline.admin.views import Views
from owl_ros.pipeline.map import search
from owl_ros.pipeline.map.listing import Found, Query
from owl_ros.pipeline.profiles import open_profile
from owl_ros.pipeline.session import LearningSession
from owl_ros.pipeline.suggestions import picture_namer_of
from owl_ros.settings import ManagerSettings
from owl_ros.storage import exchange, locations
from owl_ros.storage.built_in import OBJECTS, OBJECTS_V1, RECIPES
from owl_ros.storage.pause import PauseFile
from owl_ros.storage.profile import Profile, manifest_if_readable
from owl_ros.storage.state import EmbeddingSpace, StateFile, read_map, read_memory
from owl_ros.terminal import warn
from owl_ros.vision.text.naming import PictureNamer
from owl_ros.vision.text.words import name_key


class FileClassAdmin(MemoryAdmin):
    """A `ClassAdmin` that edits a state file.

    `profile` is a built-in's name or a folder. It is loaded only for requests about views or the
    class list, to export COCO, to search the map by text, and for an import.
    """

    def __init__(self, path: Path, profile: str = "") -> None:
        self._path, self._profile = path, profile
        self._held: SessionAdmin | None = None

    @contextmanager
    def with_profile(self) -> Iterator[SessionAdmin]:
        """Opens the file with its profile, and creates it if there is none.

        Requests about views that are made meanwhile share the networks, and their captures.
        """
        if self._held:
            yield self._held
            return
        profile = open_profile(self._profile)
        settings = ManagerSettings.parse(unchanged_settings(self._path, profile))
        with closing(LearningSession(profile, settings, self._path)) as session:
            self._held, first = SessionAdmin(session, profile), session.snapshot
            try:
                yield self._held
            finally:
                self._held = None
                if session.snapshot is not first:
                    self._drop_model_cache()

    def overview(self) -> Overview:
        """Outside `with_profile`, it does not know that the class list is editable."""
        if self._held:
            return self._held.overview()
        return Overview.of(read_memory(self._path), is_list_editable=False)

    def capture(self, source: ViewSource) -> Capture:
        with self._with_views(source) as (admin, held):
            return admin.capture(held)

    def preview(self, teaching: TeachRequest) -> Preview:
        self._check_teaching(teaching)
        with self._with_views(teaching.source) as (admin, held):
            return admin.preview(replace(teaching, source=held))

    def teach(self, teaching: TeachRequest) -> AdminResult:
        self._check_teaching(teaching)
        with self._with_views(teaching.source) as (admin, held):
            return admin.teach(replace(teaching, source=held))

    def reject(self, class_id: int, source: ViewSource) -> AdminResult:
        with self._with_views(source) as (admin, held):
            return admin.reject(class_id, held)

    def ignore_views(self, source: ViewSource) -> AdminResult:
        with self._with_views(source) as (admin, held):
            return admin.ignore_views(held)

    def set_class_list(self, names: Sequence[str]) -> AdminResult:
        with self.with_profile() as admin:
            return admin.set_class_list(names)

    def undo(self, expected: str = "") -> AdminResult:
        with self._changing() as memory:
            text, _ = history.undo(memory, expected)
        return AdminResult(f"undid: {text}", (), memory.version)

    def import_classes(self, data: bytes) -> AdminResult:
        if not self._path.exists():
            if self._profile == OBJECTS and exchange.has_fingerprint(
                data, RECIPES[OBJECTS_V1].fingerprint
            ):
                self._profile = OBJECTS_V1
            with self.with_profile():  # This creates the file.
                pass
        with self._read() as (memory, space):
            records = unpack_export(data, space, self._profile)
            self._check_import(memory, records)
        return self._edit(lambda editor: editor.import_classes(records))

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        with self.with_profile() as admin:
            return admin.export_coco(class_ids)

    def find_objects(self, query: Query) -> Found:
        """Searches the map. It works on a file that is locked or read-only, too."""
        memory = read_map(self._path)
        namer = self._open_namer() if query.text.strip() and memory.objects else None
        if namer and search.undescribed(memory):
            with suppress(StateError), closing(StateFile(self._path, None)) as state:
                search.describe_all(memory := state.memory, namer)
                state.save()
            search.describe_all(memory, namer)  # For a locked file, without saving
        return search.find(memory, query, namer)

    def clear_objects(self) -> AdminResult:
        with closing(StateFile(self._path, None)) as state:
            message = state.memory.clear_objects()
            state.save()
        return AdminResult(message)

    def enable(self, on: bool) -> AdminResult:
        PauseFile(locations.pause_file(self._path)).set(not on)
        return AdminResult("work goes on" if on else "all work is paused")

    def enable_learning(self, on: bool) -> AdminResult:
        with closing(StateFile(self._path, None)) as state:
            state.memory.paused = not on
            state.save()
        return AdminResult("learning goes on" if on else "learning is paused")

    def _check_import(self, memory: Memory, records: Sequence[ClassRecord]) -> None:
        """Refuses what the agent would. The model's size is checked only if the profile is here."""
        settings = ManagerSettings.parse({"max_classes": _class_limit(memory)})
        Editor(memory.copy(), settings.max_classes).import_classes(records)
        if manifest_if_readable(folder := Path(self._profile)):
            with suppress(ProfileError):
                profile = Profile.load(folder)
                names = profile.known.initial(memory.known_names() * profile.known.is_editable)
                NoveltyManager(profile.learner(), names, memory, settings).check_import(records)

    def _check_teaching(self, teaching: TeachRequest) -> None:
        """Refuses a bad request before the networks are loaded."""
        if self._path.exists() and not self._held:
            with self._read() as (memory, _):
                Editor(memory, NO_CLASS_LIMIT).check_teaching(teaching.name, teaching.add)

    @contextmanager
    def _with_views(self, source: ViewSource) -> Iterator[tuple[SessionAdmin, ViewSource]]:
        """Embeds the photos before it opens the file, which a refused photo so leaves untouched."""
        if self._held:
            yield self._held, source
            return
        if not source.photos:
            raise RequestError(NO_CAMERA)
        embedder = PhotoEmbedder(open_profile(self._profile))
        never_learn = ManagerSettings.parse({}).never_learn
        views = Views(embedder.views(source.photos, never_learn, source.robot))
        with self.with_profile() as admin:
            yield admin, ViewSource(capture=admin.hold(views))

    def _open_namer(self) -> PictureNamer | None:
        try:
            return picture_namer_of(open_profile(self._profile), vocabulary="")
        except ProfileError as error:
            warn(f"only names are searched, and no pictures: {error}")
            return None

    def _edit(self, request: Edit) -> AdminResult:
        with self._changing() as memory:
            before = memory.copy()
            events = request(Editor(memory, NO_CLASS_LIMIT))
            history.record(memory, before, events)
        return AdminResult.of(events, memory)

    @contextmanager
    def _read(self) -> Iterator[tuple[Memory, EmbeddingSpace]]:
        with closing(StateFile(self._path, None)) as state:
            yield state.memory, state.header.space

    @contextmanager
    def _changing(self) -> Iterator[Memory]:
        """The memory, which is saved afterwards, without fitting a model."""
        with closing(StateFile(self._path, None)) as state:
            yield state.memory
            state.memory.version += 1
            state.save()
        self._drop_model_cache()

    def _drop_model_cache(self) -> None:
        """Deletes the cached model, or the next start's first labels would lack the change."""
        locations.model_cache(self._path).unlink(missing_ok=True)


def unchanged_settings(path: Path, profile: Profile) -> dict[str, Any]:
    """The manager's settings that open a state file without changing its classes or its map."""
    memory = read_map(path) if path.exists() else Memory()
    # A manager drops the mapped objects of a never_learn class, which their agent may have allowed.
    class_ids = {memory.resolve_id(entry.class_id) for entry in memory.objects.values()}
    mapped = {name_key(memory.classes[i].name) for i in class_ids & memory.classes.keys()}
    never_learn = [n for n in ManagerSettings.parse({}).never_learn if name_key(n) not in mapped]
    classes = memory.known_names() if profile.known.is_editable else ()
    return {"max_classes": _class_limit(memory), "classes": classes, "never_learn": never_learn}


def _class_limit(memory: Memory) -> int:
    """The `max_classes` of a memory's agent. Earlier formats do not say, unless by exceeding it."""
    default = ManagerSettings.parse({}).max_classes
    return memory.max_classes or (default if len(memory.discovered()) <= default else 10000)
