"""Measures the CPU time of a key frame on the two walks, with each built-in objects profile.

    python -m benchmarks.rooms.timing DATA CACHE

Both have the same detector, so it is timed on every twentieth frame, and its cached outputs are
used for the rest. All else runs on every frame, on one thread: boxes, embedder, learning and names.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.outputs import cache_in
from benchmarks.rooms.recordings import TOPICS, Recordings, pictures
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ExtractorSettings
from owl_ros.storage.built_in import OBJECTS_V1, OBJECTS_V2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    recordings = Recordings(**vars(parser.parse_args()))
    bags = [recordings.walk(name) for name in ("kitchen", "desk")]
    values = {"threads": 1, **dict(topic.split(":=") for topic in TOPICS)}

    extractor = open_extractor(open_profile(OBJECTS_V1), ExtractorSettings.pick(values))
    sample = [pixels for bag in bags for pixels in islice(pictures(bag), 0, None, 20)]
    started = time.process_time()
    for pixels in sample:
        extractor.run(pixels)
    detector = (time.process_time() - started) / len(sample)
    print(f"The detector: {detector:.3f} s")

    cache_in(recordings.cache / "outputs", crops=False)
    for profile in (OBJECTS_V1, OBJECTS_V2):
        seconds = []
        for bag in bags:
            results = label_source(bag, {**values, "profile": profile}, print)
            seconds += np.diff([time.process_time() for _ in results]).tolist()
        print(f"A key frame with {profile}: {detector + np.mean(seconds):.3f} s", flush=True)


if __name__ == "__main__":
    main()
