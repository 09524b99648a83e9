"""Mixes kills, freezes, bursts of requests and a full disk, and counts what is lost.

    python -m benchmarks.reliability.soak [--minutes 30] [--seed 0]

It runs the real nodes in objects mode with a map, on the tests' toy room, and needs root for a disk
of its own. No node is killed in the last third, in which the memory is measured.
"""

import argparse
import json
import os
import shutil
import signal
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

from owl_ros.learning.memory.records import ClassRecord, Sighting
from owl_ros.msg import ClassEvent, ObjectEvent
from owl_ros.nodes import topics
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.nodes.launch.watchdog import HANG_TIMEOUT
from owl_ros.srv import ExportClasses, FindObjects, ImportClasses, RenameClass
from owl_ros.storage import exchange
from owl_ros.storage.state import EmbeddingSpace, read_map
from support import room, stage
from support.disk import Disk
from support.ros import PATIENCE, Probe, RunningAgent, eventually, image, is_alive

NODES = ("extractor", "classifier", "manager")
NAMES, SPACING, STEP, PLACES = ("cup", "gear", "key", "truck", "taxi"), 0.7, 0.2, 30
SERVICES = {
    topics.RENAME: RenameClass,
    topics.EXPORT: ExportClasses,
    topics.FIND_OBJECTS: FindObjects,
    topics.IMPORT: ImportClasses,
}
BURST = 100  # Requests


def film(probe: Probe, stop: threading.Event) -> None:
    """Drives up and down a row at 4 Hz. On each pass, another quarter of its objects is away."""
    probe.camera("/camera_info", CameraInfo, topics.latched()).publish(stage.calibration())
    camera, depths = probe.camera("/image"), probe.camera("/depth")
    tf, length = probe.camera("/tf", TFMessage), PLACES * SPACING
    for index in count(1):
        if stop.wait(room.PERIOD):
            return
        lap, way = divmod(index * STEP, length)
        x, seconds = length - way if lap % 2 else way, index * room.PERIOD
        near = range(round(x / SPACING) - 2, round(x / SPACING) + 3)
        props = {NAMES[k % 5]: room.Prop(k * SPACING) for k in near if (k + lap) % 4}
        pixels, millimetres = room.render(view := room.View(x, props))
        stamp = round(seconds * 1e9)
        tf.publish(room.serialised([room.pose(view, seconds)]))
        depths.publish(stage.depth(millimetres[::2, ::2] / 1000, stamp, size=(320, 240)))
        camera.publish(image(pixels, stamp))


class Soak:
    """The faults, and the checks after them. `counts` has the figures."""

    def __init__(self, probe: Probe, disk: Disk, folder: Path, seed: int) -> None:
        self.counts, self.rng = Counter[str](), np.random.default_rng(seed)
        self._disk, self._folder = disk, folder
        profile = stage.make_calibrated_profile(folder / "profile")
        self._space, self._names = EmbeddingSpace.of(profile), count()
        self.object_events = probe.listen(ObjectEvent, "/owl/object_events")
        self._clients = {
            name: probe.node.create_client(kind, f"/owl/{name}", qos_profile=topics.requests())
            for name, kind in SERVICES.items()
        }
        values = {"profile": profile.folder, "state": disk.inside / "s.db", **room.SETTINGS}
        self.agent = RunningAgent(probe, folder / "log", disk.run, namespace="owl", **values)
        self.lost: dict[str, set[int]] = {"classes": set(), "objects": set()}

    def kill(self) -> None:
        self.agent.kill(node := self.rng.choice(NODES))
        if node == "manager":
            time.sleep(0.3)  # For the last events to arrive, before it is back
            self.check_file()

    def hang(self) -> None:
        os.kill(pid := self._any_pid(), signal.SIGSTOP)
        eventually(lambda: not is_alive(pid))

    def freeze(self) -> None:
        os.kill(pid := self._any_pid(), signal.SIGSTOP)
        futures = self._send_burst()
        time.sleep(self.rng.uniform(1, HANG_TIMEOUT / 2))
        os.kill(pid, signal.SIGCONT)
        self._count_answers(futures)

    def burst(self) -> None:
        self._count_answers(self._send_burst())

    def full_disk(self) -> None:
        self._disk.fill()
        self.burst()
        time.sleep(self.rng.uniform(1, 10))
        (self._disk.outside / "ballast").unlink()

    def await_recovery(self) -> None:
        """Waits until frames are labelled again, and each of the manager's services answers."""
        self.agent.labels.clear()
        eventually(lambda: len(self.agent.labels) > 4)
        for client in self._clients.values():
            future = client.call_async(client.srv_type.Request())
            eventually(lambda c=client, f=future: f.done() or _answers(c))

    def megabytes(self) -> list[float]:
        pages = (Path(f"/proc/{self.agent.pid(node)}/statm").read_text() for node in NODES)
        return [int(line.split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6 for line in pages]

    def check_file(self) -> None:
        """Compares the state file, which no manager has open, with all that has been announced."""
        classes = {event.class_id: event for event in list(self.agent.events)}
        objects = list(self.object_events)
        for file in self._disk.outside.glob("s.db*"):
            shutil.copy(file, self._folder)
        saved = read_map(self._folder / "s.db")
        for class_id, event in classes.items():
            if class_id not in saved.classes or _number(saved.classes[class_id]) < _number(event):
                self.lost["classes"].add(class_id)
        announced = {event.object.object_id for event in objects}
        self.lost["objects"] |= announced - {e.replaced_id for e in objects} - saved.objects.keys()

    def _any_pid(self) -> int:
        node = self.rng.choice(NODES)
        return eventually(lambda: self.agent.pid(node))

    def _send_burst(self) -> list:
        """An import of one new class, and then renames, exports and searches."""
        views = (Sighting(self.rng.normal(size=self._space.width).astype(np.float32)),)
        data = exchange.pack([ClassRecord(0, "new", exemplars=views)], self._space)
        requests = [(topics.IMPORT, {"data": list(data)})]
        ids = [event.class_id for event in self.agent.events] or [0]
        for name in self.rng.choice(list(SERVICES)[:3], BURST - 1):
            class_id = int(self.rng.choice(ids))
            fields = {
                topics.RENAME: {"class_id": class_id, "name": f"name {next(self._names)}"},
                topics.EXPORT: {"class_ids": [class_id]},
            }
            requests.append((name, fields.get(name, {})))
        return [self._clients[n].call_async(SERVICES[n].Request(**f)) for n, f in requests]

    def _count_answers(self, futures: list) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and not all(future.done() for future in futures):
            time.sleep(0.1)
        for future in futures:
            fate = "carried out" if future.done() and future.result().success else "refused"
            self.counts[f"requests {fate if future.done() else 'unanswered'}"] += 1


def _answers(client: object) -> bool:
    future = client.call_async(client.srv_type.Request())
    time.sleep(0.3)
    return future.done()


def _number(named: ClassRecord | ClassEvent) -> int:
    """Which rename gave it its name, or −1. A later one may be saved and not yet announced."""
    return int(named.name.split()[1]) if named.name.startswith("name ") else -1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options, stop, memory = parser.parse_args(), threading.Event(), []
    isolate_dds()
    with (
        TemporaryDirectory() as name,
        closing(Disk(Path(name) / "disk", megabytes=100)) as disk,
        closing(Probe()) as probe,
    ):
        soak = Soak(probe, disk, Path(name), options.seed)
        (thread := threading.Thread(target=film, args=(probe, stop))).start()
        gentle, started = [soak.freeze, soak.burst, soak.full_disk], time.monotonic()
        try:
            while (progress := (time.monotonic() - started) / 60 / options.minutes) < 1:
                soak.await_recovery()
                time.sleep(soak.rng.uniform(0, 8))
                if is_late := progress > 2 / 3:
                    memory.append(soak.megabytes())
                fault = soak.rng.choice(gentle + [soak.kill, soak.kill, soak.hang] * (not is_late))
                soak.counts[fault.__name__] += 1
                fault()
        except AssertionError:
            print(dict(soak.counts), soak.agent.log[-3000:])
            raise
        finally:
            stop.set()
            thread.join()
            soak.agent.stop()
        soak.check_file()
    events = [*soak.agent.events], soak.object_events
    thirds = [np.median(part, axis=0).round().tolist() for part in np.array_split(memory, 3)]
    figures = {
        **dict(sorted(soak.counts.items())),
        "requests unanswered": soak.counts["requests unanswered"],
        "classes announced": len({event.class_id for event in events[0]}),
        "objects announced": len({event.object.object_id for event in events[1]}),
        "events": sum(map(len, events)),
        **{f"{kind} lost": len(ids) for kind, ids in soak.lost.items()},
        "sequence numbers used twice": sum(len(e) - len({x.sequence for x in e}) for e in events),
        "MB early, midway and late in the last third": dict(
            zip(NODES, zip(*thirds, strict=True), strict=True)
        ),
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
