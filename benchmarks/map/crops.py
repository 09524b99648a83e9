"""Measures whether the embedder groups objects better if depth masks blank their background.

    python -m benchmarks.map.crops DATA CACHE

It clusters the crops of every fourth frame at their best threshold. A crop's true class is that of
the object within 8 cm of it.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from benchmarks.map.runs import values_for
from benchmarks.outputs import cache_in
from benchmarks.rooms.layout import LAP_FRAMES, STYLES
from benchmarks.rooms.recordings import PATROL_CLASSES, Recordings
from benchmarks.rooms.walk_scores import LARGEST
from owl_ros.arrays import unit
from owl_ros.learning.metrics import b_cubed
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.image.boxes import window
from owl_ros.vision.masks.instances import resample


def crops(bag: Path, laps: list[list[tuple]], **values: object) -> Iterator[tuple]:
    """Yields (class, crop, masked crop). `laps` has each lap's objects as (class, position)."""
    values = values_for("", masks=True, learning=False, **values)
    for index, result in enumerate(label_source(bag, values, print)):
        regions, things = result.regions, laps[min(index // LAP_FRAMES, len(laps) - 1)]
        for row in range(len(regions) if index % 4 == 0 else 0):
            place = (regions.viewpoint.pose @ [*regions.positions[row, :3], 1])[:3]
            name, position = min(things, key=lambda thing: np.linalg.norm(thing[1] - place))
            if (
                np.linalg.norm(position - place) < 0.08
                and regions.positions[row, 3:].max() < LARGEST
            ):
                crop = result.frame.pixels[window(regions.boxes[row])]
                mask = resample(regions.masks[row], crop.shape[:2])
                yield name, crop, np.where(mask[..., None], crop, np.uint8(128))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    recordings, profile = Recordings(**vars(parser.parse_args())), open_profile("objects")
    cache_in(recordings.cache / "outputs")
    extractor = open_extractor(profile, ExtractorSettings.pick({"threads": 1}))
    samples = {}
    for name in ("kitchen", "desk"):
        samples[name] = crops(recordings.walk(name), [list(recordings.inventory(name).items())])
    for room in STYLES:
        bag, truth = recordings.patrol(room, "tuning", 100)
        laps = [[(thing["kind"], thing["centre"]) for thing in lap] for lap in truth["laps"]]
        samples[room] = crops(bag, laps, classes=PATROL_CLASSES)

    for title, sample in samples.items():
        names, *both = zip(*sample, strict=True)
        raw = (np.stack(list(map(extractor.embed_crop, pictures))) for pictures in both)
        plain, masked = (profile.learner().project(unit(embeddings)) for embeddings in raw)
        best = [
            max(
                b_cubed(np.array(names), fcluster(tree, t, "distance"))
                for t in np.arange(0.2, 0.9, 0.05)
            )
            for tree in (linkage(each, "average", "cosine") for each in (plain, masked))
        ]
        cosine = np.median((plain * masked).sum(axis=1))
        print(
            f"{title}: B³ {best[0]:.2f} plain, {best[1]:.2f} masked; their cosine {cosine:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
