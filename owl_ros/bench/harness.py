"""Publishes camera frames to the processes under test, and records the labels that come back."""

import os
import struct
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from owl_ros.arrays import Array
from owl_ros.bench.processes import cpu_seconds
from owl_ros.errors import OwlError
from owl_ros.msg import LabelArray
from owl_ros.nodes.conversions import from_time, to_image
from owl_ros.nodes.launch.dds import dds_environment

AGENT = ("/camera/image_raw", "/owl/labels")  # Image topic and label topic
BASELINE = ("/baseline/image", "/baseline/labels")
_LABEL_TIMEOUT = 120  # Seconds
# After the last frame, labels are awaited for these seconds plus these passes of the network.
_DRAIN, _DRAIN_PASSES = 0.3, 3


@dataclass(frozen=True)
class Recording:
    """What one measurement sent and received. All times are nanoseconds of the wall clock.

    Attributes:
        sent: By stamp, the index in `frames` of each frame that was sent after the warm-up.
        labels: (time of arrival, message) for the labels of those frames.
        arrivals: The arrival times of all labels during the measurement, of earlier frames too.
        cores: The CPU seconds that the measured processes used per second.
        first_label: When the very first label arrived, before the warm-up.
    """

    sent: dict[int, int]
    labels: Sequence[tuple[int, LabelArray]]
    arrivals: Sequence[int]
    cores: float
    first_label: int


class Harness:
    """A ROS node that acts as the camera, and as the subscriber to the labels.

    Args:
        network_seconds: The time of one pass of the network. It sets the wait for the last labels.
        topics: The image topic and the label topic.
    """

    def __init__(self, network_seconds: float = 1.0, topics: tuple[str, str] = AGENT) -> None:
        self.network_seconds = network_seconds
        os.environ.update(dds_environment())
        self._context = rclpy.Context()
        self._context.init(args=[])
        self._node = node = rclpy.create_node("harness", context=self._context, enable_rosout=False)
        self._camera = node.create_publisher(Image, topics[0], 1)
        self._received: list[tuple[int, bytes]] = []  # Deserialised afterwards, to save CPU
        node.create_subscription(LabelArray, topics[1], self._on_labels, 100, raw=True)
        self._frames: Sequence[Array] = ()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def prepare(self, frames: Sequence[Array]) -> None:
        """Serialises these frames, unless they are the last ones."""
        if frames is not self._frames:
            self._frames = frames
            self._images = [serialize_message(to_image(pixels, Header())) for pixels in frames]

    def record(
        self,
        frames: Sequence[Array],
        rate: float,
        warm_up: float,
        seconds: float,
        pids: Callable[[], Sequence[int]],
    ) -> Recording:
        """Publishes `frames` in a loop at `rate` Hz, and measures for `seconds`.

        Args:
            warm_up: The seconds from the first label to the start of the measurement.
            pids: Gives the ids of the measured processes, and raises if they have ended.
        """
        self.prepare(frames)
        images = self._images
        self._received.clear()
        sent: dict[int, int] = {}
        due, start, cpu = time.monotonic(), float("inf"), 0.0
        for index in count():
            time.sleep(max(0, due - time.monotonic()))
            due = max(due + 1 / rate, now := time.monotonic())
            if now >= start + seconds:
                break
            if not self._received and index > _LABEL_TIMEOUT * rate:
                raise OwlError(f"no label has come in {_LABEL_TIMEOUT} s")
            if not sent:  # Warming up. Calling `pids` now and then notices a crash.
                start = min(start, now + warm_up) if self._received else start
                cpu = cpu_seconds(pids()) if now >= start or not index % 30 else cpu
            image, stamp = memoryview(images[index % len(images)]), time.time_ns()
            if now >= start:
                sent[stamp] = index % len(images)
            # The image is serialised beforehand, to cost no more than a real driver. Only its
            # stamp, the 8 bytes after the CDR header, is replaced.
            stamp_bytes = struct.pack("=iI", *divmod(stamp, 10**9))
            self._camera.publish(b"".join([image[:4], stamp_bytes, image[12:]]))
        cpu, end = cpu_seconds(pids()) - cpu, time.time_ns()
        time.sleep(_DRAIN + _DRAIN_PASSES * self.network_seconds)
        received = [(at, deserialize_message(raw, LabelArray)) for at, raw in list(self._received)]
        labels = [pair for pair in received if from_time(pair[1].header.stamp) in sent]
        if len(arrivals := [at for at, _ in received if min(sent) <= at <= end]) < 2 or not labels:
            raise OwlError(f"too few labels came in {seconds:g} s. Raise --seconds.")
        return Recording(sent, labels, arrivals, cpu / seconds, received[0][0])

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._node.destroy_node()
        self._context.try_shutdown()

    def _on_labels(self, data: bytes) -> None:
        self._received.append((time.time_ns(), data))

    def _listen(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        while not self._stop.is_set():
            executor.spin_once(timeout_sec=0.5)
