"""Private messages, as they come off the wire."""

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header

from owl_ros.nodes import conversions
from owl_ros.vision.regions import Queries, Regions
from support.things import WIDTH, embedding

HEADER = Header(stamp=conversions.to_time(123_000_000_456), frame_id="cam")


def wired(message):
    return deserialize_message(serialize_message(message), type(message))


def features(names, profile):
    count = len(names)
    regions = Regions(
        camera="/c",
        stamp=123_000_000_456,
        computed_at=123_000_000_456,
        image_size=(64, 48),
        boxes=np.arange(4.0 * count).reshape(count, 4),
        queries=Queries(),
        is_weak=np.zeros(count, bool),
        positions=np.full((count, 6), np.nan),
        is_private=np.zeros(count, bool),
        suggested_names=[""] * count,
        objectness=np.ones(count),
        is_clear=np.ones(count, bool),
        track_ids=np.arange(count) + 1,
        embeddings=np.array([embedding(name) for name in names]).reshape(count, WIDTH),
        known_scores=None,
        thumbnails=[name.encode() for name in names],
    )
    return wired(conversions.to_features(regions, HEADER, "r2", b"", profile))
