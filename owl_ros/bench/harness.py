"""A camera and a listener around the processes that are measured."""

import os
import struct
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from owl_ros.arrays import Array
from owl_ros.errors import OwlError
from owl_ros.msg import LabelArray
from owl_ros.nodes.conversions import from_time, to_image
from owl_ros.nodes.launch.dds import dds_environment

AGENT = ("/camera/image_raw", "/owl/labels")  # Its topics
BASELINE = ("/baseline/image", "/baseline/labels")
_PATIENCE = 120  # Seconds
_DRAIN, _DRAINED_PASSES = 0.3, 3  # Seconds, and passes of the network, until all is quiet again


@dataclass(frozen=True)
class Recording:
    """All times are nanoseconds of the wall clock, which is what the frames are stamped with."""

    seconds: float
    sent: dict[int, int]  # The film's index, by stamp
    labels: Sequence[tuple[int, LabelArray]]  # Of those frames, each with its time of arrival
    arrivals: Sequence[int]  # Of all labels that came meanwhile
    cores: float  # CPU time of the measured processes, per second


class Harness:
    def __init__(self, network_seconds: float = 1.0, topics: tuple[str, str] = AGENT) -> None:
        self._drain = _DRAIN + _DRAINED_PASSES * network_seconds
        os.environ.update(dds_environment())
        self._context = rclpy.Context()
        self._context.init(args=[])
        self._node = node = rclpy.create_node("rig", context=self._context, enable_rosout=False)
        self._camera = node.create_publisher(Image, topics[0], 1)
        self._heard: list[tuple[int, bytes]] = []  # Read only afterwards, to spare the cores
        node.create_subscription(
            LabelArray,
            topics[1],
            lambda data: self._heard.append((time.time_ns(), data)),
            100,
            raw=True,
        )
        self._film: Sequence[Array] = ()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def take(
        self,
        frames: Sequence[Array],
        rate: float,
        warm_up: float,
        seconds: float,
        pids: Callable[[], Sequence[int]],
    ) -> Recording:
        """Plays in a loop. It measures from `warm_up` seconds after the first label.

        `pids` gives the processes, and raises if they have ended.
        """
        if frames is not self._film:
            self._film = frames
            self._images = [serialize_message(to_image(pixels, Header())) for pixels in frames]
        images = self._images
        self._heard.clear()
        sent: dict[int, int] = {}
        due, start, used = time.monotonic(), float("inf"), 0.0
        for index in count():
            time.sleep(max(0, due - time.monotonic()))
            due = max(due + 1 / rate, now := time.monotonic())
            if now >= start + seconds:
                break
            if not self._heard and index > _PATIENCE * rate:
                raise OwlError(f"no label has come in {_PATIENCE} s")
            if not sent:
                start = min(start, now + warm_up) if self._heard else start
                used = _cpu_seconds(pids()) if now >= start or not index % 30 else used
            image, stamp = memoryview(images[index % len(images)]), time.time_ns()
            if now >= start:
                sent[stamp] = index % len(images)
            # Serialised beforehand, to cost no more than a real driver. The stamp comes first.
            self._camera.publish(
                b"".join([image[:4], struct.pack("=iI", *divmod(stamp, 10**9)), image[12:]])
            )
        used, end = _cpu_seconds(pids()) - used, time.time_ns()
        time.sleep(self._drain)
        heard = [(at, deserialize_message(data, LabelArray)) for at, data in list(self._heard)]
        labels = [pair for pair in heard if from_time(pair[1].header.stamp) in sent]
        if len(arrivals := [at for at, _ in heard if min(sent) <= at <= end]) < 2 or not labels:
            raise OwlError(f"too few labels came in {seconds:g} s. Raise --seconds.")
        return Recording(seconds, sent, labels, arrivals, used / seconds)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._node.destroy_node()
        self._context.try_shutdown()

    def _listen(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        while not self._stop.is_set():
            executor.spin_once(timeout_sec=0.5)


def _cpu_seconds(pids: Sequence[int]) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(user) + int(system) for user, system in (f[11:13] for f in fields)) / os.sysconf(
        "SC_CLK_TCK"
    )
