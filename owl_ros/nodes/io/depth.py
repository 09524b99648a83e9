"""The extractor's subscriptions to one camera's depth images and camera info."""

import threading
import time
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo

from owl_ros.errors import ImageError
from owl_ros.nodes import topics
from owl_ros.nodes.io.camera import ImageSubscription
from owl_ros.vision.image.depth import DepthImage, DepthProjector, MissingDepth

_MAX_WAIT = 0.1  # Seconds for which a frame waits for its depth, while depth is coming
_LOCK_STEP_WAIT = 4.0  # Seconds. DDS sends a lost message again after 3 s.
_GRACE = 2.0  # Seconds for which depth may be missing before a warning


class DepthFeed:
    """Finds each frame's depth on a camera's depth topics.

    Missing or unusable depth never stops the labels. They are then published without a position.
    `depth_of` runs on the extractor's frame worker, and everything else on the executor's thread.
    """

    def __init__(self, node: Any, image_topic: str, depth_topic: str, info_topic: str) -> None:
        self._node, self._image_topic = node, image_topic
        depth_topic, info_topic = map(node.resolve_topic_name, (depth_topic, info_topic))
        self._projector = DepthProjector(depth_topic, info_topic)
        self._arrived = threading.Condition()
        self._last_arrival, self._is_reliable = -_GRACE, True
        self._fault, self._warn_from, self._last_warning = "", 0.0, ""
        self._has_latched_subscription = False
        reliability = ReliabilityPolicy[node.settings.image_reliability.upper()]
        depth_qos = QoSProfile(depth=5, reliability=reliability)
        self._subscription = ImageSubscription(node, depth_topic, depth_qos, self._on_depth)
        info_qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)  # Matches any.
        node.subscribe(CameraInfo, info_topic, self._on_info, info_qos)
        node.every(0.2, self._watch)

    @property
    def warning(self) -> str:
        """A warning that says why labels have no position, or "".

        Depth that is merely missing is reported only after `_GRACE`.
        """
        return self._fault if time.monotonic() >= self._warn_from else ""

    def depth_of(self, stamp: int, image_size: tuple[int, int], frame_id: str) -> DepthImage | None:
        """The depth of the colour image with this stamp and size, or None if none is usable.

        While depth is arriving, it waits up to `_MAX_WAIT` for an image as new as the frame. In
        lock step it waits longer for one that is due, until that has once been in vain.
        """
        settings, projector = self._node.settings, self._projector
        with self._arrived:
            if settings.lock_step and self._is_reliable:
                self._is_reliable = self._arrived.wait_for(
                    lambda: not projector.is_due(stamp, settings.depth_tolerance), _LOCK_STEP_WAIT
                )
            if time.monotonic() - self._last_arrival < _GRACE:
                self._arrived.wait_for(lambda: projector.lag(stamp) <= 0, _MAX_WAIT)
        try:
            image = self._image_topic, stamp, image_size, frame_id
            depth = projector.depth_of(*image, settings)
        except ImageError as error:
            if (fault := f"labels have no position: {error}") != self._fault:
                self._warn_from = time.monotonic() + _GRACE * isinstance(error, MissingDepth)
                self._fault = fault
            return None
        self._fault = ""
        return depth

    def _on_depth(self, _topic: str, message_type: type, data: bytes) -> None:
        message = deserialize_message(data, message_type)
        with self._arrived:
            self._projector.add_message(message)
            self._last_arrival = time.monotonic()
            self._arrived.notify()

    def _on_info(self, message: CameraInfo) -> None:
        with self._arrived:
            self._projector.add_message(message)
            self._arrived.notify()

    def _watch(self) -> None:
        """Logs a new warning, and subscribes to latched camera info once that is offered."""
        self._subscription.match_publisher()
        if (warning := self.warning) and warning != self._last_warning:
            self._node.warn(warning)
        self._last_warning = warning
        # A calibration that was latched before this node started needs a subscription to match.
        topic = self._projector.info_topic
        offers = [p.qos_profile for p in self._node.get_publishers_info_by_topic(topic)]
        latched = [qos for qos in offers if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL]
        if latched and not self._has_latched_subscription:
            self._has_latched_subscription, qos = True, topics.latched()
            qos.reliability = latched[0].reliability
            self._node.subscribe(CameraInfo, topic, self._on_info, qos)
