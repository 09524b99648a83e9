"""Measures a manager's memory, state file and CPU time while it learns a million embeddings.

    python -m benchmarks.reliability.endurance FEATURES.npz [--count 1000000]

FEATURES.npz is from `owl embed`, and its training classes are the known ones. New objects keep
appearing, each with a random centre and the scatter of a real class. The script prints a row of a
Markdown table after each tenth of the run.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from owl_ros.arrays import unit
from owl_ros.evaluation.splits import Splits, read_splits
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners.adaptive.fitted import FittedAdaptive
from owl_ros.learning.memory.records import Evidence, Sighting
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from owl_ros.storage.profile import Profile
from owl_ros.vision.runtime.backbone import Backbone

VISIT = 30  # Frames
NEW, ALONE = 0.4, 0.05  # The shares of visits that show a new thing, and that are single photos
LATELY = 300  # Things that may be seen again
THUMBNAIL = 3000  # Bytes


def sightings(splits: Splits) -> Iterator[Sighting]:
    """Yields synthetic sightings without end. All are evidence, the worst case for a manager."""
    rng, train = np.random.default_rng(0), splits.examples.train
    classes = [unit(train.x[train.y == name]) for name in splits.examples.names]
    scatters = [points - points.mean(axis=0) for points in classes]
    length = np.mean([np.linalg.norm(points.mean(axis=0)) for points in classes])
    things: list[tuple[np.ndarray, np.ndarray]] = []
    frames = count()
    for visit in count(1):
        if not things or rng.random() < NEW:
            centre = length * unit(rng.standard_normal(train.x.shape[1]))
            things = [*things, (centre, scatters[visit % len(scatters)])][-LATELY:]
            centre, scatter = things[-1]
        else:
            centre, scatter = things[rng.integers(len(things))]
        if alone := rng.random() < ALONE:
            offsets = scatter[rng.integers(len(scatter), size=VISIT)]
        else:
            offsets = np.linspace(*scatter[rng.choice(len(scatter), 2, replace=False)], VISIT)
        for point in unit(centre + offsets):
            stamp, track = next(frames) * 10**9 // 30, 0 if alone else visit
            yield Sighting(point.copy(), stamp, track, thumbnail=rng.bytes(THUMBNAIL))


def resident_mb() -> float:
    """Returns this process's resident memory, in megabytes."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    parser.add_argument("--count", type=int, default=1_000_000)
    options = parser.parse_args()
    splits = read_splits(options.features, print)
    calibration = FittedAdaptive.calibrate(Fitting(splits.examples, 0), Variant())
    space = {"name": "features", "weights_sha256": "", "size": 1, "graph": ""}
    backbone = Backbone(**space, mean=(0, 0, 0), std=(1, 1, 1), width=splits.test.x.shape[1])
    profile = Profile(Path(), [backbone], splits.examples, {"adaptive": calibration})
    stream, tenth = sightings(splits), options.count // 10

    print(
        "| Embeddings | Classes | Ids used | Memory | File | CPU time for each |\n"
        + "|---" * 6
        + "|"
    )
    with TemporaryDirectory() as folder, threadpool_limits(1, "blas"):
        state = Path(folder, "s.db")
        with closing(LearningSession(profile, ManagerSettings.parse({}), state)) as session:
            for done in range(tenth, options.count + 1, tenth):
                started = time.process_time()
                for sighting in islice(stream, tenth):
                    session.learn_from(Evidence(1, [sighting]))
                memory, seconds = session.memory, time.process_time() - started
                print(
                    f"| {done:,} | {len(memory.discovered()):,} "
                    f"| {memory.next_discovered_id() - FIRST_DISCOVERED_ID:,} "
                    f"| {resident_mb():.0f} MB | {state.stat().st_size / 1e6:.0f} MB "
                    f"| {1000 * seconds / tenth:.2f} ms |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
