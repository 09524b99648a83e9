"""Compares objects mode's propagated boxes with those from running the network on every frame.

    python -m benchmarks.speed.propagation VIDEO CACHE [--start SECONDS] [NAME:=VALUE ...]

A handheld camera looks at 10 seconds of the video. The boxes are the running nodes', at 30 Hz.
"""

import argparse
import json
from contextlib import closing
from pathlib import Path

from benchmarks.outputs import cache_in
from owl_ros.bench import processes, scenes
from owl_ros.bench.agreement import agreement, own_labels
from owl_ros.bench.harness import Harness
from owl_ros.cli.validation import parse_assignments
from owl_ros.nodes.launch.isolation import isolate_dds

SECONDS = scenes.PERIOD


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
    own = own_labels(pictures, values, 1)

    isolate_dds()
    with closing(Harness()) as harness, processes.agent(values) as pids:
        recording = harness.record(pictures, scenes.RATE, 3, 3 * SECONDS, pids)
    labelled = len(recording.labels) / len(recording.sent)
    print(json.dumps({"labelled": labelled, **agreement(recording, own, by_class=False)}))


if __name__ == "__main__":
    main()
