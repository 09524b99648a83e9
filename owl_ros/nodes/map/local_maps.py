"""Carries each camera's local map from the manager to that robot's classifier."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from owl_ros.learning.memory.objects import MapKey
from owl_ros.mapping.landmarks import landmark_type
from owl_ros.mapping.local_map import LocalMap
from owl_ros.mapping.observations import Camera
from owl_ros.msg import InternalLocalMap
from owl_ros.nodes import topics
from owl_ros.nodes.conversions import check_sender, packed
from owl_ros.nodes.map.internal import from_bytes
from owl_ros.storage.profile import Profile

_QOS = topics.latched(8)  # The last map of each of a robot's cameras


def _topic(robot: str) -> str:
    """Each robot has its own, so that none receives the others' maps."""
    return f"{topics.LOCAL_MAP}/robot_{hashlib.sha256(robot.encode()).hexdigest()[:12]}"


class LocalMapSender:
    """The manager's end. It runs on the manager's worker thread."""

    def __init__(self, node: Any, profile: Profile) -> None:
        self._node, self._fingerprint = node, profile.fingerprint
        self._publishers: dict[str, Any] = {}  # By robot
        self._sent = 0
        node.resources.callback(self._close)

    def send(self, camera: Camera, local_map: LocalMap) -> int:
        """Publishes a camera's local map, and gives the message's number."""
        robot, self._sent = camera[0], self._sent + 1
        if robot not in self._publishers:
            self._publishers[robot] = self._node.create_publisher(
                InternalLocalMap, _topic(robot), _QOS
            )
        message = InternalLocalMap(
            protocol=topics.PROTOCOL,
            fingerprint=self._fingerprint,
            number=self._sent,
            camera=camera[1],
            map_frame=local_map.map_key.frame,
            map_id=local_map.map_key.map_id,
            pose_noise=local_map.pose_noise,
            landmarks=packed("B", local_map.landmarks.view(np.uint8)),
        )
        self._publishers[robot].publish(message)
        return self._sent

    def _close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)


class LocalMapReceiver:
    """A classifier's end. It calls `apply` with each camera's topic and local map.

    Attributes:
        number: Of the last message that it has applied, or 0.
    """

    def __init__(self, node: Any, profile: Profile, apply: Callable[[str, LocalMap], None]) -> None:
        self.number = 0
        self._node, self._profile, self._apply = node, profile, apply
        self._robots: set[str] = set()
        self.listen(node.settings.robot or node.get_namespace().strip("/"))

    def listen(self, robot: str) -> None:
        """Subscribes to this robot's local maps, unless it has already."""
        if robot not in self._robots:
            self._robots.add(robot)
            topic = self._node.settings.at_manager(_topic(robot))
            self._node.subscribe(InternalLocalMap, topic, self._on_message, _QOS)

    def _on_message(self, message: InternalLocalMap) -> None:
        check_sender(message, self._profile)
        landmarks = from_bytes(message.landmarks, landmark_type(self._profile.width))
        key, self.number = MapKey(message.map_frame, message.map_id), message.number
        self._apply(message.camera, LocalMap(key, landmarks, message.pose_noise))
