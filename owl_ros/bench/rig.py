"""A camera and a listener around the processes that are measured."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from owl_ros.arrays import Array
from owl_ros.errors import OwlError
from owl_ros.msg import LabelArray
from owl_ros.nodes.conversions import from_time, to_image, to_time
from owl_ros.nodes.dds import dds_environment

CAMERA, LABELS = "/camera/image_raw", "/owl/labels"
_LAST_LABELS = 0.5  # Seconds


@dataclass(frozen=True)
class Take:
    """All times are nanoseconds of the wall clock, which is what the frames are stamped with."""

    seconds: float
    sent: dict[int, int]  # The film's index, by stamp
    labels: Sequence[tuple[int, LabelArray]]  # Of those frames, each with its time of arrival
    arrivals: Sequence[int]  # Of all labels that came meanwhile
    cores: float  # CPU time of the measured processes, per second


class Rig:
    def __init__(self) -> None:
        os.environ.update(dds_environment())
        self._context = rclpy.Context()
        self._context.init(args=[])
        self._node = node = rclpy.create_node("rig", context=self._context)
        self._camera = node.create_publisher(Image, CAMERA, 1)
        self._heard: list[tuple[int, bytes]] = []  # Read only afterwards, to spare the cores
        node.create_subscription(
            LabelArray,
            LABELS,
            lambda data: self._heard.append((time.time_ns(), data)),
            100,
            raw=True,
        )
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
    ) -> Take:
        """Plays in a loop. It measures from `warm_up` seconds after the first label.

        `pids` gives the processes, and raises if they have ended.
        """
        images = [to_image(pixels, Header()) for pixels in frames]
        self._heard.clear()
        sent: dict[int, int] = {}
        due, start, used = time.monotonic(), float("inf"), 0.0
        for index in count():
            time.sleep(max(0, due - time.monotonic()))
            due = max(due + 1 / rate, now := time.monotonic())
            if now >= start + seconds:
                break
            if not sent:
                start = min(start, now + warm_up) if self._heard else start
                used = _cpu_seconds(pids()) if now >= start or not index % 30 else used
            image = images[index % len(images)]
            image.header.stamp = to_time(stamp := time.time_ns())
            if now >= start:
                sent[stamp] = index % len(images)
            self._camera.publish(image)
        used, end = _cpu_seconds(pids()) - used, time.time_ns()
        time.sleep(_LAST_LABELS)
        heard = [(at, deserialize_message(data, LabelArray)) for at, data in list(self._heard)]
        labels = [pair for pair in heard if from_time(pair[1].header.stamp) in sent]
        if len(arrivals := [at for at, _ in heard if min(sent) <= at <= end]) < 2 or not labels:
            raise OwlError(f"too few labels came in {seconds:g} s. Raise --seconds.")
        return Take(seconds, sent, labels, arrivals, used / seconds)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._node.destroy_node()
        self._context.try_shutdown()

    def _listen(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        while not self._stop.is_set():
            executor.spin_once(timeout_sec=0.1)


def _cpu_seconds(pids: Sequence[int]) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(user) + int(system) for user, system in (f[11:13] for f in fields)) / os.sysconf(
        "SC_CLK_TCK"
    )
