"""The manager's services. Each answers only when its change is on disk, and published."""

import array
from collections.abc import Callable
from typing import Any

from rclpy.parameter import Parameter
from rclpy.task import Future
from std_srvs.srv import SetBool

from owl_ros import srv
from owl_ros.arrays import evenly
from owl_ros.errors import RequestError
from owl_ros.learning.memory.editing import Editor, clean_name
from owl_ros.learning.memory.records import Event
from owl_ros.learning.verdicts import UNKNOWN_ID, Kind
from owl_ros.nodes import topics
from owl_ros.nodes.conversions import to_jpegs
from owl_ros.nodes.transport.view_requests import ViewRequester
from owl_ros.pipeline.admin.class_admin import AdminResult, export
from owl_ros.pipeline.admin.migration import unpack_export
from owl_ros.pipeline.admin.teaching import Photo, photo_views
from owl_ros.pipeline.session import LearningSession
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import EmbeddingSpace
from owl_ros.vision.text.words import name_key

Handler = Callable[[Any, Any], list[Event]]  # Fills in what is particular to its response
Operate = Callable[[Callable[[], list[Event]], Callable[[str], None]], None]

_SHOWN_RESIDUALS = 48


class Services:
    """The handlers run on the thread that owns the memory, which `operate` hands them to."""

    def __init__(
        self,
        node: Any,
        profile: Profile,
        session: LearningSession,
        cameras: ViewRequester,
        operate: Operate,
    ) -> None:
        self._node, self._profile, self._session = node, profile, session
        self._cameras, self._operate = cameras, operate
        self._space = EmbeddingSpace(profile.fingerprint, profile.space, profile.width)
        self._serving = True
        node.resources.callback(setattr, self, "_serving", False)
        self._serve(srv.RenameClass, topics.RENAME, self._rename)
        self._serve(srv.MergeClasses, topics.MERGE, self._merge)
        self._serve(srv.ForgetClass, topics.FORGET, self._forget)
        self._serve(srv.TeachClass, topics.TEACH, self._teach)
        self._serve(srv.SetClasses, topics.SET_CLASSES, self._set_classes)
        self._serve(srv.ExportClasses, topics.EXPORT, self._export)
        self._serve(srv.ImportClasses, topics.IMPORT, self._import)
        self._serve(srv.InternalPictures, topics.PICTURES, self._pictures)
        self._serve(SetBool, topics.ENABLE_LEARNING, self._enable_learning)

    def _serve(self, service_type: type, name: str, handler: Handler) -> None:
        def handle(request: Any, response: Any) -> list[Event]:
            memory = self._session.memory
            if (meant := getattr(request, "state_uuid", "")) not in ("", memory.uuid):
                raise RequestError(f"that was meant for the state {meant}. This is {memory.uuid}.")
            if events := handler(request, response):
                response.message = AdminResult.of(events, memory).message
                response.model_version = memory.version
            return events

        async def answer(request: Any, response: Any) -> Any:
            executor = self._node.executor
            future = Future(executor=executor)

            def done(failure: str) -> None:
                future.set_result(failure)
                executor.wake()

            self._operate(lambda: handle(request, response), done)
            failure = await future
            if not self._serving:
                await Future()  # For ever: to answer on a service that is gone would end the node.
            if failure:
                return type(response)(success=False, message=failure)
            response.success = True
            return response

        self._node.serve(service_type, name, answer)

    def _rename(self, request: Any, response: Any) -> list[Event]:
        return self._session.edit(lambda editor: editor.rename(request.class_id, request.name))

    def _merge(self, request: Any, response: Any) -> list[Event]:
        return self._session.edit(lambda editor: editor.merge(request.class_ids, request.into))

    def _forget(self, request: Any, response: Any) -> list[Event]:
        return self._session.edit(lambda editor: editor.forget(request.class_id))

    def _teach(self, request: Any, response: Any) -> list[Event]:
        self._editor().check_teaching(request.name, request.add)  # Before the slow part
        if request.photos:
            photos = [
                Photo(photo.header.frame_id or f"photo {number}", photo.data.tobytes())
                for number, photo in enumerate(request.photos, 1)
            ]
            never_learn = self._session.settings.never_learn
            views = photo_views(photos, self._profile, never_learn, request.robot)
        else:
            views = self._cameras.views(request.robot, request.camera, request.track_id)
        events = self._session.teach(request.name, views, request.add)
        response.class_id = events[0].record.class_id
        return events

    def _set_classes(self, request: Any, response: Any) -> list[Event]:
        events, snapshot = self._session.set_classes(request.names), self._session.snapshot
        known = {i: name for i, name in snapshot.names.items() if Kind.of(i) is Kind.KNOWN}
        ids = {name_key(name): class_id for class_id, name in known.items()}
        response.class_ids = [ids[name_key(clean_name(name))] for name in request.names]
        response.message, response.model_version = f"{len(ids)} known classes", snapshot.version
        return events

    def _export(self, request: Any, response: Any) -> list[Event]:
        if request.format == "coco":
            data = self._session.export_coco(request.class_ids)
        elif request.format in ("", "owl"):
            data = export(self._session.memory, request.class_ids, self._space)
        else:
            raise RequestError(f"format cannot be {request.format!r}. There are: owl, coco")
        response.data = array.array("B", data)
        return []

    def _import(self, request: Any, response: Any) -> list[Event]:
        records = unpack_export(request.data.tobytes(), self._space, self._profile)
        events = self._session.import_classes(records)
        response.class_ids = AdminResult.of(events, self._session.memory).class_ids
        return events

    def _pictures(self, request: Any, response: Any) -> list[Event]:
        if request.class_id == UNKNOWN_ID:
            sightings = self._session.waiting()
            every = [sighting.thumbnail for sighting in reversed(sightings) if sighting.thumbnail]
            pictures = [every[row] for row in evenly(len(every), _SHOWN_RESIDUALS)]
        else:
            record = self._editor().record(request.class_id)
            sightings, pictures = list(record.exemplars), record.thumbnails
        response.count, response.thumbnails = len(sightings), to_jpegs(pictures)
        return []

    def _enable_learning(self, request: Any, response: Any) -> list[Event]:
        self._session.pause(not request.data)
        self._node.set_parameters([Parameter("learning", value=request.data)])
        response.message = "learning goes on" if request.data else "learning is paused"
        self._node.get_logger().info(response.message)
        return []

    def _editor(self) -> Editor:
        """For its checks alone."""
        return Editor(self._session.memory, self._session.settings.max_classes)
