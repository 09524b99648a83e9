"""Measures one manager's load under 50 simulated robots on another host. It needs root.

    python -m benchmarks.reliability.many_robots COIL CACHE
        [--robots 50] [--rate 15] [--seconds 120]

Each robot is a DDS participant with the classifier's `EvidenceSender` and model subscriptions. It
sends the built-in profile's embeddings of COIL's objects. Every key frame is evidence, with a
thumbnail. The two hosts are network namespaces.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import Header

from owl_ros.learning.memory.records import Evidence, Sighting
from owl_ros.msg import InternalFeatures, InternalModel
from owl_ros.nodes import topics
from owl_ros.nodes.conversions import to_evidence, to_time
from owl_ros.nodes.launch.dds import dds_environment
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.nodes.transport.evidence_sender import EvidenceSender
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ClassifierSettings, ExtractorSettings
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.pictures import thumbnail
from support.network import Network

VISIT, TURN = 3, 50  # Seconds at an object, and its degrees a second


class Robot(Node):
    """A simulated robot: a node that sends evidence at a fixed rate and receives the models."""

    def __init__(self, number: int, options: argparse.Namespace, views: dict) -> None:
        context = rclpy.Context()
        context.init(args=[])
        name = f"robot{number}"
        super().__init__(name, context=context, start_parameter_services=False, enable_rosout=False)
        self.settings = ClassifierSettings.parse({"robot": name, "manager_namespace": "fleet"})
        self.outbox, self.sent, self.waits = EvidenceSender(self, views["fingerprint"]), 0, []
        for topic in (topics.MODEL, topics.MODEL_BASE):
            name = self.settings.at_manager(topic)
            self.create_subscription(
                InternalModel, name, lambda _: None, topics.latched(), raw=True
            )
        self._rate, self._views, self._rng = options.rate, views, np.random.default_rng(number)
        self._frames, self._started = self._tour(), float("inf")
        self.every(0.2, self._film)

    publisher, subscribe, every = Node.create_publisher, Node.create_subscription, Node.create_timer

    def begin(self) -> None:
        """Starts sending evidence, and resets the recorded waits."""
        self._started, self.waits = time.monotonic(), []

    def _film(self) -> None:
        """Queues all the frames that are due, so that a busy simulator sends no fewer."""
        self.waits.append(len(self.outbox) / self._rate)
        while self.sent < (time.monotonic() - self._started) * self._rate:
            self.sent += 1
            source = InternalFeatures(fingerprint=self._views["fingerprint"], robot=self.get_name())
            source.header = Header(stamp=to_time(self.sent * 10**9 // self._rate))
            self.outbox.put(to_evidence(Evidence(30 // self._rate, [next(self._frames)]), source))

    def _tour(self):
        """Yields sightings of random objects without end, with one track for each visit."""
        embeddings, thumbnails = self._views["embeddings"], self._views["thumbnails"]
        for track in count(1):
            thing, start = self._rng.integers(len(embeddings)), self._rng.uniform(0, 360)
            for frame in range(VISIT * self._rate):
                view = round((start + frame * TURN / self._rate) / 5) % 72
                yield Sighting(embeddings[thing, view], 0, track, thumbnail=thumbnails[thing][view])


def simulate(options: argparse.Namespace) -> None:
    """Runs the robots on their host, prints an empty line at the start and JSON at the end."""
    views = {
        "fingerprint": options.simulate,
        "embeddings": np.load(options.cache / "coil.npy"),
        "thumbnails": [
            [thumbnail(read_picture(f)) for f in files] for files in photos(options.coil)
        ],
    }
    robots, health = [Robot(n, options, views) for n in range(options.robots)], {}
    robots[0].subscribe(
        DiagnosticArray,
        "/diagnostics",
        lambda m: health.update((v.key, v.value) for v in m.status[0].values),
        1,
    )
    for robot in robots:
        executor = SingleThreadedExecutor(context=robot.context)
        executor.add_node(robot)
        threading.Thread(target=executor.spin, daemon=True).start()
    while len(health.get("robots", "").split(",")) < options.robots:
        time.sleep(0.1)
    print(flush=True)
    for robot in robots:
        robot.begin()
    time.sleep(options.seconds)
    quarters = zip(*(np.array_split(robot.waits[:], 4) for robot in robots), strict=True)
    figures = {
        "frames sent": sum(robot.sent for robot in robots),
        "learned from": sum(
            robot.sent - len(robot.outbox) - robot.outbox.dropped for robot in robots
        ),
        "dropped": sum(robot.outbox.dropped for robot in robots),
        "longest wait in each quarter, s": [
            round(float(np.concatenate(q).max()), 1) for q in quarters
        ],
        "classes": int(health["discovered_classes"]),
    }
    print(json.dumps(figures), flush=True)
    os._exit(0)


def photos(coil: Path) -> list[list[Path]]:
    """Lists the photos of each COIL object."""
    return [sorted(folder.glob("*.jpg")) for folder in sorted(coil.glob("obj*"))]


def cpu_seconds(pid: int) -> float:
    """Returns the user and system CPU time of the only child of process `pid`."""
    [child] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("coil", "cache"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--robots", type=int, default=50)
    parser.add_argument("--rate", type=int, default=15, help="Key frames a second, of 30 frames")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--simulate", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.simulate:
        simulate(options)
    profile = open_profile("frames")
    if not (file := options.cache / "coil.npy").exists():
        options.cache.mkdir(parents=True, exist_ok=True)
        embed = open_extractor(profile, ExtractorSettings()).embed
        np.save(
            file, [[embed(read_picture(f))[0][0] for f in files] for files in photos(options.coil)]
        )

    isolate_dds()
    with TemporaryDirectory() as name, closing(Network()) as network:
        host, others = network.add(), network.add()
        manager = host.agent(
            Path(name, "m"), role="manager", namespace="fleet", profile=profile.folder
        )
        command = [sys.executable, "-m", __spec__.name, options.coil, options.cache]
        command += [f"--{n}={getattr(options, n)}" for n in ("robots", "rate", "seconds")]
        environment = {**dds_environment(fleet=True), "PYTHONPATH": os.pathsep.join(sys.path)}
        robots = others.start(
            *command,
            "--simulate",
            profile.fingerprint,
            environment=environment,
            stdout=subprocess.PIPE,
        )
        robots.stdout.readline()
        before = np.array([*host.traffic(), cpu_seconds(manager.pid)])
        figures = json.loads(robots.stdout.readline())
        into, out, cores = ([*host.traffic(), cpu_seconds(manager.pid)] - before) / options.seconds
    figures |= {"Mbit/s in": 8 * into / 1e6, "Mbit/s out": 8 * out / 1e6, "manager's cores": cores}
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
