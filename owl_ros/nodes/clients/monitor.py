"""Gathers what the console shows from the agent's topics."""

import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import Image

from owl_ros.learning import Kind
from owl_ros.msg import ClassEvent, ClassInfo, ClassList, LabelArray
from owl_ros.nodes import conversions, topics
from owl_ros.nodes.clients.class_admin import RemoteClassAdmin
from owl_ros.vision.image.decoding import decode_message
from owl_ros.vision.image.pictures import jpeg, resize

_RECENT = 3.0  # Seconds over which a rate is measured, and for which a request keeps a view coming
_DIAGNOSTICS_TIMEOUT = 5.0  # Seconds without diagnostics, after which a node counts as gone
_MAX_WIDTH = 960  # Pixels, of the live view


@dataclass
class _Camera:
    """What the monitor holds for one camera. Times are `time.monotonic()` seconds.

    Attributes:
        overlay: The topic of its annotated images.
        labels: Its newest labels.
        arrivals: When its recent labels arrived.
        requested_at: When a browser last asked for its view.
        subscription, frame: The subscription to `overlay` and its newest image, while a browser is
            watching.
    """

    overlay: str
    labels: LabelArray = field(default_factory=LabelArray)
    arrivals: deque[float] = field(default_factory=lambda: deque(maxlen=1000))
    requested_at: float = -_RECENT
    subscription: Any = None
    frame: Image | None = None


class AgentMonitor:
    """The console's AgentStatus, kept current by subscriptions to a running agent.

    The executor's thread writes it. The web server's threads read it without a lock, so they copy
    whatever they loop over. All that they write is a camera's `requested_at`.
    """

    def __init__(self, node: Any, admin: RemoteClassAdmin) -> None:
        settings, at_manager = node.settings, node.settings.at_manager
        self._node, self._admin = node, admin
        cameras = list(dict.fromkeys(map(node.resolve_topic_name, settings.image_topic)))
        self._cameras = {c: _Camera(topic) for c, topic in topics.annotated(cameras).items()}
        self._class_list, self._listed_at = ClassList(), 0
        self._events: deque[dict[str, Any]] = deque(maxlen=50)
        self._seen: dict[int, tuple[int, float]] = {}  # By class id: label count and last time
        names = ("extractor", "classifier", "replay", at_manager("manager"))
        self._node_names = {node.resolve_topic_name(n): n.rpartition("/")[2] for n in names}
        self._health: dict[str, tuple[float, DiagnosticStatus]] = {}
        node.subscribe(LabelArray, topics.LABELS, self._on_labels, 10)
        node.subscribe(ClassList, at_manager(topics.CLASSES), self._on_classes, topics.latched())
        node.subscribe(ClassEvent, at_manager(topics.CLASS_EVENTS), self._on_event, 100)
        node.subscribe(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        node.every(0.1, self._update_view_subscriptions)

    def close(self) -> None:
        for camera in self._cameras.values():
            if camera.subscription:
                self._node.destroy_subscription(camera.subscription)

    @property
    def state_uuid(self) -> str:
        return self._class_list.state_uuid

    def status(self) -> dict[str, Any]:
        """The agent's health, labels and events, as JSON values for the page.

        `listing` changes with each class list, which tells the page to fetch `classes` again.
        `working` and `learning` are None while their node sends no diagnostics.
        """
        now = time.monotonic()
        since = now - _DIAGNOSTICS_TIMEOUT
        health = {n: s for n, (then, s) in self._health.copy().items() if then > since}
        values = {n: {v.key: v.value for v in s.values} for n, s in health.items()}
        extractor, manager = values.get("extractor", {}), values.get("manager", {})
        problems = [f"{n}: {s.message}" for n, s in health.items() if s.level != s.OK]
        problems += [f"{n}: it does not answer" for n in self._health.copy().keys() - health.keys()]
        return {
            "namespace": self._node.get_namespace(),
            "state_uuid": self.state_uuid,
            "listing": self._listed_at,
            "problems": problems or ([] if self.state_uuid else ["waiting for the manager"]),
            "mode": values.get("classifier", {}).get("mode"),
            "device": extractor.get("device"),
            "frame_ms": extractor.get("network_ms"),
            "learner": values.get("classifier", {}).get("learner"),
            "working": extractor["paused"] == "False" if extractor else None,
            "learning": manager["learning"] == "True" if manager else None,
            "cameras": [_camera_status(topic, c, now) for topic, c in self._cameras.items()],
            "events": list(self._events),
            "seen": {
                class_id: {"count": count, "seconds_ago": now - then}
                for class_id, (count, then) in self._seen.copy().items()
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

    def pictures(self, class_id: int) -> tuple[int, list[bytes]]:
        return self._admin.pictures(class_id)

    def view(self, camera: str) -> bytes:
        """A camera's newest annotated image as a JPEG, or b"". Asking keeps the images coming."""
        if not (watched := self._cameras.get(camera)):
            return b""
        watched.requested_at = time.monotonic()
        if not (frame := watched.frame):
            return b""
        pixels = decode_message(frame)
        if frame.width > _MAX_WIDTH:
            pixels = resize(pixels, _MAX_WIDTH, max(1, frame.height * _MAX_WIDTH // frame.width))
        return jpeg(pixels, 80)

    def _update_view_subscriptions(self) -> None:
        """Subscribes to annotated images only while a browser asks, since drawing is costly."""
        for camera in self._cameras.values():
            wanted = time.monotonic() - camera.requested_at < _RECENT
            if wanted and not camera.subscription:
                camera.subscription = self._node.create_subscription(
                    Image, camera.overlay, partial(setattr, camera, "frame"), 1
                )
            elif camera.subscription and not wanted:
                self._node.destroy_subscription(camera.subscription)
                camera.subscription = camera.frame = None

    def _on_labels(self, message: LabelArray) -> None:
        now = time.monotonic()
        if len(self._cameras) == 1 and message.camera not in self._cameras:  # It was remapped.
            self._cameras = {message.camera: next(iter(self._cameras.values()))}
        if camera := self._cameras.get(message.camera):
            camera.labels = message
            camera.arrivals.append(now)
        for label in message.labels:
            self._seen[label.class_id] = (self._seen.get(label.class_id, (0, now))[0] + 1, now)

    def _on_classes(self, message: ClassList) -> None:
        if message.state_uuid != self.state_uuid:
            self._seen = {}
        self._class_list, self._admin.state_uuid = message, message.state_uuid
        self._listed_at = time.time_ns() // 1000  # Unlike a counter, it differs after a restart.

    def _on_event(self, message: ClassEvent) -> None:
        text = str(conversions.from_class_event(message))
        self._events.appendleft({"time": time.time(), "text": text})

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if name := self._node_names.get(status.name):
                self._health[name] = (time.monotonic(), status)


def _camera_status(topic: str, camera: _Camera, now: float) -> dict[str, Any]:
    """A camera's part of `status`. `rate` is in frames a second, `size` and `box` in pixels."""
    return {
        "topic": topic,
        "robot": camera.labels.robot,
        "size": [camera.labels.image_width, camera.labels.image_height],
        "rate": sum(now - then < _RECENT for then in camera.arrivals.copy()) / _RECENT,
        "labels": [
            {
                "kind": Kind(label.kind).name.lower(),
                "name": label.name,
                "suggested_name": label.suggested_name,
                "score": label.score,
                "track_id": label.track_id,
                "box": [label.box.x, label.box.y, label.box.width, label.box.height],
            }
            for label in camera.labels.labels
        ],
    }
