"""Films the picture that standard input names last, and prints each label as JSON."""

import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from owl_ros.msg import LabelArray
from owl_ros.nodes.conversions import to_image, to_time
from owl_ros.vision.decoding import read_picture

rclpy.init(args=[])
node = rclpy.create_node("witness", namespace=sys.argv[1])
camera, shown = node.create_publisher(Image, "image", 1), {}


def read():
    for line in sys.stdin:
        shown["now"] = line.strip(), read_picture(Path(line.strip()))


def film():
    if shown:
        name, pixels = shown["now"]
        camera.publish(to_image(pixels, Header(stamp=to_time(time.time_ns()), frame_id=name)))


def tell(message):
    [label] = message.labels
    facts = {"picture": message.header.frame_id, "version": message.model_version}
    print(json.dumps({**facts, "class_id": label.class_id, "name": label.name}), flush=True)


threading.Thread(target=read, daemon=True).start()
node.create_timer(0.1, film)
node.create_subscription(LabelArray, "labels", tell, 10)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
