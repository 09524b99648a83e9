"""Writes RGB-D frames with poses as a ROS 2 bag, as a robot's drivers would record them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

WIDTH, HEIGHT, FOCAL = 640, 480, 525.0  # Pixels. The principal point is the image's centre.
COLOUR, DEPTH = "/camera/color/image_raw/compressed", "/camera/aligned_depth_to_color/image_raw"
INFO = "/camera/color/camera_info"
MAP_FRAME, CAMERA_FRAME = "map", "camera_color_optical_frame"
START = 1_700_000_000  # The first stamp, in seconds

_STORE = get_typestore(Stores.ROS2_HUMBLE)


@dataclass(frozen=True, eq=False)
class RgbdFrame:
    """One colour and depth frame, with the camera's pose."""

    seconds: float  # Since the first frame
    jpeg: bytes
    depth: np.ndarray  # (rows, columns) uint16 millimetres, aligned with the colour; 0 is invalid
    position: np.ndarray  # (3,) metres: the optical frame in the map
    orientation: np.ndarray  # (4,) quaternion x, y, z, w


def write_bag(path: Path, frames: Iterable[RgbdFrame]) -> None:
    """Writes an MCAP bag with `/tf`, `camera_info`, depth and colour for each frame."""
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connections = {}
        for frame in frames:
            stamp = START * 10**9 + round(frame.seconds * 1e9)
            for order, (topic, message) in enumerate(_messages(frame, stamp).items()):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=_STORE)
                writer.write(connections[topic], stamp + order, _STORE.serialize_cdr(message, kind))


def _messages(frame: RgbdFrame, stamp: int) -> dict:
    """Returns one frame's messages by topic, in the order in which they are written."""

    def new(name: str, *fields: object):
        return _STORE.types[name.replace("/", "/msg/")](*fields)

    time = new("builtin_interfaces/Time", *divmod(stamp, 10**9))
    header = new("std_msgs/Header", time, CAMERA_FRAME)
    pose = new(
        "geometry_msgs/Transform",
        new("geometry_msgs/Vector3", *frame.position),
        new("geometry_msgs/Quaternion", *frame.orientation),
    )
    in_map = new("std_msgs/Header", time, MAP_FRAME)
    k = np.array([[FOCAL, 0, WIDTH / 2], [0, FOCAL, HEIGHT / 2], [0, 0, 1]])
    matrices = np.zeros(5), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    whole = new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    rows, columns = frame.depth.shape
    depth = frame.depth.astype("<u2").ravel().view(np.uint8)
    return {
        "/tf": new(
            "tf2_msgs/TFMessage",
            [new("geometry_msgs/TransformStamped", in_map, CAMERA_FRAME, pose)],
        ),
        INFO: new(
            "sensor_msgs/CameraInfo", header, HEIGHT, WIDTH, "plumb_bob", *matrices, 0, 0, whole
        ),
        DEPTH: new("sensor_msgs/Image", header, rows, columns, "16UC1", 0, 2 * columns, depth),
        COLOUR: new(
            "sensor_msgs/CompressedImage", header, "jpeg", np.frombuffer(frame.jpeg, np.uint8)
        ),
    }
