"""Replays the patrol at 30 Hz in real time through the running nodes, and scores every frame.

    python -m benchmarks.speed.live DATA CACHE [--seeds 1] [--no-depth] [NAME:=VALUE ...]

It prints each patrol's figures as JSON, and then their means. Nothing else should be running.
"""

import argparse
import json
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo

from benchmarks.map import scores
from benchmarks.rooms import bags, layout, patrol_scores
from benchmarks.rooms.recordings import PATROL_CLASSES, SEEDS, Recordings
from owl_ros.bench.processes import cpu_seconds, memory_bytes
from owl_ros.cli.validation import parse_assignments
from owl_ros.msg import LabelArray
from owl_ros.nodes.conversions import from_time
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.nodes.launch.plan import make_plan
from owl_ros.nodes.launch.supervisor import Supervisor
from owl_ros.pipeline.map.listing import ObjectInfo
from owl_ros.storage.state import read_map

RATE = 30  # Hz
WITH_DEPTH = {"depth_topic": bags.DEPTH, "map_frame": bags.MAP_FRAME, "masks": True}


def replay(values: dict) -> tuple[list[LabelArray], dict]:
    """Runs the agent until its source ends. Returns its labels, and figures of the nodes.

    The latency runs from the publication of a frame to that of its labels. Replay sends the next
    frame's camera info just before each image, which marks that time. There is none without depth.
    """
    received, calibrations, cpu, memory = [], [], {}, 0
    node = rclpy.create_node("recorder")

    def record(message_type: type, topic: str, into: list) -> None:
        def keep(data: bytes, info: dict) -> None:
            into.append((data, info["source_timestamp"]))

        node.create_subscription(message_type, topic, keep, 100, raw=True)

    record(LabelArray, "/owl/labels", received)
    record(CameraInfo, bags.INFO, calibrations)
    with closing(Supervisor(make_plan({"log_level": "warn", **values}))) as supervisor:
        while supervisor.poll() is None:
            if not received:
                at_start = {name: cpu_seconds([pid]) for name, pid in supervisor.pids.items()}
                started = time.monotonic()
            else:
                seconds, pids = time.monotonic() - started, supervisor.pids
                cpu = {
                    n: round((cpu_seconds([p]) - at_start[n]) / seconds, 2) for n, p in pids.items()
                }
                memory = max(memory, memory_bytes([p for n, p in pids.items() if n != "replay"]))
            time.sleep(0.5)
            for _ in range(2 * RATE):
                rclpy.spin_once(node, timeout_sec=0)
    node.destroy_node()
    labels = [(deserialize_message(data, LabelArray), at) for data, at in received]
    figures = {"cores": cpu, "gigabytes": memory / 1e9}
    sent = {_index(deserialize_message(data, CameraInfo)) - 1: at for data, at in calibrations}
    if delays := [at - sent[_index(m)] for m, at in labels if _index(m) in sent]:
        figures["latency_ms"], figures["latency_p95_ms"] = np.percentile(delays, [50, 95]) / 1e6
    return [message for message, _ in labels], figures


def _index(message: LabelArray | CameraInfo) -> int:
    """Returns the number of the frame whose stamp a message has."""
    return round((from_time(message.header.stamp) / 1e9 - bags.START) * RATE)


def score(truth: dict, lines: list[dict]) -> dict[str, float]:
    """Returns the precision and recall of all frames' boxes, and the second lap's patrol score."""
    sightings = list(patrol_scores.match(truth, lines))
    found = [[bool(s.label) for s in sightings if s.counts and s.lap == lap] for lap in (0, 1)]
    return {
        "precision": np.mean(
            [bool(s.kind) for s in sightings if s.label and s.kind != "furniture"]
        ),
        "recall": np.mean(found[0] + found[1]),
        "first_lap_recall": np.mean(found[0]),
        "second_lap_recall": np.mean(found[1]),
        "score": patrol_scores.score(truth, lines)["score"],
    }


def run(bag: Path, truth: dict, values: dict) -> dict:
    """Returns the figures of one replay. A frame that gets no labels has missed all its objects."""
    with TemporaryDirectory() as folder:
        state = Path(folder, "state.db")
        messages, figures = replay({**values, "source": str(bag), "state": str(state)})
        if "map_frame" in values:
            memory = read_map(state)
            objects = [ObjectInfo.of(entry, memory).to_json() for entry in memory.objects.values()]
            figures["f1"] = scores.inventory(truth, objects)["f1"]
    lines = [{"labels": []} for _ in truth["frames"]]
    for message in messages:
        lines[_index(message)]["labels"] = [
            {"box": [a.box.x, a.box.y, a.box.width, a.box.height], "class_id": a.class_id}
            for a in message.labels
        ]
    key_frames = {from_time(message.computed_at) for message in messages}
    figures |= {
        "labelled": len(messages) / len(lines),
        "fresh": len(key_frames) * RATE / len(lines),
    }
    return figures | score(truth, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--objects", choices=SEEDS, default="report")
    parser.add_argument("--room", choices=layout.STYLES, default="tidy")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--no-depth", action="store_true")
    options = parser.parse_intermixed_args()
    recordings = Recordings(options.data, options.cache)
    seeds = SEEDS[options.objects][: options.seeds]
    patrols = [recordings.patrol(options.room, options.objects, seed, RATE) for seed in seeds]
    values = {"mode": "objects", "classes": list(PATROL_CLASSES), "image_topic": bags.COLOUR}
    values |= ({} if options.no_depth else WITH_DEPTH) | parse_assignments(options.settings)

    isolate_dds()
    rclpy.init(args=[])
    every = []
    for bag, truth in patrols:
        every.append(run(bag, truth, values))
        print(json.dumps(every[-1]), flush=True)
    names = [name for name in every[0] if name != "cores"]
    print("Means:", json.dumps({n: round(np.mean([e[n] for e in every]), 3) for n in names}))


if __name__ == "__main__":
    main()
