"""Compares objects mode's propagated boxes with those from running the network on every frame.

    python -m benchmarks.speed.propagation VIDEO CACHE [--start SECONDS] [NAME:=VALUE ...]

A handheld camera looks at 10 seconds of the video. The boxes are the running nodes', at 30 Hz.
"""

import argparse
import json
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.outputs import cache_in
from owl_ros.bench import processes, scenes
from owl_ros.bench.harness import Harness
from owl_ros.cli.validation import parse_assignments
from owl_ros.nodes.conversions import from_time
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.pipeline.offline import label_frames
from owl_ros.sources import Frame
from owl_ros.vision.image.boxes import iou

SECONDS = scenes.PERIOD


def boxes_of(message) -> np.ndarray:
    boxes = [label.box for label in message.labels]
    return np.reshape([[b.x, b.y, b.width, b.height] for b in boxes], (-1, 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--start", type=float, default=0)
    parser.add_argument("settings", nargs="*")
    options = parser.parse_intermixed_args()
    values = {"mode": "objects", **parse_assignments(options.settings)}
    pictures = scenes.moving(options.video, SECONDS, options.start)
    cache_in(options.cache)
    frames = (Frame(p, i * 10**9 // scenes.RATE, 0, str(i)) for i, p in enumerate(pictures))
    every = [r.regions.boxes for r in label_frames(frames, {**values, "learning": False}, print)]

    isolate_dds()
    with closing(Harness()) as harness, processes.agent(values) as pids:
        recording = harness.record(pictures, scenes.RATE, 3, 3 * SECONDS, pids)
    pairs = [
        (boxes_of(message), every[recording.sent[from_time(message.header.stamp)]])
        for _, message in recording.labels
        if message.computed_at != message.header.stamp
    ]

    def matched(pairs) -> float:
        return float(
            np.mean(np.concatenate([iou(a, b).max(1, initial=0) for a, b in pairs]) >= 0.5)
        )

    figures = {
        "frames labelled": len(recording.labels) / len(recording.sent),
        "not empty, of those with objects": np.mean([len(a) > 0 for a, b in pairs if len(b)]),
        "propagated boxes": sum(len(propagated) for propagated, _ in pairs),
        "that match one of every frame's": matched(pairs),
        "every frame's boxes that match a propagated one": matched([pair[::-1] for pair in pairs]),
        "every frame's boxes that match one of the next frame's": matched(pairwise(every)),
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
