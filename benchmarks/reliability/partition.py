"""Measures how soon three robots agree on a new class, also after a partition. It needs root.

    python -m benchmarks.reliability.partition COIL [--rounds 5] [--loss 10] [--apart 30]

Each robot, and the manager, runs the built-in `frames` profile in its own network namespace.
"""

import argparse
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.pipeline.profiles import open_profile
from support.fleet import Fleet
from support.network import Network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coil", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--loss", type=int, default=10, help="Percent, each way, after the cut")
    parser.add_argument("--apart", type=float, default=30, help="Seconds. DDS's lease is 20.")
    options = parser.parse_args()
    isolate_dds()
    things = iter(sorted(options.coil.resolve().glob("obj*/000.jpg")))
    with TemporaryDirectory() as name, closing(Network()) as network:
        (settings := Path(name, "p.yaml")).write_text(
            "classifier: {ros__parameters: {known_threshold: 1}}"
        )
        fleet = Fleet(
            network, Path(name), profile=open_profile("frames").folder, params_file=settings
        )
        fleet.await_model(next(things))
        seen = {fleet.discovered(0, next(things))["class_id"]}

        def discover() -> tuple[Path, dict]:
            """Shows robot 0 objects until one gets a new class, and returns its photo and label."""
            while (label := fleet.discovered(0, thing := next(things)))["class_id"] in seen:
                pass  # It passes for an earlier one.
            seen.add(label["class_id"])
            return thing, label

        def agreed(thing: Path, label: dict, since: float) -> str:
            """Formats the time until all robots have the class, and flags differing ids."""
            seconds = fleet.has_version(label["version"]) - since
            ids = {fleet.discovered(robot, thing)["class_id"] for robot in range(3)}
            return f"{seconds:.2f} s" + ", WITH DIFFERENT IDS" * (len(ids) > 1)

        for _ in range(options.rounds):
            thing, label = discover()
            first = min(
                s["at"] for r in fleet.robots for s in r.seen if s["version"] >= label["version"]
            )
            print("From the first robot to the last:", agreed(thing, label, first), flush=True)
        for host in (fleet.manager, *fleet.hosts):
            host.lose(options.loss)
        for _ in range(options.rounds):
            network.plug(fleet.hosts[2], False)
            cut = time.monotonic()
            thing, label = discover()
            time.sleep(max(0, cut + options.apart - time.monotonic()))
            network.plug(fleet.hosts[2], True)
            print(
                "From the end of a partition:", agreed(thing, label, time.monotonic()), flush=True
            )


if __name__ == "__main__":
    main()
