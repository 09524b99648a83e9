"""Measures the open-world metric of the built-in `frames` profile on streams of photos.

    python -m benchmarks.frames.photo_stream IMAGENET_1K COIL CACHE

Half of a stream is one picture of each odd-numbered ImageNet class. The other half is 50 photos
each of ten COIL objects.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.frames.coil import Coil, draw
from owl_ros.learning import Kind
from owl_ros.learning.metrics import owm
from owl_ros.pipeline.profiles import open_profile
from owl_ros.sources.folder import find_pictures
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.pictures import shrink


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("imagenet", "coil", "cache"):
        parser.add_argument(name, type=Path)
    options, profile = parser.parse_args(), open_profile("frames")
    coil = Coil(options.coil, options.cache, profile)
    files = sorted(find_pictures(options.imagenet))  # Sorted WNIDs are the network's class order.
    known = [(f"{i}", i, shrink(read_picture(files[i]), 224, 224)) for i in range(1, 1000, 2)]
    for learning in (True, False):
        figures = []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            new = [
                (f"obj{thing}-{angle}", -1, coil.photo(thing, angle))
                for thing in draw("report", seed)[1]
                for angle in 5 * rng.permutation(72)[:50]
            ]
            stream = [(known + new)[row] for row in rng.permutation(len(known + new))]
            clips = ((f"photo-{name}", [pixels]) for name, _, pixels in stream)
            _, given, memory = coil.play(clips, profile, learning=learning, track_similarity=1)
            things = np.array([name.partition("-")[0] for name, _, _ in stream])[500:]
            true, given = np.array([class_id for _, class_id, _ in stream])[500:], given[500:]
            misnamed = np.mean([Kind.of(class_id) is Kind.KNOWN for class_id in given[true < 0]])
            figures.append([owm(things, true, given), misnamed, len(memory.discovered())])
        score, misnamed, classes = np.mean(figures, axis=0)
        print(f"Learning {learning}: OWM {score:.3f}, {classes:.0f} classes, and a known name on "
              f"{misnamed:.0%} of the new objects' photos")  # fmt: skip


if __name__ == "__main__":
    main()
