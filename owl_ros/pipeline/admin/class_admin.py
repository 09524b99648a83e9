"""The interface for an operator's requests, and its implementation on a stopped agent's file."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from owl_ros.errors import RequestError
from owl_ros.learning.memory.editing import Editor
from owl_ros.learning.memory.records import Change, Event, Memory, Status
from owl_ros.learning.verdicts import Kind
from owl_ros.pipeline.admin.migration import unpack_export
from owl_ros.pipeline.admin.teaching import Photo, photo_views
from owl_ros.pipeline.profiles import open_profile
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from owl_ros.storage import exchange, locations
from owl_ros.storage.built_in import OBJECTS, OBJECTS_V1, RECIPES
from owl_ros.storage.pause import PauseFile
from owl_ros.storage.state import EmbeddingSpace, StateFile, list_classes

_NO_CLASS_LIMIT = 10**9  # The agent applies its own `max_classes` when it runs.


@dataclass(frozen=True)
class TeachRequest:
    """A request to teach a class from photos or from a camera, as in `owl_ros/TeachClass`.

    Attributes:
        add: Add to the class of that name, instead of creating one.
        track_id, robot, camera: Without photos, the track to learn from. 0 is the current view.
    """

    name: str
    add: bool = False
    photos: Sequence[Photo] = ()
    track_id: int = 0
    robot: str = ""
    camera: str = ""


@dataclass(frozen=True)
class AdminResult:
    """The outcome of a request whose change has been saved.

    Attributes:
        message: What was done, for the operator.
        class_ids: The classes that were taught or imported.
        model_version: The version of the model that has the change.
    """

    message: str
    class_ids: Sequence[int] = ()
    model_version: int = 0

    @classmethod
    def of(cls, events: Sequence[Event], memory: Memory) -> "AdminResult":
        class_ids = [
            e.record.class_id for e in events if e.change in (Change.TAUGHT, Change.IMPORTED)
        ]
        return cls("; ".join(map(str, events)), class_ids, memory.version)


class ClassAdmin(Protocol):
    """An operator's requests, to a running agent or to a state file.

    `enable` pauses or resumes all work, and `enable_learning` only the learning. A refused request
    raises an OwlError, and changes nothing.
    """

    def rename(self, class_id: int, name: str) -> AdminResult: ...

    def merge(self, class_ids: Sequence[int], into: int) -> AdminResult: ...

    def forget(self, class_id: int) -> AdminResult: ...

    def teach(self, teaching: TeachRequest) -> AdminResult: ...

    def export(self, class_ids: Sequence[int]) -> bytes: ...

    def export_coco(self, class_ids: Sequence[int]) -> bytes: ...

    def import_classes(self, data: bytes) -> AdminResult: ...

    def enable(self, on: bool) -> AdminResult: ...

    def enable_learning(self, on: bool) -> AdminResult: ...


class FileClassAdmin:
    """A `ClassAdmin` that edits the state file of an agent that is not running.

    `profile` is a built-in's name or a folder. It is loaded only to teach, to export COCO, and for
    an import that creates the file or must be migrated.
    """

    def __init__(self, path: Path, profile: str = "") -> None:
        self._path, self._profile = path, profile

    def rename(self, class_id: int, name: str) -> AdminResult:
        return self._edit(lambda editor, _: editor.rename(class_id, name))

    def merge(self, class_ids: Sequence[int], into: int) -> AdminResult:
        return self._edit(lambda editor, _: editor.merge(class_ids, into))

    def forget(self, class_id: int) -> AdminResult:
        return self._edit(lambda editor, _: editor.forget(class_id))

    def import_classes(self, data: bytes) -> AdminResult:
        if not self._path.exists():
            if self._profile == OBJECTS and exchange.has_fingerprint(
                data, RECIPES[OBJECTS_V1].fingerprint
            ):
                self._profile = OBJECTS_V1
            self._open_session().close()  # This creates the file.
        return self._edit(
            lambda editor, space: editor.import_classes(unpack_export(data, space, self._profile))
        )

    def teach(self, teaching: TeachRequest) -> AdminResult:
        if not teaching.photos:
            raise RequestError("no agent is running, so there is no view to teach. Give photos.")
        if self._path.exists():  # Refuse a bad name before the networks are loaded.
            with closing(StateFile(self._path, None)) as state:
                Editor(state.memory, _NO_CLASS_LIMIT).check_teaching(teaching.name, teaching.add)
        profile, settings = open_profile(self._profile), ManagerSettings.parse({})
        views = photo_views(teaching.photos, profile, settings.never_learn, teaching.robot)
        with closing(self._open_session()) as session:
            events = session.teach(teaching.name, views, teaching.add)
        self._drop_model_cache()
        return AdminResult.of(events, session.memory)

    def export(self, class_ids: Sequence[int]) -> bytes:
        with closing(StateFile(self._path, None)) as state:
            return export(state.memory, class_ids, state.header.space)

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        with closing(self._open_session()) as session:
            return session.export_coco(class_ids)

    def enable(self, on: bool) -> AdminResult:
        PauseFile(locations.pause_file(self._path)).set(not on)
        return AdminResult("work goes on" if on else "all work is paused")

    def enable_learning(self, on: bool) -> AdminResult:
        with closing(StateFile(self._path, None)) as state:
            state.memory.paused = not on
            state.save()
        return AdminResult("learning goes on" if on else "learning is paused")

    def _open_session(self) -> LearningSession:
        """Opens the state file with its profile, and creates the file if there is none."""
        profile = open_profile(self._profile)
        records = list_classes(self._path) if self._path.exists() else []
        in_use = [r.name for r in records if r.kind is Kind.KNOWN and r.status is Status.ACTIVE]
        scored = profile.known.scored(in_use)  # The known classes stay as the agent left them.
        classes = () if scored == profile.examples.names else scored
        settings = ManagerSettings.parse({"max_classes": 10000, "classes": classes})
        return LearningSession(profile, settings, self._path)

    def _edit(self, request: Callable[[Editor, EmbeddingSpace], list[Event]]) -> AdminResult:
        """Changes the memory and saves it, without fitting a model."""
        with closing(StateFile(self._path, None)) as state:
            events = request(Editor(state.memory, _NO_CLASS_LIMIT), state.header.space)
            state.memory.version += 1
            state.save()
        self._drop_model_cache()
        return AdminResult.of(events, state.memory)

    def _drop_model_cache(self) -> None:
        """Deletes the cached model, or the next start's first labels would lack the change."""
        locations.model_cache(self._path).unlink(missing_ok=True)


def export(memory: Memory, class_ids: Sequence[int], space: EmbeddingSpace) -> bytes:
    """An export file's content for these classes. Without ids, it has every discovered class."""
    editor = Editor(memory, _NO_CLASS_LIMIT)
    records = [editor.record(class_id) for class_id in dict.fromkeys(class_ids)]
    return exchange.pack(records or memory.discovered(), space)
