"""The extractor's subscription to one image topic, raw or compressed."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from owl_ros.settings import ExtractorSettings

_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
_DISCOVERY_TIMEOUT = 2.0  # Seconds in which DDS finds a publisher
_FRAME_TIMEOUT = 10.0  # Seconds that a publisher may send nothing before a warning

OnFrame = Callable[[str, type, bytes], None]  # Takes the topic, message type and serialised message


class Camera:
    """Subscribes to an image topic with whichever message type its publisher uses.

    It passes each message to `on_frame` still serialised, so that a skipped frame costs nothing.
    Everything here runs on the executor's thread.

    Attributes:
        has_publisher: Whether the topic had an image publisher at the last `match_publisher`.
    """

    def __init__(
        self, node: Any, topic: str, settings: ExtractorSettings, on_frame: OnFrame
    ) -> None:
        self.topic = topic
        self.has_publisher = False
        self._node, self._on_frame = node, on_frame
        self._qos = QoSProfile(
            depth=1,
            reliability=ReliabilityPolicy[settings.image_reliability.upper()],
            durability=DurabilityPolicy[settings.image_durability.upper()],
        )
        self._subscription: Any = None
        self._last_frame_at = time.monotonic()
        self.match_publisher()

    def match_publisher(self) -> None:
        """Matches the subscription's type to the publisher's. Call it periodically.

        Until there is a publisher, the type is guessed from the topic's name. A change of type
        takes two calls: one unsubscribes, and the next subscribes again.
        """
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = [_TYPES[p.topic_type] for p in publishers if p.topic_type in _TYPES]
        self.has_publisher = bool(offered)
        if self._subscription:
            if offered and self._subscription.msg_type not in offered:
                self.close()  # The executor must let go of it before the topic can change type.
            return
        guess = CompressedImage if self.topic.endswith("/compressed") else Image
        message_type = offered[0] if offered else guess

        def on_message(data: bytes) -> None:
            self._last_frame_at = time.monotonic()
            self._on_frame(self.topic, message_type, data)

        self._subscription = self._node.create_subscription(
            message_type, self.topic, on_message, self._qos, raw=True
        )

    def warning(self) -> str:
        """A warning that says why no frames arrive, or "" if they do."""
        silence = time.monotonic() - self._last_frame_at
        if silence < (_FRAME_TIMEOUT if self.has_publisher else _DISCOVERY_TIMEOUT):
            return ""
        if self.has_publisher:
            return (
                f"{self.topic} has a publisher, but no frame has come for {silence:.0f} s. If it "
                "is sending, try the other image_reliability or its compressed topic, or start its "
                "driver with owl_ros's config/fastdds.xml."
            )
        topics = self._node.get_topic_names_and_types()
        images = [name for name, types in topics if _TYPES.keys() & set(types)]
        outputs = {"annotated", "masks", "internal"}  # An agent's own images
        cameras = [
            n for n in images if not outputs & set(n.split("/")) and self._node.count_publishers(n)
        ]
        return (
            f"nothing publishes images on {self.topic}. "
            f"Image topics that exist: {', '.join(sorted(cameras)) or 'none'}. Set image_topic."
        )

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
