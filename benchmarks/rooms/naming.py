"""Measures how often a suggested name is right, for the detector's guess and for the namer's.

    python -m benchmarks.rooms.naming DATA CACHE

The namer is the network that names an object from its thumbnails.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.objects.coco import KNOWN, VOC
from benchmarks.outputs import cache_in
from benchmarks.rooms.layout import STYLES
from benchmarks.rooms.patrol_scores import match
from benchmarks.rooms.recordings import PATROL_CLASSES, TOPICS, Recordings
from owl_ros.evaluation.matching import Matching
from owl_ros.pipeline.box_dataset import label_scenes
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.profiles import open_profile
from owl_ros.sources.boxed import read_scenes
from owl_ros.vision.objects.detectors.owlvit.word_scores import WordScorer
from owl_ros.vision.regions import Queries
from owl_ros.vision.text.naming import PictureNamer
from owl_ros.vision.text.words import name_key

# Model-labelled: the names that are right for each of the patrol's report objects
RIGHT = {
    "b_toy_airplane": "toy,airplane",
    "bleach_cleanser": "bottle,detergent",
    "c_cups": "cup",
    "g_cups": "cup",
    "c_lego_duplo": "toy,brick,block",
    "f_lego_duplo": "toy,brick,block",
    "large_clamp": "clamp,clip",
    "mug": "mug,cup",
    "phillips_screwdriver": "screwdriver",
    "racquetball": "ball",
    "tennis_ball": "ball",
    "skillet_lid": "lid",
    "sugar_box": "box,carton,packet",
    "tuna_fish_can": "can",
    "wood_block": "block,plank,wood",
}  # Any other's is its own.


def on_patrol(recordings: Recordings, namer: PictureNamer) -> Iterator[list[bool]]:
    """Yields whether the detector's commonest guess and the namer's guess are right.

    There is one pair for each kind of object in one patrol of each room.
    """
    values = {"mode": "objects", "classes": PATROL_CLASSES, "learning": False}
    values |= dict(topic.split(":=") for topic in TOPICS)
    for room in STYLES:
        bag, truth = recordings.patrol(room, "report", 0)
        lines, views = [], defaultdict(list)
        for result in label_source(bag, values, print):
            regions = result.regions
            rows = zip(regions.boxes, regions.suggested_names, regions.thumbnails, strict=True)
            lines.append({"labels": [{"box": box, "view": view} for box, *view in rows]})
        for sighting in match(truth, lines):
            if sighting.counts and sighting.label:
                views[sighting.kind].append(sighting.label["view"])
        for kind, seen in views.items():
            own, thumbnails = zip(*seen, strict=True)
            guesses = Counter(own).most_common(1)[0][0], namer.suggest(thumbnails, PATROL_CLASSES)
            yield [guess in RIGHT.get(kind, kind).split(",") for guess in guesses]


def on_coco(coco: Path, namer: PictureNamer) -> Iterator[list[bool]]:
    """Yields whether the detector's guess and the namer's guess are right, from one view.

    There is one pair for each large unknown object that is found in the test pictures and has a
    word in the built-in vocabulary.
    """
    profile, scenes = open_profile("objects"), read_scenes(coco, "test", print)[1]
    names = {name_key(thing.name): thing.name for scene in scenes for thing in scene.things}
    scorer = WordScorer(
        profile.detector.text_encoder(profile.folder), Queries(tuple(names.values())), ()
    )
    values = {"mode": "objects", "classes": VOC, "learning": False, "never_learn": ""}
    for truth, found, result in label_scenes(scenes, values, print):
        matching = Matching.of(truth, found, set(map(name_key, KNOWN)))
        new = matching.is_right & (matching.said == "")
        for row, thing in zip(matching.rows[new], matching.objects[new], strict=True):
            family = scorer.family(names[truth.names[thing]])
            if truth.large[thing] and len(family) > 1:  # There is a built-in word for it.
                own = result.regions.suggested_names[row]
                guesses = own, namer.suggest([result.regions.thumbnails[row]], KNOWN)
                yield [guess in family for guess in guesses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    recordings, profile = Recordings(**vars(parser.parse_args())), open_profile("objects")
    cache_in(recordings.cache / "outputs")
    namer = PictureNamer(profile.folder, profile.detector.namer, ())
    trials = {
        "Patrol": on_patrol(recordings, namer),
        "COCO": on_coco(recordings.data / "coco", namer),
    }
    for title, trial in trials.items():
        detector, network = np.mean(right := list(trial), axis=0)
        print(f"{title}, of {len(right)}: detector {detector:.0%}, namer {network:.0%}", flush=True)


if __name__ == "__main__":
    main()
