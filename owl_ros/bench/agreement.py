"""Compares the published labels with those that the network gives for the very same frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from owl_ros.arrays import Array
from owl_ros.bench import scenes
from owl_ros.bench.harness import Recording
from owl_ros.learning import Kind
from owl_ros.nodes.conversions import from_time
from owl_ros.pipeline.offline import label_frames
from owl_ros.sources import Frame
from owl_ros.terminal import warn
from owl_ros.vision.image.boxes import iou

_MIN_IOU = 0.5

Labels = tuple[Array, Array]  # (n, 4) boxes, and (n,) names, which are empty unless known


def own_labels(frames: Sequence[Array], values: Mapping[str, Any], step: int) -> dict[int, Labels]:
    """By index, the labels of every `step`-th frame of a video at 30 Hz, each as a key frame."""
    indices = range(0, len(frames), step)
    source = (Frame(frames[i], i * 10**9 // scenes.RATE, 0, str(i)) for i in indices)
    settings = {**values, "learning": False, "key_frames": "false"}
    return {
        index: (
            result.regions.boxes,
            np.where(result.verdicts.kind == Kind.KNOWN, result.names, ""),
        )
        for index, result in zip(indices, label_frames(source, settings, warn), strict=True)
    }


def agreement(recording: Recording, own: Mapping[int, Labels], by_class: bool) -> dict[str, float]:
    """The precision and recall of the published labels, on the frames that have their `own`.

    Two labels match if their boxes do. With `by_class`, they must also have the same known class,
    or none. A frame that got no message counts as empty. A figure with nothing to count is 1.
    """
    published = {from_time(message.header.stamp): message.labels for _, message in recording.labels}
    is_right: list[bool] = []
    is_found: list[bool] = []
    for stamp, index in recording.sent.items():
        if index in own:
            labels, (own_boxes, own_names) = published.get(stamp, []), own[index]
            boxes = [[a.box.x, a.box.y, a.box.width, a.box.height] for a in labels]
            names = np.array([a.name if a.kind == Kind.KNOWN else "" for a in labels], str)
            matches = iou(np.reshape(boxes, (-1, 4)), own_boxes) >= _MIN_IOU
            if by_class:
                matches &= names[:, None] == own_names.astype(str)
            is_right += map(any, matches)
            is_found += map(any, matches.T)
    return {
        "precision": float(np.mean(is_right or [True])),
        "recall": float(np.mean(is_found or [True])),
    }
