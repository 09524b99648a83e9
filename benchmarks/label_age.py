"""How old labels are when a 30 Hz camera outruns the model, with key frames off.

    python benchmarks/label_age.py VIDEO [NAME:=VALUE ...]

The age is the time from `computed_at` to the label's arrival, over a minute from the first label.
"""

import argparse
import json
import os
import threading
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from owl_ros.msg import LabelArray
from owl_ros.nodes.audience import overhear
from owl_ros.nodes.conversions import from_time, to_image, to_time
from owl_ros.nodes.dds import dds_environment
from owl_ros.nodes.isolation import isolate_dds
from owl_ros.sources import open_source

RATE, SECONDS = 30, 60


def camera(frames: list[np.ndarray], stop: threading.Event) -> None:
    publisher = rclpy.create_node("camera").create_publisher(Image, "/camera/image_raw", 1)
    for pixels in cycle(frames):
        if stop.wait(-time.monotonic() % (1 / RATE)):
            return
        publisher.publish(to_image(pixels, Header(stamp=to_time(time.time_ns()))))


def label_ages(arguments: dict[str, str]) -> list[float]:
    ages, end = [], float("inf")
    with closing(overhear(arguments)) as messages:
        for message in messages:
            if isinstance(message, LabelArray):
                ages.append((time.time_ns() - from_time(message.labels[0].computed_at)) / 1e6)
                end = min(end, time.monotonic() + SECONDS)
            if time.monotonic() > end:
                break
    return ages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE")
    options = parser.parse_args()
    isolate_dds()
    os.environ.update(dds_environment())
    rclpy.init(args=[])

    frames = [frame.pixels for frame in islice(open_source(options.video, print), 10 * RATE)]
    arguments, stop = dict(text.split(":=") for text in options.arguments), threading.Event()
    thread = threading.Thread(target=camera, args=(frames, stop))
    thread.start()
    try:
        with TemporaryDirectory() as folder:
            ages = label_ages({"key_frames": "false", **arguments, "state": f"{folder}/state.db"})
    finally:
        stop.set()
        thread.join()
    age = {f"p{percent}": round(np.percentile(ages, percent)) for percent in (0, 50, 99, 100)}
    print(json.dumps({"ms between labels": 1000 * SECONDS / len(ages), "age in ms": age}, indent=1))


if __name__ == "__main__":
    main()
