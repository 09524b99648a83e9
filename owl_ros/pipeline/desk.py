"""What an operator can ask of an agent, and how it is done on the file of a stopped one."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from owl_ros.errors import RequestError
from owl_ros.learning.editing import Editor
from owl_ros.learning.memory import Change, Event, Memory, Status
from owl_ros.learning.verdicts import Kind
from owl_ros.pipeline.keeper import Keeper
from owl_ros.pipeline.lessons import Photo, photo_views
from owl_ros.pipeline.migration import unpack_export
from owl_ros.pipeline.profiles import open_profile
from owl_ros.settings import ManagerSettings
from owl_ros.storage import exchange, locations
from owl_ros.storage.built_in import OBJECTS, OBJECTS_V1, RECIPES
from owl_ros.storage.pause import PauseFile
from owl_ros.storage.state import Space, StateFile, list_classes

_NO_CAP = 10**9  # The agent applies its own `max_classes` when it runs.


@dataclass(frozen=True)
class Lesson:
    """As `owl_ros/TeachClass`."""

    name: str
    add: bool = False
    photos: Sequence[Photo] = ()
    track_id: int = 0
    robot: str = ""
    camera: str = ""


@dataclass(frozen=True)
class Receipt:
    """For a change that is on disk."""

    message: str
    class_ids: Sequence[int] = ()  # Those that were taught or imported
    model_version: int = 0

    @classmethod
    def of(cls, events: Sequence[Event], memory: Memory) -> "Receipt":
        made = [e.record.class_id for e in events if e.change in (Change.TAUGHT, Change.IMPORTED)]
        return cls("; ".join(map(str, events)), made, memory.version)


class Desk(Protocol):
    """A refusal is an OwlError, and changes nothing."""

    def rename(self, class_id: int, name: str) -> Receipt: ...

    def merge(self, class_ids: Sequence[int], into: int) -> Receipt: ...

    def forget(self, class_id: int) -> Receipt: ...

    def teach(self, lesson: Lesson) -> Receipt: ...

    def export(self, class_ids: Sequence[int]) -> bytes: ...

    def export_coco(self, class_ids: Sequence[int]) -> bytes: ...

    def adopt(self, data: bytes) -> Receipt: ...

    def enable(self, on: bool) -> Receipt: ...

    def enable_learning(self, on: bool) -> Receipt: ...


class FileDesk:
    """Only teaching and the COCO export need the profile."""

    def __init__(self, path: Path, profile: str = "") -> None:
        self._path, self._profile = path, profile

    def rename(self, class_id: int, name: str) -> Receipt:
        return self._edit(lambda editor, _: editor.rename(class_id, name))

    def merge(self, class_ids: Sequence[int], into: int) -> Receipt:
        return self._edit(lambda editor, _: editor.merge(class_ids, into))

    def forget(self, class_id: int) -> Receipt:
        return self._edit(lambda editor, _: editor.forget(class_id))

    def adopt(self, data: bytes) -> Receipt:
        if not self._path.exists():
            if self._profile == OBJECTS and exchange.is_from(data, RECIPES[OBJECTS_V1].fingerprint):
                self._profile = OBJECTS_V1
            self._keeper().close()
        return self._edit(
            lambda editor, space: editor.adopt(unpack_export(data, space, self._profile))
        )

    def teach(self, lesson: Lesson) -> Receipt:
        if not lesson.photos:
            raise RequestError("no agent is running, so there is no view to teach. Give photos.")
        if self._path.exists():  # Before the slow part
            with closing(StateFile(self._path, None)) as state:
                Editor(state.memory, _NO_CAP).check_lesson(lesson.name, lesson.add)
        profile, settings = open_profile(self._profile), ManagerSettings.parse({})
        views = photo_views(lesson.photos, profile, settings.never_learn, lesson.robot)
        with closing(self._keeper()) as keeper:
            events = keeper.teach(lesson.name, views, lesson.add)
        self._drop_model_cache()
        return Receipt.of(events, keeper.memory)

    def export(self, class_ids: Sequence[int]) -> bytes:
        with closing(StateFile(self._path, None)) as state:
            return export(state.memory, class_ids, state.heading.space)

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        with closing(self._keeper()) as keeper:
            return keeper.export_coco(class_ids)

    def enable(self, on: bool) -> Receipt:
        PauseFile(locations.pause_file(self._path)).set(not on)
        return Receipt("work goes on" if on else "all work is paused")

    def enable_learning(self, on: bool) -> Receipt:
        with closing(StateFile(self._path, None)) as state:
            state.memory.paused = not on
            state.save()
        return Receipt("learning goes on" if on else "learning is paused")

    def _keeper(self) -> Keeper:
        profile, classes = open_profile(self._profile), []
        if profile.text and self._path.exists():  # They stay as the agent left them.
            in_use = (r for r in list_classes(self._path) if r.status is Status.ACTIVE)
            classes = [record.name for record in in_use if record.kind is Kind.KNOWN]
        settings = ManagerSettings.parse({"max_classes": 10000, "classes": classes})
        return Keeper(profile, settings, self._path)

    def _edit(self, request: Callable[[Editor, Space], list[Event]]) -> Receipt:
        with closing(StateFile(self._path, None)) as state:
            events = request(Editor(state.memory, _NO_CAP), state.heading.space)
            state.memory.version += 1
            state.save()
        self._drop_model_cache()
        return Receipt.of(events, state.memory)

    def _drop_model_cache(self) -> None:
        """Or the first labels of the next start would not have the change."""
        locations.model_cache(self._path).unlink(missing_ok=True)


def export(memory: Memory, class_ids: Sequence[int], space: Space) -> bytes:
    """Without ids, every discovered class."""
    editor = Editor(memory, _NO_CAP)
    records = [editor.record(class_id) for class_id in dict.fromkeys(class_ids)]
    return exchange.pack(records or memory.discovered(), space)
