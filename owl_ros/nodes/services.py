"""The manager's services. Each responds only when its change is on disk and published."""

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

# Carries out a request, fills in its own service's response fields, and returns the events.
Handler = Callable[[Any, Any], list[Event]]
# Queues a job for the manager's worker, with a callback that gets its error text, or "".
SubmitRequest = Callable[[Callable[[], list[Event]], Callable[[str], None]], None]

_SHOWN_RESIDUALS = 48  # The most thumbnails of residuals in one response


class Services:
    """Offers the operator's services for as long as the manager is active.

    A request arrives on the executor's thread, which hands it to `submit` and stays free meanwhile.
    The handlers (`_rename` and so on) run on the manager's worker thread, which owns the memory.
    """

    def __init__(
        self,
        node: Any,
        profile: Profile,
        session: LearningSession,
        view_requester: ViewRequester,
        submit: SubmitRequest,
    ) -> None:
        self._node, self._profile, self._session = node, profile, session
        self._view_requester, self._submit = view_requester, submit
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
        """Offers one service, adding to its handler what all of them share.

        A request that names another `state_uuid` is refused, since its class ids mean other classes
        here. A handler's OwlError becomes a response with `success` false.
        """

        def handle(request: Any, response: Any) -> list[Event]:
            memory = self._session.memory
            if (wanted := getattr(request, "state_uuid", "")) not in ("", memory.uuid):
                raise RequestError(f"that was meant for the state {wanted}. This is {memory.uuid}.")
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

            self._submit(lambda: handle(request, response), done)
            failure = await future
            if not self._serving:
                await Future()  # Never ends. Answering on a destroyed service would end the node.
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
        """Teaches a class from the request's photos or, without any, from a camera's view."""
        self._editor().check_teaching(request.name, request.add)  # Before the slow part
        if request.photos:
            photos = [
                Photo(photo.header.frame_id or f"photo {number}", photo.data.tobytes())
                for number, photo in enumerate(request.photos, 1)
            ]
            never_learn = self._session.settings.never_learn
            views = photo_views(photos, self._profile, never_learn, request.robot)
        else:
            views = self._view_requester.views(request.robot, request.camera, request.track_id)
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
        """Gives a class's count of exemplars and its thumbnails, or for −1 the residuals'."""
        if request.class_id == UNKNOWN_ID:
            sightings = self._session.waiting()
            newest_first = [s.thumbnail for s in reversed(sightings) if s.thumbnail]
            pictures = [newest_first[row] for row in evenly(len(newest_first), _SHOWN_RESIDUALS)]
        else:
            record = self._editor().record(request.class_id)
            sightings, pictures = list(record.exemplars), record.thumbnails
        response.count, response.thumbnails = len(sightings), to_jpegs(pictures)
        return []

    def _enable_learning(self, request: Any, response: Any) -> list[Event]:
        """Pauses or resumes learning, both in the state file and in the `learning` parameter."""
        self._session.pause(not request.data)
        self._node.set_parameters([Parameter("learning", value=request.data)])
        response.message = "learning goes on" if request.data else "learning is paused"
        self._node.get_logger().info(response.message)
        return []

    def _editor(self) -> Editor:
        """An editor that is used only to check requests and look up classes, never to edit."""
        return Editor(self._session.memory, self._session.settings.max_classes)
