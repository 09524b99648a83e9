"""Gathers what the console shows from the agent's topics."""

import time
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rclpy.serialization import deserialize_message

from owl_ros.learning import Kind
from owl_ros.msg import (
    ClassEvent,
    ClassInfo,
    ClassList,
    InternalFound,
    LabelArray,
    MappedObject,
    ObjectEvent,
    ObjectList,
)
from owl_ros.nodes import conversions, topics
from owl_ros.nodes.clients.class_admin import RemoteClassAdmin
from owl_ros.nodes.clients.live_view import LiveView
from owl_ros.nodes.clients.node_health import NodeHealth

_MAX_FOUND = 12  # Thumbnails for each known class
_OBJECT_CHANGES = {
    ObjectEvent.APPEARED: "appeared",
    ObjectEvent.MOVED: "moved",
    ObjectEvent.GONE: "is gone",
    ObjectEvent.MERGED: "absorbed a duplicate",
}


@dataclass
class _Seen:
    """What the labels have shown of one class since the console started.

    Attributes:
        labels: How many it has had.
        last: When it had the last, in `time.monotonic()` seconds.
        found: For a known class, how many thumbnails have come.
        thumbnails: The newest of those, newest first. They are never written to disk.
    """

    labels: int = 0
    last: float = 0.0
    found: int = 0
    thumbnails: tuple[bytes, ...] = ()


@dataclass
class _ObjectList:
    """A serialised ObjectList. A large one is slow to read, so that waits until a browser asks.

    Attributes:
        received_at: In microseconds, or 0 if no list has come.
    """

    data: bytes = b""
    received_at: int = 0

    @cached_property
    def json(self) -> dict[str, Any]:
        message = deserialize_message(self.data, ObjectList) if self.data else ObjectList()
        return {
            "state_uuid": message.state_uuid,
            "frame": message.header.frame_id,
            "map_id": message.map_id,
            "objects": list(map(_object_summary, message.objects)),
        }


class AgentMonitor:
    """The console's AgentStatus, kept current by subscriptions to a running agent.

    The executor's thread writes it. The web server's threads read it without a lock, so they copy
    whatever they loop over.
    """

    def __init__(self, node: Any, admin: RemoteClassAdmin) -> None:
        settings, at_manager = node.settings, node.settings.at_manager
        self._node, self._admin = node, admin
        cameras = list(dict.fromkeys(map(node.resolve_topic_name, settings.image_topic)))
        frames, masks = (topics.by_camera(name, cameras) for name in (topics.FRAMES, topics.MASKS))
        self._views = {camera: LiveView(node, frames[camera], masks[camera]) for camera in cameras}
        self._health = NodeHealth(node)
        self._class_list, self._listed_at = ClassList(), 0
        self._events: deque[dict[str, Any]] = deque(maxlen=50)
        self._object_list = _ObjectList()
        self._object_events: deque[dict[str, Any]] = deque(maxlen=6)
        self._seen: dict[int, _Seen] = {}  # By class id
        node.subscribe(LabelArray, topics.LABELS, self._on_labels, 10)
        node.subscribe(InternalFound, topics.FOUND, self._on_found, 100)
        node.subscribe(ClassList, at_manager(topics.CLASSES), self._on_classes, topics.latched())
        node.subscribe(ClassEvent, at_manager(topics.CLASS_EVENTS), self._on_event, 100)
        node.subscribe(ObjectEvent, at_manager(topics.OBJECT_EVENTS), self._on_object_event, 100)
        self._objects_subscription = node.create_subscription(
            ObjectList, at_manager(topics.OBJECTS), self._on_objects, topics.latched(), raw=True
        )
        node.every(0.1, self._update_view_subscriptions)

    def close(self) -> None:
        self._node.destroy_subscription(self._objects_subscription)
        for view in self._views.values():
            view.close()

    @property
    def state_uuid(self) -> str:
        return self._class_list.state_uuid

    @property
    def is_manager_silent(self) -> bool:
        return "manager" in self._health.silent()

    def status(self) -> dict[str, Any]:
        """The agent's health, cameras and events, as JSON values for the page.

        `listing` changes with each class list, which tells the page to fetch `classes` again.
        `object_listing` does the same for `objects`.
        """
        now = time.monotonic()
        return {
            **self._health.summary(),
            "namespace": self._node.get_namespace(),
            "state_uuid": self.state_uuid,
            "listing": self._listed_at,
            "object_listing": self._object_list.received_at,
            "object_events": list(self._object_events),
            "cameras": [{"topic": topic, **view.status()} for topic, view in self._views.items()],
            "events": list(self._events),
            "seen": {
                class_id: {"labels": s.labels, "found": s.found, "age": round(now - s.last, 1)}
                for class_id, s in self._seen.copy().items()
            },
        }

    def classes(self) -> list[dict[str, Any]]:
        """The active classes, as JSON values. `last_seen` is a stamp in seconds."""
        return [
            {
                "class_id": info.class_id,
                "known": info.kind == Kind.KNOWN,
                "name": info.name,
                "suggested_name": info.suggested_name,
                "named": info.named,
                "sightings": info.sightings,
                "last_seen": conversions.from_time(info.last_seen) / 1e9,
            }
            for info in self._class_list.classes
            if info.status == ClassInfo.ACTIVE
        ]

    def objects(self) -> dict[str, Any]:
        """The object map from above, as JSON values. `frame` is empty if there is no map."""
        return self._object_list.json

    def view(self, camera: str, shown: str) -> dict[str, Any] | None:
        return view.view(shown) if (view := self._views.get(camera)) else None

    def found(self, class_id: int) -> list[bytes]:
        return list(self._seen.get(class_id, _Seen()).thumbnails)

    def _update_view_subscriptions(self) -> None:
        for view in self._views.values():
            view.update_subscriptions()

    def _on_labels(self, message: LabelArray) -> None:
        if len(self._views) == 1 and message.camera not in self._views:  # It was remapped.
            self._views = {message.camera: next(iter(self._views.values()))}
        if view := self._views.get(message.camera):
            view.add_labels(message)
        for label in message.labels:
            self._note_seen(label.class_id).labels += 1

    def _on_found(self, message: InternalFound) -> None:
        seen = self._note_seen(message.class_id)
        seen.thumbnails = (message.thumbnail.data.tobytes(), *seen.thumbnails)[:_MAX_FOUND]
        seen.found += 1

    def _note_seen(self, class_id: int) -> _Seen:
        seen = self._seen.setdefault(class_id, _Seen())
        seen.last = time.monotonic()
        return seen

    def _on_classes(self, message: ClassList) -> None:
        if message.state_uuid != self.state_uuid:
            self._seen = {}
            self._object_events.clear()
        active = {info.class_id for info in message.classes if info.status == ClassInfo.ACTIVE}
        self._seen = {class_id: s for class_id, s in self._seen.items() if class_id in active}
        self._class_list, self._admin.state_uuid = message, message.state_uuid
        self._listed_at = time.time_ns() // 1000  # Unlike a counter, it differs after a restart.

    def _on_event(self, message: ClassEvent) -> None:
        text = str(conversions.from_class_event(message))
        self._events.appendleft({"time": time.time(), "class_id": message.class_id, "text": text})

    def _on_objects(self, data: bytes) -> None:
        self._object_list = _ObjectList(data, time.time_ns() // 1000)

    def _on_object_event(self, message: ObjectEvent) -> None:
        event = {"time": time.time(), "change": _OBJECT_CHANGES.get(message.type, "changed")}
        self._object_events.appendleft(event | _object_summary(message.object))


def _object_summary(message: MappedObject) -> dict[str, Any]:
    """What the top view draws. `footprint` is the centre's x and y, then the size, in metres."""
    centre, extent = message.position, message.extent
    return {
        "object_id": message.object_id,
        "kind": Kind(message.kind).name.lower(),
        "class_id": message.class_id,
        "name": message.name,
        "suggested_name": message.suggested_name,
        "gone": message.status == MappedObject.GONE,
        "in_view": bool(message.tracks),
        "footprint": [round(metres, 3) for metres in (centre.x, centre.y, extent.x, extent.y)],
    }
