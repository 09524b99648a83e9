"""Pairs one camera's frames with their labels and masks, for the console's live view."""

import time
from collections import deque
from functools import partial
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from owl_ros.learning import Kind
from owl_ros.msg import Label, LabelArray
from owl_ros.nodes.conversions import from_time

_RECENT = (
    3.0  # Seconds over which the rate is measured, and for which a request keeps frames coming
)
_KEPT = 16  # Messages of each topic, among which those of one frame are looked for


class LiveView:
    """One camera's newest frame that has labels. Times are `time.monotonic()` seconds.

    The executor's thread calls `add_labels` and `update_subscriptions`. The web server's threads
    call `status` and `view` without a lock, so they copy what they loop over.

    Args:
        frames_topic, masks_topic: Subscribed only while a browser is watching, since the agent
            makes their messages only for subscribers.
    """

    def __init__(self, node: Any, frames_topic: str, masks_topic: str) -> None:
        self._node = node
        self._labels: deque[tuple[float, LabelArray]] = deque(maxlen=_KEPT)  # With their arrivals
        self._frames: dict[int, CompressedImage] = {}  # By stamp
        self._masks: dict[int, Image] = {}
        self._topics: list[tuple[type, str, dict]] = [
            (CompressedImage, frames_topic, self._frames),
            (Image, masks_topic, self._masks),
        ]
        self._subscriptions: list[Any] = []
        self._arrivals: deque[float] = deque(maxlen=1000)
        self._requested_at = -_RECENT

    def close(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())

    def add_labels(self, message: LabelArray) -> None:
        self._arrivals.append(now := time.monotonic())
        self._labels.append((now, message))

    def update_subscriptions(self) -> None:
        if time.monotonic() - self._requested_at > _RECENT:
            self.close()
        elif not self._subscriptions:
            self._subscriptions = [
                self._node.create_subscription(message_type, topic, partial(_keep, kept), 2)
                for message_type, topic, kept in self._topics
            ]

    def status(self) -> dict[str, Any]:
        """The labels' `rate` in frames a second, and their `age` in seconds or None."""
        now, arrivals = time.monotonic(), self._arrivals.copy()
        return {
            "rate": sum(now - then < _RECENT for then in arrivals) / _RECENT,
            "age": now - arrivals[-1] if arrivals else None,
        }

    def view(self, shown: str) -> dict[str, Any] | None:
        """The newest frame that is complete, or None if there is none or its `key` is `shown`.

        Asking keeps the frames coming. Until the first has come, `picture` is empty. `size`, `box`
        and `outline` are in the camera's pixels, and `age` is in seconds.
        """
        self._requested_at = now = time.monotonic()
        frames, masks = self._frames.copy(), self._masks.copy()

        def rank(entry: tuple[float, LabelArray]) -> tuple[bool, bool, float]:
            stamp = from_time(entry[1].header.stamp)
            return stamp in frames, stamp in masks, entry[0]

        if not (newest := max(self._labels.copy(), key=rank, default=None)):
            return None
        if (key := repr(rank(newest))) == shown:
            return None
        arrival, message = newest
        stamp = from_time(message.header.stamp)
        mask = masks.get(stamp)
        return {
            "key": key,
            "age": now - arrival,
            "robot": message.robot,
            "size": [message.image_width, message.image_height],
            "picture": frames[stamp].data.tobytes() if stamp in frames else b"",
            "labels": [
                _summary(label) | {"outline": _outline(mask, index, label) if mask else []}
                for index, label in enumerate(message.labels, 1)
            ],
        }


def _keep(kept: dict[int, Any], message: Any) -> None:
    """Stores a message by its stamp, and drops the oldest beyond `_KEPT`."""
    kept[from_time(message.header.stamp)] = message
    if len(kept) > _KEPT:
        del kept[next(iter(kept))]


def _summary(label: Label) -> dict[str, Any]:
    return {
        "kind": Kind(label.kind).name.lower(),
        "class_id": label.class_id,
        "name": label.name,
        "suggested_name": label.suggested_name,
        "score": round(label.score, 2),
        "track_id": label.track_id,
        "box": [round(n, 1) for n in (label.box.x, label.box.y, label.box.width, label.box.height)],
    }


def _outline(mask: Image, index: int, label: Label) -> list[list[int]]:
    """The polygons around the pixels of a mask image that have this index, each as x, y, x, y..."""
    box, indices = label.box, np.asarray(mask.data).reshape(mask.height, mask.width)
    left, top = max(0, int(box.x)), max(0, int(box.y))
    inside = indices[top : int(box.y + box.height) + 1, left : int(box.x + box.width) + 1] == index
    if not inside.any():
        return []
    contours, _ = cv2.findContours(
        inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
    )
    polygons = (cv2.approxPolyDP(contour, 1.0, True) for contour in contours)
    return [polygon.ravel().tolist() for polygon in polygons if len(polygon) > 2]
