"""The share of a 30 Hz camera's raw frames that reach a best-effort subscriber on the same host.

python -m benchmarks.speed.transport
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from owl_ros.nodes.conversions import to_image
from owl_ros.nodes.launch.dds import dds_environment
from owl_ros.nodes.launch.isolation import isolate_dds

FRAMES, RATE = 300, 30


def start(name: str, configured: bool):
    os.environ.update(dds_environment() if configured else {})
    rclpy.init(args=[])
    return rclpy.create_node(name)


def send(configured: bool, size: tuple[int, int]) -> None:
    camera = start("camera", configured).create_publisher(Image, "image", 1)
    image = to_image(np.zeros((size[1], size[0], 3), np.uint8), Header())
    while not camera.get_subscription_count():
        time.sleep(0.1)
    time.sleep(1)
    for _ in range(FRAMES):
        time.sleep(-time.monotonic() % (1 / RATE))
        camera.publish(image)
    rclpy.shutdown()


def receive(configured: bool) -> int:
    node, times = start("subscriber", configured), []
    qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(
        Image, "image", lambda _: times.append(time.monotonic()), qos, raw=True
    )
    end = time.monotonic() + FRAMES / RATE + 6
    while time.monotonic() < end:
        rclpy.spin_once(node, timeout_sec=0.1)
    rclpy.shutdown()
    return len(times)


def main() -> None:
    isolate_dds()
    print("| Frames | Neither end configured | The subscriber | Both |\n|---|---|---|---|")
    for size in ((640, 480), (1920, 1080)):
        shares = []
        for sender, subscriber in ((False, False), (False, True), (True, True)):
            with ProcessPoolExecutor(2, get_context("spawn")) as pool:
                received = pool.submit(receive, subscriber)
                pool.submit(send, sender, size).result()
                shares.append(f"{received.result() / FRAMES:.0%}")
        print(f"| {size[0]}×{size[1]} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
