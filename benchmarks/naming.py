"""How often a suggested name is right: the detector's own guess, and the naming network's.

    python -m benchmarks.naming COCO CACHE

It takes the unknown objects that objects mode finds in COCO's test pictures, one view of each.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.objects import KNOWN, VOC
from benchmarks.outputs import cache_in
from owl_ros.evaluation.matching import Matching
from owl_ros.pipeline.profiles import open_profile
from owl_ros.pipeline.trial import label_scenes
from owl_ros.sources.boxed import read_scenes
from owl_ros.vision.objects.lexicon import Lexicon
from owl_ros.vision.objects.naming import PictureNamer
from owl_ros.vision.objects.words import plain
from owl_ros.vision.regions import Queries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("cache", type=Path)
    options = parser.parse_args()
    cache_in(options.cache)
    profile, scenes = open_profile("objects"), read_scenes(options.coco, "test", print)[1]
    names = {plain(thing.name): thing.name for scene in scenes for thing in scene.things}
    lexicon = Lexicon(profile.text, Queries(tuple(names.values())), ())
    namer, right = PictureNamer(profile.folder, profile.detector.namer, ()), []
    values = {"mode": "objects", "classes": VOC, "learning": False, "never_learn": ""}
    for truth, found, result in label_scenes(scenes, values, print):
        matching = Matching.of(truth, found, set(map(plain, KNOWN)))
        new = matching.is_right & (matching.said == "")
        for row, thing in zip(matching.rows[new], matching.objects[new], strict=True):
            family = lexicon.family(names[truth.names[thing]])
            if truth.large[thing] and len(family) > 1:  # There is a built-in word for it.
                own = result.regions.suggested_names[row]
                guesses = own, namer.suggest([result.regions.thumbnails[row]], KNOWN)
                right.append([guess in family for guess in guesses])
    detector, network = np.mean(right, axis=0)
    print(f"Of {len(right)} objects, the detector names {detector:.0%}, the namer {network:.0%}")


if __name__ == "__main__":
    main()
