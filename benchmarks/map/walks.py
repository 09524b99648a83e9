"""Scores the object map on the hand-held walks, and measures what it adds to a key frame's time.

    python -m benchmarks.map.walks DATA CACHE

The detector is timed on every twentieth frame, and its cached outputs are used for the rest. All
else runs on every frame.
"""

import argparse
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.map import scores
from benchmarks.map.runs import values_for
from benchmarks.outputs import cache_in
from benchmarks.rooms.recordings import Recordings, pictures
from benchmarks.rooms.walk_scores import RADIUS
from owl_ros.learning.memory.objects import ObjectEvent
from owl_ros.pipeline.map.listing import Query
from owl_ros.pipeline.map.search import find
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.pipeline.suggestions import picture_namer_of
from owl_ros.settings import ExtractorSettings
from owl_ros.storage.state import read_map


def run(bag: Path, values: dict) -> tuple[float, float, Counter]:
    """Returns the CPU seconds of a frame, those of indexing the pictures, and the events."""
    times, events = [], Counter()
    for result in label_source(bag, values, print):
        times.append(time.process_time())
        events.update(e.change.name for e in result.events if isinstance(e, ObjectEvent))
    return np.diff(times).mean(), (time.process_time() - times[-1]) / len(times), events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    recordings, profile = Recordings(**vars(parser.parse_args())), open_profile("objects")
    bags = {name: recordings.walk(name) for name in ("kitchen", "desk")}
    extractor = open_extractor(profile, ExtractorSettings.pick({"threads": 1}))
    sample = [pixels for bag in bags.values() for pixels in islice(pictures(bag), 0, None, 20)]
    started = time.process_time()
    for pixels in sample:
        extractor.run(pixels)
    detector = (time.process_time() - started) / len(sample)

    cache_in(recordings.cache / "outputs", crops=False)
    namer = picture_namer_of(profile, "")
    for name, bag in bags.items():
        with TemporaryDirectory() as folder:
            plain, _, _ = run(
                bag, values_for(Path(folder, "plain.db"), map_frame="", depth_topic="")
            )
            mapped, indexing, events = run(bag, values_for(Path(folder, "map.db"), masks=True))
            memory = read_map(Path(folder, "map.db"))
        print(
            f"{name}: a key frame takes {detector + plain:.3f} s without depth, and "
            f"{detector + mapped:.3f} s with masks and the map, plus {indexing:.3f} s for pictures"
        )
        print(f"{len(memory.objects)} entries, and the events {dict(events)}")
        things = list(recordings.inventory(name).items())
        for text, place in things:
            found = [each.to_json() for each in find(memory, Query(text), namer).objects]
            apart = [np.linalg.norm(o["position"] - place) for o in found if scores.is_scored(o)]
            near = sorted(round(100 * metres) for metres in apart if metres <= RADIUS)
            is_first = scores.is_first(text, found, things)
            print(f"  {text}: entries at {near} cm, found first: {is_first}")


if __name__ == "__main__":
    main()
