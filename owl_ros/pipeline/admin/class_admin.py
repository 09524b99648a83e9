"""What an operator can ask of an agent, and how it is done on the file of a stopped one."""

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

_NO_CAP = 10**9  # The agent applies its own `max_classes` when it runs.


@dataclass(frozen=True)
class TeachRequest:
    """As `owl_ros/TeachClass`."""

    name: str
    add: bool = False
    photos: Sequence[Photo] = ()
    track_id: int = 0
    robot: str = ""
    camera: str = ""


@dataclass(frozen=True)
class AdminResult:
    """For a change that is on disk."""

    message: str
    class_ids: Sequence[int] = ()  # Those that were taught or imported
    model_version: int = 0

    @classmethod
    def of(cls, events: Sequence[Event], memory: Memory) -> "AdminResult":
        made = [e.record.class_id for e in events if e.change in (Change.TAUGHT, Change.IMPORTED)]
        return cls("; ".join(map(str, events)), made, memory.version)


class ClassAdmin(Protocol):
    """A refusal is an OwlError, and changes nothing."""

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
    """Only teaching and the COCO export need the profile."""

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
            if self._profile == OBJECTS and exchange.is_from(data, RECIPES[OBJECTS_V1].fingerprint):
                self._profile = OBJECTS_V1
            self._session().close()
        return self._edit(
            lambda editor, space: editor.import_classes(unpack_export(data, space, self._profile))
        )

    def teach(self, teaching: TeachRequest) -> AdminResult:
        if not teaching.photos:
            raise RequestError("no agent is running, so there is no view to teach. Give photos.")
        if self._path.exists():  # Before the slow part
            with closing(StateFile(self._path, None)) as state:
                Editor(state.memory, _NO_CAP).check_teaching(teaching.name, teaching.add)
        profile, settings = open_profile(self._profile), ManagerSettings.parse({})
        views = photo_views(teaching.photos, profile, settings.never_learn, teaching.robot)
        with closing(self._session()) as session:
            events = session.teach(teaching.name, views, teaching.add)
        self._drop_model_cache()
        return AdminResult.of(events, session.memory)

    def export(self, class_ids: Sequence[int]) -> bytes:
        with closing(StateFile(self._path, None)) as state:
            return export(state.memory, class_ids, state.header.space)

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        with closing(self._session()) as session:
            return session.export_coco(class_ids)

    def enable(self, on: bool) -> AdminResult:
        PauseFile(locations.pause_file(self._path)).set(not on)
        return AdminResult("work goes on" if on else "all work is paused")

    def enable_learning(self, on: bool) -> AdminResult:
        with closing(StateFile(self._path, None)) as state:
            state.memory.paused = not on
            state.save()
        return AdminResult("learning goes on" if on else "learning is paused")

    def _session(self) -> LearningSession:
        profile, records = (
            open_profile(self._profile),
            list_classes(self._path) if self._path.exists() else [],
        )
        in_use = [r.name for r in records if r.kind is Kind.KNOWN and r.status is Status.ACTIVE]
        scored = profile.known.scored(in_use)  # The known classes stay as the agent left them.
        classes = () if scored == profile.examples.names else scored
        settings = ManagerSettings.parse({"max_classes": 10000, "classes": classes})
        return LearningSession(profile, settings, self._path)

    def _edit(self, request: Callable[[Editor, EmbeddingSpace], list[Event]]) -> AdminResult:
        with closing(StateFile(self._path, None)) as state:
            events = request(Editor(state.memory, _NO_CAP), state.header.space)
            state.memory.version += 1
            state.save()
        self._drop_model_cache()
        return AdminResult.of(events, state.memory)

    def _drop_model_cache(self) -> None:
        """Or the first labels of the next start would not have the change."""
        locations.model_cache(self._path).unlink(missing_ok=True)


def export(memory: Memory, class_ids: Sequence[int], space: EmbeddingSpace) -> bytes:
    """Without ids, every discovered class."""
    editor = Editor(memory, _NO_CAP)
    records = [editor.record(class_id) for class_id in dict.fromkeys(class_ids)]
    return exchange.pack(records or memory.discovered(), space)
