"""Bags of each kind, written by rosbags."""

import sqlite3
from contextlib import closing

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

KINDS = ("db3", "mcap", "ros1")
TF_TYPE = "tf2_msgs/msg/TFMessage"


def link(parent, child, seconds=0, xyz=(0, 0, 0), xyzw=(0, 0, 0, 1)):
    """One transform, for `tf_message` and `write_bag`."""
    return parent, child, round(seconds * 10**9), xyz, xyzw


def tf_message(*links, store=None, msgtype=TF_TYPE):
    """A TFMessage as rosbags has it. The default store is ROS 2's."""
    types = (store or get_typestore(Stores.ROS2_HUMBLE)).types
    header = types["std_msgs/msg/Header"]
    seq = [0] * ("seq" in header.__dataclass_fields__)
    transforms = [
        types["geometry_msgs/msg/TransformStamped"](
            header(*seq, types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), parent),
            child,
            types["geometry_msgs/msg/Transform"](
                types["geometry_msgs/msg/Vector3"](*map(float, xyz)),
                types["geometry_msgs/msg/Quaternion"](*map(float, xyzw)),
            ),
        )
        for parent, child, stamp, xyz, xyzw in links
    ]
    return types[msgtype](transforms)


def write_bag(
    path, kind, frames, stranger=False, k=None, tf=(), tf_type=TF_TYPE, compression="", p=None
):
    """`frames` are (topic, stamp, pixels or millimetres).

    `stranger` adds a topic of a type that nobody has, and `k` one /camera_info. `tf` are
    (topic, link), each recorded at its stamp. `compression` is a mode of rosbag2's, or a format of
    ROS 1's. Depth on a topic that ends in /compressedDepth is written as that transport does.
    """
    ros1 = kind == "ros1"
    store = get_typestore(Stores.EMPTY)
    store.register(get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE).fielddefs)
    store.register(get_types_from_msg("int32 ticks", "acme_msgs/msg/Wheel"))
    if tf_type not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", tf_type))
    types, serialise = store.types, store.serialize_ros1 if ros1 else store.serialize_cdr
    if ros1:
        path = path.with_suffix(".bag")
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 2**16
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)

    messages = [("/wheel", 1, types["acme_msgs/msg/Wheel"](7))] * stranger
    for topic, stamp, pixels in frames:
        time = types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
        header = types["std_msgs/msg/Header"](*[0] * ros1, time, "cam")
        height, width = pixels.shape[:2]
        encoding, rows = ("bgr8", pixels[..., ::-1]) if pixels.ndim == 3 else ("16UC1", pixels)
        image = types["sensor_msgs/msg/Image"](
            header, height, width, encoding, 0, rows[0].nbytes, np.ravel(rows).view(np.uint8)
        )
        if topic.endswith("/compressedDepth"):
            data = np.r_[np.zeros(12, np.uint8), cv2.imencode(".png", pixels)[1].ravel()]
            image = types["sensor_msgs/msg/CompressedImage"](header, "16UC1; compressedDepth", data)
        if k is not None and not messages:
            matrices = np.zeros(0), np.array(k, float), np.zeros(9), np.array(p or [0] * 12, float)
            whole = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
            info = types["sensor_msgs/msg/CameraInfo"](
                header, height, width, "", *matrices, 0, 0, whole
            )
            messages.append(("/camera_info", 1, info))
        messages.append((topic.lstrip("/") if ros1 else topic, stamp + 5, image))
    for topic, one in tf:
        messages.append((topic, one[2], tf_message(one, store=store, msgtype=tf_type)))
    if tf:
        messages.sort(key=lambda recorded: recorded[1])
    with writer:
        connections = {}
        for topic, time, message in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=store
                )
            writer.write(connections[topic], time, serialise(message, message.__msgtype__))
    if kind == "db3" and compression != "file":  # As Humble writes it
        with closing(sqlite3.connect(next(path.glob("*.db3")))) as db, db:
            db.execute("DELETE FROM message_definitions")
    return path
