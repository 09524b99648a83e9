"""Measures how fast each `quality` labels every frame of `kitchen`, against OWL-ViT in PyTorch.

    python -m benchmarks.rooms.timing DATA CACHE [QUALITY ...]

The agent's time has all its work: detector, embedder, tracking, learning and names. The baseline
is the network alone. A machine's speed drifts, so they take turns. Nothing else should be running.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.rooms import bags
from benchmarks.rooms.recordings import Recordings
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.profiles import open_profile
from owl_ros.training.eager import eager_network
from owl_ros.vision.runtime.session import allowed_cores

TURN = 20  # Frames of the agent for each one of the baseline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("qualities", nargs="*", default=["fast", "auto", "best"])
    options = parser.parse_args()
    bag = Recordings(options.data, options.cache).walk("kitchen")
    values = {"mode": "objects", "image_topic": bags.COLOUR}
    baseline = eager_network(open_profile("objects"), "cpu", allowed_cores())

    for quality in options.qualities:
        results, own, bare = label_source(bag, {**values, "quality": quality}, print), [], []
        baseline(next(results).frame.pixels)  # Both start up.
        started = time.perf_counter()
        for index, result in enumerate(results):
            own.append(time.perf_counter() - started)
            if index % TURN == 0:
                started = time.perf_counter()
                baseline(result.frame.pixels)
                bare.append(time.perf_counter() - started)
            started = time.perf_counter()
        print(
            f"{quality}: {np.mean(own):.3f} s a frame. The baseline takes {np.mean(bare):.3f} s, "
            f"which is {np.mean(bare) / np.mean(own):.2f} times as long.",
            flush=True,
        )


if __name__ == "__main__":
    main()
