"""One camera's depth and calibration topics."""

import threading
import time
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image

from owl_ros.errors import ImageError
from owl_ros.nodes import topics
from owl_ros.vision.image.depth import DepthProjector, MissingDepth
from owl_ros.vision.regions import Regions

_LATE = 0.1  # Seconds for which a frame waits for its depth, while depth is coming
_GRACE = 2.0  # Seconds for which depth may be missing before anyone is told


class DepthFeed:
    """Labels go on whatever happens here, at worst without a position."""

    def __init__(self, node: Any, depth_topic: str, info_topic: str) -> None:
        self._node = node
        self._projector = projector = DepthProjector(
            *map(node.resolve_topic_name, (depth_topic, info_topic))
        )
        self._arrived = threading.Condition()
        self._last_arrival = -_GRACE
        self._fault, self._due, self._told = "", 0.0, ""
        self._latched = False
        reliability = ReliabilityPolicy[node.settings.image_reliability.upper()]
        node.subscribe(
            Image,
            projector.depth_topic,
            self._on_depth,
            QoSProfile(depth=5, reliability=reliability),
        )
        anyone = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.subscribe(CameraInfo, projector.info_topic, projector.hear, anyone)
        node.every(0.2, self._watch)

    @property
    def complaint(self) -> str:
        return self._fault if time.monotonic() >= self._due else ""

    def place(self, regions: Regions, frame_id: str) -> Regions:
        """On the worker's thread."""
        with self._arrived:
            if time.monotonic() - self._last_arrival < _GRACE:
                self._arrived.wait_for(lambda: self._projector.lag(regions.stamp) <= 0, _LATE)
        try:
            regions = self._projector.place(regions, frame_id, self._node.settings.depth_tolerance)
            self._fault = ""
        except ImageError as error:
            if (fault := f"labels have no position: {error}") != self._fault:
                self._due = time.monotonic() + _GRACE * isinstance(error, MissingDepth)
                self._fault = fault
        return regions

    def _on_depth(self, message: Image) -> None:
        with self._arrived:
            self._projector.hear(message)
            self._last_arrival = time.monotonic()
            self._arrived.notify()

    def _watch(self) -> None:
        if (complaint := self.complaint) and complaint != self._told:
            self._node.warn(complaint)
        self._told = complaint
        # A calibration that was latched before this node started needs a subscription to match.
        topic = self._projector.info_topic
        offers = [p.qos_profile for p in self._node.get_publishers_info_by_topic(topic)]
        kept = [qos for qos in offers if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL]
        if kept and not self._latched:
            self._latched, qos = True, topics.latched()
            qos.reliability = kept[0].reliability
            self._node.subscribe(CameraInfo, topic, self._projector.hear, qos)
