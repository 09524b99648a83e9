"""Kills the manager at random moments while it creates classes, and counts what is lost.

    python -m benchmarks.reliability.kills [--kills 100]

It runs the real nodes on the tests' toy profile, so that most of the manager's time goes into
learning and saving. Each round kills the manager, and one in four kills another node with it.
"""

import argparse
import json
import os
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from owl_ros.learning.memory.records import Status
from owl_ros.msg import ClassEvent
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.storage.state import list_classes
from support.ros import Probe, RunningAgent, eventually, image
from support.things import make_profile, picture


def film(probe: Probe, stop: threading.Event) -> None:
    """Publishes frames at 100 Hz until `stop` is set, with a new object every 15 frames."""
    camera = probe.camera("/camera/image_raw")
    for index in count():
        if stop.wait(0.01):
            return
        camera.publish(image(picture(f"thing {index // 15}", index), time.time_ns()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills, rng, stop = parser.parse_args().kills, np.random.default_rng(0), threading.Event()
    isolate_dds()
    with TemporaryDirectory() as name, closing(Probe()) as probe:
        folder, os.environ["ROS_HOME"] = Path(name), name
        profile, state = make_profile(folder / "profile").folder, folder / "s.db"
        values = {"profile": profile, "state": state, "max_classes": 10000, "learn_every": 10}
        agent = RunningAgent(probe, folder / "log", namespace="owl", **values)
        (thread := threading.Thread(target=film, args=(probe, stop))).start()
        lost, in_a_save, first_seen = set(), 0, {}
        try:
            for _ in range(kills):
                heard = len(agent.events)
                eventually(lambda heard=heard: len(agent.events) > heard)
                time.sleep(rng.uniform(0, 1))
                agent.kill("manager")
                in_a_save += state.with_name("s.db-journal").exists()
                if rng.random() < 0.25:
                    agent.kill(rng.choice(["extractor", "classifier"]))
                time.sleep(0.2)  # For the last events to arrive, before the manager is back
                saved = {record.class_id: record for record in list_classes(state)}
                for event in {event.class_id: event for event in agent.events}.values():
                    record, ended = saved.get(event.class_id), event.type in _ENDS
                    if not record or (ended and record.status is Status.ACTIVE):
                        lost.add(event.class_id)
                    elif (
                        first_seen.setdefault(record.class_id, record.first_seen)
                        != record.first_seen
                    ):
                        lost.add(event.class_id)  # Another class has its id.
        finally:
            stop.set()
            thread.join()
            agent.stop()
    created = Counter(e.class_id for e in agent.events if e.type == ClassEvent.DISCOVERED)
    sequences = Counter(event.sequence for event in agent.events)
    figures = {
        "kills of the manager": kills,
        "of them during a save": in_a_save,
        "classes announced": len(created),
        "classes lost": len(lost),
        "ids announced twice": sum(times > 1 for times in created.values()),
        "sequence numbers used twice": sum(times > 1 for times in sequences.values()),
    }
    print(json.dumps(figures, indent=1))


_ENDS = (ClassEvent.MERGED, ClassEvent.RETIRED)

if __name__ == "__main__":
    main()
