"""The baseline of `owl bench`: one node that runs the network in PyTorch, in the image callback.

This is the usual design of a perception node. It does less than the agent: it neither tracks nor
learns, and its labels are left empty. It runs as a process of its own, in eager mode.
"""

import sys
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from owl_ros.bench.harness import BASELINE
from owl_ros.msg import LabelArray
from owl_ros.pipeline.profiles import open_profile
from owl_ros.training.eager import eager_network
from owl_ros.vision.image.decoding import decode_message


def main(name: str, device: str, threads: str) -> None:
    """Spins the node with the network of the profile `name`, until the process is stopped."""
    network = eager_network(open_profile(name), device, int(threads))
    rclpy.init(args=[])
    node = rclpy.create_node("baseline")
    labels = node.create_publisher(LabelArray, BASELINE[1], 10)

    def on_image(image: Image) -> None:
        network(decode_message(image))
        labels.publish(LabelArray(header=image.header, computed_at=image.header.stamp))

    qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(Image, BASELINE[0], on_image, qos)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
