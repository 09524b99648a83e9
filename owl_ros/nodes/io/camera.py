"""The extractor's subscription to one image topic, raw or compressed."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CompressedImage, Image

from owl_ros.settings import ExtractorSettings
from owl_ros.vision.image.codecs import REPUBLISH
from owl_ros.vision.image.transports import SUFFIXES

_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
_DISCOVERY_TIMEOUT = 2.0  # Seconds in which DDS finds a publisher
_FRAME_TIMEOUT = 10.0  # Seconds that a publisher may send nothing before a warning

OnFrame = Callable[[str, type, bytes], None]  # Takes the topic, message type and serialised message


class ImageSubscription:
    """Subscribes to an image topic with whichever message type its publisher uses.

    It passes each message to `on_frame` still serialised, so that a skipped frame costs nothing.
    Everything here runs on the executor's thread. It ends with the node's current state.

    Attributes:
        has_publisher: Whether the topic had an image publisher at the last `match_publisher`.
    """

    def __init__(self, node: Any, topic: str, qos: QoSProfile, on_frame: OnFrame) -> None:
        self.topic = topic
        self.has_publisher = False
        self._node, self._qos, self._on_frame = node, qos, on_frame
        self._subscription: Any = None
        self._last_frame_at = time.monotonic()
        node.resources.callback(self._unsubscribe)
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
                self._unsubscribe()  # The executor must let go before the topic can change type.
            return
        guess = CompressedImage if self.topic.endswith(SUFFIXES) else Image
        message_type = offered[0] if offered else guess

        def on_message(data: bytes) -> None:
            self._last_frame_at = time.monotonic()
            self._on_frame(self.topic, message_type, data)

        self._subscription = self._node.create_subscription(
            message_type, self.topic, on_message, self._qos, raw=True
        )

    def _unsubscribe(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None


class Camera(ImageSubscription):
    """The subscription to a camera's colour images, which can say why none arrive."""

    def __init__(
        self, node: Any, topic: str, settings: ExtractorSettings, on_frame: OnFrame
    ) -> None:
        qos = QoSProfile(
            depth=1,
            reliability=ReliabilityPolicy[settings.image_reliability.upper()],
            durability=DurabilityPolicy[settings.image_durability.upper()],
        )
        super().__init__(node, topic, qos, on_frame)

    def warning(self) -> str:
        """A warning that says why no frames arrive, or "" if they do."""
        silence = time.monotonic() - self._last_frame_at
        if silence < (_FRAME_TIMEOUT if self.has_publisher else _DISCOVERY_TIMEOUT):
            return ""
        if self.has_publisher:
            configure = ", or start its driver with owl_ros's config/fastdds.xml"
            return (
                f"{self.topic} has a publisher, but no frame has come for {silence:.0f} s. If it "
                "is sending, try the other image_reliability or its compressed topic"
                f"{configure * ('fastrtps' in get_rmw_implementation_identifier())}."
            )
        if others := self._node.get_publishers_info_by_topic(self.topic):
            return (
                f"{self.topic} carries {others[0].topic_type}, and not an Image or a "
                f"CompressedImage. {REPUBLISH}."
            )
        topics = self._node.get_topic_names_and_types()
        images = [name for name, types in topics if _TYPES.keys() & set(types)]
        outputs = {"annotated", "masks", "internal", "compressedDepth"}  # Not a camera's pictures
        cameras = [
            n for n in images if not outputs & set(n.split("/")) and self._node.count_publishers(n)
        ]
        return (
            f"nothing publishes images on {self.topic}. "
            f"Image topics that exist: {', '.join(sorted(cameras)) or 'none'}. Set image_topic."
        )
