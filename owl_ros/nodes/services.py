"""The manager's services. Each responds only when its change is on disk and published."""

import array
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from rclpy.parameter import Parameter
from std_srvs.srv import SetBool, Trigger

from owl_ros import srv
from owl_ros.errors import RequestError
from owl_ros.learning.memory.names import clean_name
from owl_ros.learning.memory.records import Event
from owl_ros.learning.verdicts import Kind
from owl_ros.nodes import topics
from owl_ros.nodes.map.conversions import write_found
from owl_ros.nodes.map.publisher import MapPublisher
from owl_ros.nodes.transport import admin_calls
from owl_ros.nodes.transport.requests import RequestServer
from owl_ros.pipeline.admin.requests import AdminResult, Photo, TeachRequest, ViewSource
from owl_ros.pipeline.admin.session_admin import SessionAdmin
from owl_ros.pipeline.map import search
from owl_ros.pipeline.map.listing import Query
from owl_ros.pipeline.session import LearningSession
from owl_ros.vision.text.words import name_key

# Carries out a request, and fills in the response fields that are its own service's.
Handler = Callable[[Any, Any], AdminResult | None]
# Queues a job for the manager's worker, with a callback that gets its error text, or "".
SubmitRequest = Callable[[Callable[[], list[Event]], Callable[[str], None]], None]


class Services:
    """Offers the operator's services on `server`.

    A request arrives on the executor's thread, which hands it to `submit` and stays free meanwhile.
    The handlers (`_teach` and so on) run on the manager's worker thread, which owns the memory.
    """

    def __init__(
        self,
        node: Any,
        server: RequestServer,
        session: LearningSession,
        admin: SessionAdmin,
        object_map: MapPublisher,
        submit: SubmitRequest,
    ) -> None:
        self._node, self._session, self._admin = node, session, admin
        self._server, self._map, self._submit = server, object_map, submit
        self._serve(srv.RenameClass, topics.RENAME, lambda r, _: admin.rename(r.class_id, r.name))
        self._serve(srv.MergeClasses, topics.MERGE, lambda r, _: admin.merge(r.class_ids, r.into))
        self._serve(srv.ForgetClass, topics.FORGET, lambda r, _: admin.forget(r.class_id))
        self._serve(srv.IgnoreClass, topics.IGNORE, lambda r, _: admin.ignore(r.class_id, r.ignore))
        self._serve(Trigger, topics.UNDO, lambda *_: admin.undo())
        self._serve(srv.TeachClass, topics.TEACH, self._teach)
        self._serve(srv.SetClasses, topics.SET_CLASSES, self._set_classes)
        self._serve(srv.ExportClasses, topics.EXPORT, self._export)
        self._serve(srv.ImportClasses, topics.IMPORT, self._import)
        self._serve(srv.InternalAdmin, topics.ADMIN, self._call_admin)
        self._serve(srv.FindObjects, topics.FIND_OBJECTS, self._find_objects)
        self._serve(Trigger, topics.CLEAR_OBJECTS, self._clear_objects)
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
            self._admin.events = []
            if result := handler(request, response):
                response.message = result.message
                if hasattr(response, "model_version"):
                    response.model_version = result.model_version
            return self._admin.events

        def submit(request: Any, response: Any, done: Callable[[str], None]) -> None:
            self._submit(lambda: handle(request, response), done)

        self._server.offer(service_type, name, submit)

    def _teach(self, request: Any, response: Any) -> AdminResult:
        photos = [
            Photo(photo.header.frame_id or f"photo {number}", photo.data.tobytes())
            for number, photo in enumerate(request.photos, 1)
        ]
        source = ViewSource(photos, request.track_id, request.robot, request.camera)
        result = self._admin.teach(TeachRequest(request.name, source, request.add))
        response.class_id = result.class_ids[0]
        return result

    def _set_classes(self, request: Any, response: Any) -> AdminResult:
        events, snapshot = self._session.set_classes(request.names), self._session.snapshot
        self._admin.events += events
        known = {i: name for i, name in snapshot.names.items() if Kind.of(i) is Kind.KNOWN}
        ids = {name_key(name): class_id for class_id, name in known.items()}
        response.class_ids = [ids[name_key(clean_name(name))] for name in request.names]
        message = "; ".join(map(str, events)) or f"{len(ids)} known classes"
        return AdminResult(message, (), snapshot.version)

    def _export(self, request: Any, response: Any) -> None:
        if request.format not in ("", "owl", "coco"):
            raise RequestError(f"format cannot be {request.format!r}. There are: owl, coco")
        export = self._admin.export_coco if request.format == "coco" else self._admin.export
        response.data = array.array("B", export(request.class_ids))

    def _import(self, request: Any, response: Any) -> AdminResult:
        result = self._admin.import_classes(request.data.tobytes())
        response.class_ids = result.class_ids
        return result

    def _call_admin(self, request: Any, response: Any) -> None:
        if request.protocol != topics.PROTOCOL:
            raise RequestError("the agent runs another version of owl_ros. Run one everywhere.")
        response.result = admin_calls.call(self._admin, request.method, request.arguments)

    def _find_objects(self, request: Any, response: Any) -> None:
        session = self._session
        query = Query(**{field.name: getattr(request, field.name) for field in fields(Query)})
        write_found(response, search.find(session.memory, query, session.namer, self._map.tracks()))
        response.header.stamp = self._node.get_clock().now().to_msg()

    def _clear_objects(self, request: Any, response: Any) -> AdminResult:
        result = self._admin.clear_objects()
        self._map.resend_local_maps()
        self._node.get_logger().info(result.message)
        return result

    def _enable_learning(self, request: Any, response: Any) -> AdminResult:
        """Pauses or resumes learning, both in the state file and in the `learning` parameter."""
        result = self._admin.enable_learning(request.data)
        self._node.set_parameters([Parameter("learning", value=request.data)])
        self._node.get_logger().info(result.message)
        return result
