"""Sends an operator's requests to a running agent, through its ROS services."""

import array
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from queue import Empty, SimpleQueue
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import SetBool

from owl_ros import srv
from owl_ros.errors import AbsentError, RequestError
from owl_ros.learning.memory.editing import clean_name
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.msg import ClassList
from owl_ros.nodes import conversions, topics
from owl_ros.pipeline.admin.class_admin import AdminResult, TeachRequest
from owl_ros.pipeline.admin.teaching import check_photos
from owl_ros.storage import exchange

_DISCOVERY_TIMEOUT = 4.0  # Seconds. Fast DDS programs announce themselves every 3 s.
_RESPONSE_TIMEOUT = 120.0  # Seconds for 100 photos on a small CPU, after a round of learning
_SERVICES = {
    topics.RENAME: srv.RenameClass,
    topics.MERGE: srv.MergeClasses,
    topics.FORGET: srv.ForgetClass,
    topics.TEACH: srv.TeachClass,
    topics.EXPORT: srv.ExportClasses,
    topics.IMPORT: srv.ImportClasses,
    topics.PICTURES: srv.InternalPictures,
    topics.ENABLE: SetBool,
    topics.ENABLE_LEARNING: SetBool,
}


class RemoteClassAdmin:
    """The ClassAdmin of a running agent. Its methods block, so another thread must spin the node.

    They raise AbsentError if the agent does not answer, and RequestError if it refuses.

    Args:
        manager_namespace: Default: the node's own namespace. `enable` always goes to the extractor
            in the node's own.

    Attributes:
        state_uuid: If set, an agent with any other state refuses the requests that carry it.
    """

    def __init__(self, node: Any, manager_namespace: str = "") -> None:
        self.state_uuid = ""
        self._node = node
        self._manager = PurePosixPath("/", manager_namespace or node.get_namespace())
        paths = {name: str(self._manager / name) for name in _SERVICES}
        paths[topics.ENABLE] = topics.ENABLE  # The robot's own extractor serves it.
        self._clients = {n: node.create_client(_SERVICES[n], path) for n, path in paths.items()}

    def close(self) -> None:
        for client in self._clients.values():
            self._node.destroy_client(client)

    def has_agent(self) -> bool:
        """Whether a manager or a robot's extractor is found within `_DISCOVERY_TIMEOUT`."""
        either = [self._clients[topics.RENAME], self._clients[topics.ENABLE]]
        return any(either[turn % 2].wait_for_service(_DISCOVERY_TIMEOUT / 16) for turn in range(16))

    def has_manager(self) -> bool:
        return self._clients[topics.RENAME].wait_for_service(_DISCOVERY_TIMEOUT)

    def classes(self) -> list[ClassRecord]:
        """The classes in the manager's latched list."""
        lists: SimpleQueue[ClassList] = SimpleQueue()
        topic = str(self._manager / topics.CLASSES)
        self._node.create_subscription(ClassList, topic, lists.put, topics.latched())
        try:
            return conversions.from_class_list(lists.get(timeout=_DISCOVERY_TIMEOUT))
        except Empty:
            raise AbsentError(f"no manager publishes {topic}") from None

    def rename(self, class_id: int, name: str) -> AdminResult:
        return self._change(topics.RENAME, class_id=_int32(class_id), name=clean_name(name))

    def merge(self, class_ids: Sequence[int], into: int) -> AdminResult:
        return self._change(topics.MERGE, class_ids=[*map(_int32, class_ids)], into=_int32(into))

    def forget(self, class_id: int) -> AdminResult:
        return self._change(topics.FORGET, class_id=_int32(class_id))

    def teach(self, teaching: TeachRequest) -> AdminResult:
        check_photos([len(photo.data) for photo in teaching.photos])
        photos = conversions.to_jpegs([photo.data for photo in teaching.photos])
        for message, photo in zip(photos, teaching.photos, strict=True):
            message.header.frame_id = photo.name
        fields = vars(teaching) | {"photos": photos, "name": clean_name(teaching.name)}
        response = self._call(topics.TEACH, **fields)
        return AdminResult(response.message, [response.class_id], response.model_version)

    def export(self, class_ids: Sequence[int]) -> bytes:
        return self._call(topics.EXPORT, class_ids=[*map(_int32, class_ids)]).data.tobytes()

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        ids = [*map(_int32, class_ids)]
        return self._call(topics.EXPORT, class_ids=ids, format="coco").data.tobytes()

    def import_classes(self, data: bytes) -> AdminResult:
        exchange.check_size(len(data))
        response = self._call(topics.IMPORT, data=array.array("B", data))
        return AdminResult(response.message, list(response.class_ids), response.model_version)

    def enable(self, on: bool) -> AdminResult:
        return AdminResult(self._call(topics.ENABLE, data=on).message)

    def enable_learning(self, on: bool) -> AdminResult:
        return AdminResult(self._call(topics.ENABLE_LEARNING, data=on).message)

    def pictures(self, class_id: int) -> tuple[int, list[bytes]]:
        """A class's count of exemplars and some JPEG thumbnails, or for −1 the residuals'."""
        response = self._call(topics.PICTURES, class_id=_int32(class_id))
        return response.count, [picture.data.tobytes() for picture in response.thumbnails]

    def _change(self, name: str, /, **fields: Any) -> AdminResult:
        response = self._call(name, **fields)
        return AdminResult(response.message, (), response.model_version)

    def _call(self, name: str, /, **fields: Any) -> Any:
        """Calls a service, and waits until it responds, disappears or times out."""
        client = self._clients[name]
        if not client.wait_for_service(_DISCOVERY_TIMEOUT):
            raise AbsentError(
                f"nothing serves {self._node.resolve_service_name(client.srv_name)}. Is the agent "
                "running and active, in that namespace and this ROS_DOMAIN_ID?"
            )
        request = client.srv_type.Request(**fields)
        if hasattr(request, "state_uuid"):
            request.state_uuid = self.state_uuid
        future, answered = client.call_async(request), threading.Event()
        future.add_done_callback(lambda _: answered.set())
        for _ in range(round(_RESPONSE_TIMEOUT)):
            if answered.wait(1) or not client.service_is_ready():
                break
        if not future.done():
            client.remove_pending_request(future)
            raise AbsentError("the agent did not answer. See whether it made the change.")
        if not (response := future.result()).success:
            raise RequestError(response.message)
        return response


def _int32(class_id: int) -> int:
    """Refuses a class id beyond 32 bits, which a message would wrap round to another class's."""
    if abs(class_id) >= 2**31:
        raise RequestError(f"there is no class {class_id}")
    return class_id


@contextmanager
def connect(namespace: str) -> Iterator[RemoteClassAdmin]:
    """Gives a RemoteClassAdmin to a program that is not a node, and spins it on a new thread."""
    context = rclpy.Context()  # Its own, so that Ctrl-C stays a KeyboardInterrupt.
    context.init(args=[])
    node = rclpy.create_node("owl_classes", namespace=namespace, context=context)
    executor, stop = SingleThreadedExecutor(context=context), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.05)

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield RemoteClassAdmin(node)
    finally:
        stop.set()
        thread.join()
        node.destroy_node()
        context.try_shutdown()
