"""Sends an operator's requests to a running agent, through its ROS services."""

import array
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from queue import Empty, SimpleQueue
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import SetBool, Trigger

from owl_ros import srv
from owl_ros.errors import AbsentError, RequestError
from owl_ros.learning.memory.names import clean_name
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.msg import ClassList
from owl_ros.nodes import conversions, topics
from owl_ros.nodes.map.conversions import read_found
from owl_ros.nodes.transport import admin_calls
from owl_ros.nodes.twins import is_claimed
from owl_ros.pipeline.admin.photos import check_photos
from owl_ros.pipeline.admin.requests import (
    AdminResult,
    Capture,
    Examples,
    Overview,
    Preview,
    TeachRequest,
    ViewSource,
)
from owl_ros.pipeline.map.listing import Found, Query
from owl_ros.storage import exchange

_DISCOVERY_TIMEOUT = 4.0  # Seconds. Fast DDS programs announce themselves every 3 s.
_RESPONSE_TIMEOUT = 120.0  # Seconds for 100 photos on a small CPU, after a round of learning
_SERVICES = {
    topics.RENAME: srv.RenameClass,
    topics.MERGE: srv.MergeClasses,
    topics.FORGET: srv.ForgetClass,
    topics.IGNORE: srv.IgnoreClass,
    topics.EXPORT: srv.ExportClasses,
    topics.IMPORT: srv.ImportClasses,
    topics.ADMIN: srv.InternalAdmin,
    topics.FIND_OBJECTS: srv.FindObjects,
    topics.CLEAR_OBJECTS: Trigger,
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
        self._clients = {
            name: node.create_client(_SERVICES[name], path, qos_profile=topics.requests())
            for name, path in paths.items()
        }

    def close(self) -> None:
        for client in self._clients.values():
            self._node.destroy_client(client)

    def has_agent(self) -> bool:
        """Whether a manager or a robot's extractor is found in time."""
        either = [self._clients[topics.RENAME], self._clients[topics.ENABLE]]
        turns = round(self._discovery_timeout / 0.25)
        return any(either[turn % 2].wait_for_service(0.25) for turn in range(turns))

    def has_manager(self) -> bool:
        return self._clients[topics.RENAME].wait_for_service(self._discovery_timeout)

    def classes(self) -> list[ClassRecord]:
        """The classes in the manager's latched list, and whether each is ignored."""
        ignored = set(self.overview().ignored)
        lists: SimpleQueue[ClassList] = SimpleQueue()
        topic = str(self._manager / topics.CLASSES)
        subscription = self._node.create_subscription(ClassList, topic, lists.put, topics.latched())
        try:
            records = conversions.from_class_list(lists.get(timeout=_DISCOVERY_TIMEOUT))
            return [replace(record, ignored=record.class_id in ignored) for record in records]
        except Empty:
            raise AbsentError(f"no manager publishes {topic}") from None
        finally:  # On the spinning thread: Humble's executor raises if another one destroys it.
            self._node.executor.create_task(self._node.destroy_subscription, subscription)

    def rename(self, class_id: int, name: str) -> AdminResult:
        return self._change(topics.RENAME, class_id=_int32(class_id), name=clean_name(name))

    def merge(self, class_ids: Sequence[int], into: int) -> AdminResult:
        return self._change(topics.MERGE, class_ids=[*map(_int32, class_ids)], into=_int32(into))

    def forget(self, class_id: int) -> AdminResult:
        return self._change(topics.FORGET, class_id=_int32(class_id))

    def ignore(self, class_id: int, on: bool = True) -> AdminResult:
        return self._change(topics.IGNORE, class_id=_int32(class_id), ignore=on)

    def overview(self) -> Overview:
        return self._admin("overview")

    def examples(self, class_id: int, limit: int = 0) -> Examples:
        return self._admin("examples", class_id, limit)

    def capture(self, source: ViewSource) -> Capture:
        return self._admin("capture", _checked(source))

    def preview(self, teaching: TeachRequest) -> Preview:
        _checked(teaching.source)
        return self._admin("preview", replace(teaching, name=clean_name(teaching.name)))

    def teach(self, teaching: TeachRequest) -> AdminResult:
        _checked(teaching.source)
        return self._admin("teach", replace(teaching, name=clean_name(teaching.name)))

    def reject(self, class_id: int, source: ViewSource) -> AdminResult:
        return self._admin("reject", class_id, _checked(source))

    def ignore_views(self, source: ViewSource) -> AdminResult:
        return self._admin("ignore_views", _checked(source))

    def remove_example(self, class_id: int, example_id: int) -> AdminResult:
        return self._admin("remove_example", class_id, example_id)

    def undo(self, expected: str = "") -> AdminResult:
        return self._admin("undo", expected)

    def set_class_list(self, names: Sequence[str]) -> AdminResult:
        return self._admin("set_class_list", list(map(clean_name, names)))

    def export(self, class_ids: Sequence[int]) -> bytes:
        return self._call(topics.EXPORT, class_ids=[*map(_int32, class_ids)]).data.tobytes()

    def export_coco(self, class_ids: Sequence[int]) -> bytes:
        ids = [*map(_int32, class_ids)]
        return self._call(topics.EXPORT, class_ids=ids, format="coco").data.tobytes()

    def import_classes(self, data: bytes) -> AdminResult:
        exchange.check_size(len(data))
        response = self._call(topics.IMPORT, data=array.array("B", data))
        return AdminResult(response.message, list(response.class_ids), response.model_version)

    def find_objects(self, query: Query) -> Found:
        fields = vars(query) | {
            "text": query.text.strip() and clean_name(query.text),
            "class_ids": [*map(_int32, query.class_ids)],
            "min_score": float(query.min_score),
        }
        return read_found(self._call(topics.FIND_OBJECTS, **fields))

    def clear_objects(self) -> AdminResult:
        return AdminResult(self._call(topics.CLEAR_OBJECTS).message)

    def enable(self, on: bool) -> AdminResult:
        return AdminResult(self._call(topics.ENABLE, data=on).message)

    def enable_learning(self, on: bool) -> AdminResult:
        return AdminResult(self._call(topics.ENABLE_LEARNING, data=on).message)

    @property
    def _discovery_timeout(self) -> float:
        """Longer for a manager that is known to run, which a busy machine must not hide."""
        return _DISCOVERY_TIMEOUT * (5 if is_claimed(str(self._manager), "manager") else 1)

    def _admin(self, method: str, *arguments: Any) -> Any:
        """Calls a method of the manager's own ClassAdmin, through the private service."""
        packed = admin_calls.pack_arguments(method, arguments)
        response = self._call(
            topics.ADMIN, protocol=topics.PROTOCOL, method=method, arguments=packed
        )
        return admin_calls.unpack_result(method, response.result)

    def _change(self, name: str, /, **fields: Any) -> AdminResult:
        response = self._call(name, **fields)
        return AdminResult(response.message, (), response.model_version)

    def _call(self, name: str, /, **fields: Any) -> Any:
        """Calls a service, and waits until it responds, disappears or times out."""
        client = self._clients[name]
        if not client.wait_for_service(self._discovery_timeout):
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


def _checked(source: ViewSource) -> ViewSource:
    """Refuses too many photos before they are sent."""
    check_photos([len(photo.data) for photo in source.photos])
    return source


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
