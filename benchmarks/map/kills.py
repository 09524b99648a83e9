"""Kills the manager at random moments while it maps objects, and counts what is lost.

    python -m benchmarks.map.kills [--kills 100]

It runs the real nodes on the tests' toy room, in which the camera passes an endless row of objects.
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
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from owl_ros.msg import ObjectEvent
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.nodes.topics import latched
from owl_ros.storage.state import read_map
from support import room, stage
from support.ros import Probe, RunningAgent, eventually, image

NAMES, SPACING, STEP = ("cup", "gear", "key", "truck", "taxi"), 0.7, 0.2  # The last two in metres


def film(probe: Probe, stop: threading.Event) -> None:
    """Publishes frames, depth and poses at 15 Hz until `stop` is set."""
    probe.camera("/camera_info", CameraInfo, latched()).publish(stage.calibration())
    camera, depths, tf = (
        probe.camera("/image"),
        probe.camera("/depth"),
        probe.camera("/tf", TFMessage),
    )
    for index in count(1):
        if stop.wait(1 / 15):
            return
        nearest, seconds = round(index * STEP / SPACING), index * room.PERIOD
        props = {NAMES[k % 5]: room.Prop(k * SPACING) for k in range(nearest - 2, nearest + 3)}
        pixels, millimetres = room.render(view := room.View(index * STEP, props))
        tf.publish(room.serialised([room.pose(view, seconds)]))
        depths.publish(
            stage.depth(millimetres[::2, ::2] / 1000, round(seconds * 1e9), size=(320, 240))
        )
        camera.publish(image(pixels, round(seconds * 1e9)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills, rng, stop = parser.parse_args().kills, np.random.default_rng(0), threading.Event()
    isolate_dds()
    with TemporaryDirectory() as name, closing(Probe()) as probe:
        folder, os.environ["ROS_HOME"] = Path(name), name
        profile, state = stage.make_calibrated_profile(folder / "profile").folder, folder / "s.db"
        values = {"profile": profile, "state": state, "key_frames": "false", **room.SETTINGS}
        events = probe.listen(ObjectEvent, "/owl/object_events")
        agent = RunningAgent(probe, folder / "log", namespace="owl", **values)
        (thread := threading.Thread(target=film, args=(probe, stop))).start()
        lost, in_a_save = set(), 0
        try:
            for _ in range(kills):
                heard = len(events)
                eventually(lambda heard=heard: len(events) > heard)
                time.sleep(rng.uniform(0, 0.3))
                agent.kill("manager")
                in_a_save += state.with_name("s.db-journal").exists()
                time.sleep(0.2)  # For the last events to arrive, before the manager is back
                announced = {event.object.object_id: event.object for event in list(events)}
                saved, replaced = read_map(state).objects, {e.replaced_id for e in events}
                for object_id in announced.keys() - replaced:
                    entry, x = saved.get(object_id), announced[object_id].position.x
                    if not entry or abs(entry.centre[0] - x) > SPACING / 2:
                        lost.add(object_id)
        finally:
            stop.set()
            thread.join()
            agent.stop()
    appeared = Counter(e.object.object_id for e in events if e.type == ObjectEvent.APPEARED)
    figures = {
        "kills of the manager": kills,
        "of them during a save": in_a_save,
        "objects announced": len(appeared),
        "objects lost": len(lost),
        "ids announced twice": sum(times > 1 for times in appeared.values()),
        "sequence numbers used twice": len(events) - len({event.sequence for event in events}),
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
