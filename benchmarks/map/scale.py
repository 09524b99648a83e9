"""Times an update, a save and a search of a map with 10,000 objects.

    python -m benchmarks.map.scale DATA CACHE

The map of `kitchen` is copied over a grid of rooms, and the walk is then mapped into it again.
"""

import argparse
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.map.descriptions import DESCRIPTIONS
from benchmarks.map.runs import values_for
from benchmarks.outputs import cache_in
from benchmarks.rooms.recordings import Recordings
from owl_ros.pipeline.map.listing import Query
from owl_ros.pipeline.map.mapper import Mapper
from owl_ros.pipeline.map.search import find
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.profiles import open_profile
from owl_ros.pipeline.suggestions import picture_namer_of
from owl_ros.storage.state import StateFile

OBJECTS, PITCH = 10_000, 5.0  # The pitch of the rooms is in metres.


def timed(owner: type, name: str) -> list[float]:
    """Patches a method, and returns a list that collects the milliseconds of each call."""
    method, milliseconds = getattr(owner, name), []

    def call(*arguments: object) -> object:
        started = time.perf_counter()
        result = method(*arguments)
        milliseconds.append(1000 * (time.perf_counter() - started))
        return result

    setattr(owner, name, call)
    return milliseconds


def report(title: str, milliseconds: list[float]) -> None:
    median, high = np.quantile(milliseconds, [0.5, 0.95])
    print(f"{title}: median {median:.1f} ms, 95th percentile {high:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    recordings, profile = Recordings(**vars(parser.parse_args())), open_profile("objects")
    cache_in(recordings.cache / "outputs")
    with TemporaryDirectory() as folder:
        bag, state = recordings.walk("kitchen"), Path(folder, "state.db")
        list(map(id, label_source(bag, values_for(state), print)))
        with closing(StateFile(state, profile)) as file:
            memory, originals = file.memory, list(file.memory.objects.values())
            rooms = (
                PITCH * np.array([x, y, 0]) for x, y in product(range(-10, 11), repeat=2) if x or y
            )
            copies = (
                replace(entry, centre=entry.centre + at) for at in rooms for entry in originals
            )
            for entry in islice(copies, OBJECTS - len(originals)):
                memory.last_object_id += 1
                memory.objects[memory.last_object_id] = replace(
                    entry, object_id=memory.last_object_id
                )
            file.save()
        print(f"{len(memory.objects)} objects take {state.stat().st_size / 1e6:.0f} MB")

        updates, saves = timed(Mapper, "update"), timed(StateFile, "save")
        list(map(id, label_source(bag, values_for(state), print)))
    report("An update", updates)
    report("A save", saves)

    namer, searches = picture_namer_of(profile, ""), []
    for text in (text for text in DESCRIPTIONS.values() if " " in text):
        started = time.perf_counter()
        find(memory, Query(text, max_results=10), namer)
        searches.append(1000 * (time.perf_counter() - started))
    print(f"The first search, which loads the text network: {searches[0]:.0f} ms")
    report("A search by a new text", searches[1:])


if __name__ == "__main__":
    main()
