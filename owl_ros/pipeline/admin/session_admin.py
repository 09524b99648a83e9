"""An operator's requests to an open `LearningSession`, for the manager, a file and Python alike."""

import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from owl_ros.errors import RequestError
from owl_ros.learning.memory.editing import Editor
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import Event, Sighting, thumbnails
from owl_ros.pipeline.admin import preview
from owl_ros.pipeline.admin.memory_admin import Edit, MemoryAdmin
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
from owl_ros.pipeline.admin.views import Views
from owl_ros.pipeline.map import search
from owl_ros.pipeline.map.listing import Found, Query
from owl_ros.pipeline.session import LearningSession
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import EmbeddingSpace

NO_CAMERA = "no agent is running, so there is no view to teach. Give photos."
_MAX_CAPTURES = 32
# Gives the views of a robot, camera and track id, or raises RequestError.
CameraViews = Callable[[str, str, int], Views]


class SessionAdmin(MemoryAdmin):
    """A `ClassAdmin`, but for `enable`, which is the extractor's. That describes its methods.

    Args:
        views: Without it, only photos can be taught.

    Attributes:
        events: Those of the requests so far, for a caller that publishes them and clears the list.
        photos: Holds the networks for photos, once some have been given.
    """

    def __init__(
        self, session: LearningSession, profile: Profile, views: CameraViews | None = None
    ) -> None:
        self.events: list[Event] = []
        self.photos = PhotoEmbedder(profile)
        self._session, self._profile, self._camera_views = session, profile, views
        self._space = EmbeddingSpace.of(profile)
        self._captures: dict[int, Views] = {}  # By token, oldest first

    def overview(self) -> Overview:
        overview = Overview.of(self._session.memory, self._profile.known.is_editable)
        return replace(overview, state=os.path.realpath(self._session.path or ""))

    def capture(self, source: ViewSource) -> Capture:
        views = self._views(source)
        return Capture(self.hold(views), len(views.own), thumbnails(views.own[::-1]))

    def hold(self, views: Views) -> int:
        """Keeps views for later requests, and gives their token."""
        token = 1 + secrets.randbits(48)
        self._captures = dict(list(self._captures.items())[1 - _MAX_CAPTURES :]) | {token: views}
        return token

    def preview(self, teaching: TeachRequest) -> Preview:
        self._editor().check_teaching(teaching.name, teaching.add)  # Before the slow part
        return preview.of(self._session, teaching, self._views(teaching.source))

    def teach(self, teaching: TeachRequest) -> AdminResult:
        self._editor().check_teaching(teaching.name, teaching.add)
        views = self._views(teaching.source)
        outlook = preview.of(self._session, teaching, views)
        events = self._session.teach(teaching.name, views.own, teaching.add, teaching.merge)
        result = self._result(events)
        notes = [outlook.verdict] * outlook.is_warning
        notes += [
            f"Class {each.class_id} looks like the same thing, and was not merged."
            for each in outlook.affected
            if each.is_same and each.class_id not in teaching.merge
        ]
        message = result.message + "".join(f". {note.removesuffix('.')}" for note in notes)
        return replace(result, message=message, warning=outlook.verdict * outlook.is_warning)

    def reject(self, class_id: int, source: ViewSource) -> AdminResult:
        self._editor().active(class_id)
        return self._result(self._session.reject(class_id, self._views(source).own))

    def ignore_views(self, source: ViewSource) -> AdminResult:
        return self._result(self._session.ignore_views(self._views(source).own))

    def forget(self, class_id: int) -> AdminResult:
        result = super().forget(class_id)
        self._captures = {}  # They may hold its pictures.
        return result

    def undo(self, expected: str = "") -> AdminResult:
        text, events = self._session.undo(expected)
        return replace(self._result(events), message=f"undid: {text}", class_ids=())

    def set_class_list(self, names: Sequence[str]) -> AdminResult:
        result = self._result(self._session.set_class_list(names))
        return replace(result, message=self._session.memory.history[-1].text, class_ids=())

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        return self._session.export_coco(class_ids)

    def import_classes(self, data: bytes) -> AdminResult:
        records = unpack_export(data, self._space, self._profile)
        return self._result(self._session.import_classes(records))

    def find_objects(self, query: Query) -> Found:
        return search.find(self._session.memory, query, self._session.namer)

    def clear_objects(self) -> AdminResult:
        return AdminResult(self._session.clear_objects())

    def enable_learning(self, on: bool) -> AdminResult:
        self._session.pause(not on)
        return AdminResult("learning goes on" if on else "learning is paused")

    def _views(self, source: ViewSource) -> Views:
        if source.capture:
            if source.capture not in self._captures:
                raise RequestError("the agent no longer holds those views. Pick them again.")
            return self._captures[source.capture]
        if source.photos:
            never_learn = self._session.settings.never_learn
            return Views(self.photos.views(source.photos, never_learn, source.robot))
        if not self._camera_views:
            raise RequestError(NO_CAMERA)
        return self._camera_views(source.robot, source.camera, source.track_id)

    def _editor(self) -> Editor:
        """An editor that is used only to check requests, never to edit."""
        return Editor(self._session.memory, self._session.settings.max_classes)

    def _edit(self, request: Edit) -> AdminResult:
        return self._result(self._session.edit(request))

    def _read(self) -> AbstractContextManager[tuple[Memory, EmbeddingSpace]]:
        return nullcontext((self._session.memory, self._space))

    def _waiting(self, memory: Memory) -> Sequence[Sighting]:
        return self._session.waiting()

    def _result(self, events: list[Event]) -> AdminResult:
        self.events += events
        return AdminResult.of(events, self._session.memory)
