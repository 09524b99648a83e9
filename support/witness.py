"""Films the picture that standard input names last, and prints each label as JSON.

A label's picture is the one that the network saw. That of a propagated label may be the one before.
"""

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
from owl_ros.nodes.conversions import from_time, to_image, to_time
from owl_ros.vision.image.decoding import read_picture

rclpy.init(args=[])
node = rclpy.create_node("witness", namespace=sys.argv[1])
camera, shown, filmed = node.create_publisher(Image, "image", 1), {}, {}


def read():
    for line in sys.stdin:
        shown["now"] = line.strip(), read_picture(Path(line.strip()))


def film():
    if shown:
        stamp = time.time_ns()
        filmed[stamp], pixels = shown["now"]
        camera.publish(to_image(pixels, Header(stamp=to_time(stamp))))


def tell(message):
    [label] = message.labels
    facts = {"picture": filmed[from_time(message.computed_at)], "version": message.model_version}
    print(json.dumps({**facts, "class_id": label.class_id, "name": label.name}), flush=True)


threading.Thread(target=read, daemon=True).start()
node.create_timer(0.1, film)
node.create_subscription(LabelArray, "labels", tell, 10)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
