"""Fits the calibration of scores for one `quality` of the objects profile, into the package.

    python -m benchmarks.rooms.fit_confidence DATA CACHE QUALITY

It learns from COCO's train pictures, with VOC's classes known, and from the tuning patrols.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.objects.coco import KNOWN
from benchmarks.outputs import cache_in
from benchmarks.rooms.layout import FIRST_FURNITURE_ID, STYLES
from benchmarks.rooms.recordings import PATROL_CLASSES, SEEDS, Recordings, pictures
from owl_ros import storage
from owl_ros.evaluation.matching import Truth
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.boxed import read_scenes
from owl_ros.storage.built_in import OBJECTS, RECIPES
from owl_ros.vision.image.boxes import inside, iou
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.objects.detectors.owlvit.confidence import Confidence, Perceptron
from owl_ros.vision.objects.detectors.owlvit.detector import OwlVitDetector
from owl_ros.vision.objects.detectors.owlvit.proposals import propose
from owl_ros.vision.regions import Queries
from owl_ros.vision.text.words import name_key

MIN_SCORE = 0.4
# COCO labels 80 kinds of object, so a box that matches none may still be right. As a negative it
# counts for this much, unless it is a piece of a labelled unknown object, or lies around one.
UNLABELLED_WEIGHT = 0.3
PATROL_WEIGHT = 0.5
UNKNOWN, FURNITURE = -1, -2  # Besides the positions of the known classes


@dataclass(frozen=True, eq=False)
class Picture:
    """A training picture, with its known classes and its ground-truth boxes."""

    pixels: np.ndarray
    classes: tuple[str, ...]
    boxes: np.ndarray  # (n, 4) true boxes, in pixels
    labels: np.ndarray  # (n,)
    is_complete: bool  # Every object has a box.


def training_pictures(recordings: Recordings) -> Iterator[Picture]:
    """Yields COCO's train pictures, and then every second frame of the tuning patrols."""
    positions = {name_key(name): position for position, name in enumerate(KNOWN)}
    for scene in read_scenes(recordings.data / "coco", "train", print)[1]:
        truth = Truth.of(scene, 0, 0)
        labels = np.array([positions.get(name, UNKNOWN) for name in truth.names], int)
        yield Picture(read_picture(scene.path), tuple(KNOWN), truth.boxes, labels, False)
    for room in STYLES:
        for seed in SEEDS["tuning"]:
            bag, truth = recordings.patrol(room, "tuning", seed)
            for pixels, frame in list(zip(pictures(bag), truth["frames"], strict=True))[::2]:
                boxes = np.reshape([each["box"] for each in frame["boxes"]], (-1, 4))
                ids = np.array([each["object_id"] for each in frame["boxes"]])
                labels = np.where(ids >= FIRST_FURNITURE_ID, FURNITURE, UNKNOWN)
                yield Picture(pixels, PATROL_CLASSES, boxes, labels, True)


def matches(overlaps: np.ndarray) -> np.ndarray:
    """Matches rows to columns greedily, and returns each row's column, or −1 for none.

    Each row in turn takes the free column that it overlaps most, if their IoU is at least 0.5.
    """
    free, found = np.pad(overlaps, ((0, 0), (0, 1))), []
    for row in free:
        found.append(int(row.argmax()) if row.max() >= 0.5 else -1)
        free[:, found[-1]] = 0
    return np.array(found, int)


def examples(recordings: Recordings, quality: str) -> tuple[list, list]:
    """Returns the training examples for the known and for the unknown proposals.

    Each of the two lists has one (features, targets, weights) for each picture.
    """
    profile = open_profile(OBJECTS)
    extractor = open_extractor(profile, ExtractorSettings(quality=quality, threads=1))
    head = OwlVitDetector(
        profile.detector.text_encoder(profile.folder), (), RECIPES[OBJECTS].min_objectness
    )
    as_known, as_unknown = [], []
    for picture in training_pictures(recordings):
        found = head.score(extractor.run(picture.pixels)[0], Queries(picture.classes, ("person",)))
        known, unknown = propose(found)
        boxes, true = found.boxes * np.tile(picture.pixels.shape[1::-1], 2), picture.boxes
        weight = PATROL_WEIGHT if picture.is_complete else 1.0

        agree = found.raw.known[known.rows].argmax(axis=1)[:, None] == picture.labels
        right = matches(iou(boxes[known.rows], true) * agree) >= 0
        as_known.append((known.features, right, np.full(len(right), weight)))

        boxes, new = boxes[unknown.rows], true[picture.labels == UNKNOWN]
        label = np.append(picture.labels, FURNITURE - 1)[matches(iou(boxes, true))]
        is_piece = (inside(boxes, new) > 0.8).any(axis=1) | (iou(boxes, true) > 0.3).any(axis=1)
        is_sure = (label == UNKNOWN) | is_piece | picture.is_complete
        weights = weight * np.where(is_sure, 1, UNLABELLED_WEIGHT)
        counts = (label < 0) & (label != FURNITURE)  # The others are neither new nor wrong.
        as_unknown.append((unknown.features[counts], label[counts] == UNKNOWN, weights[counts]))
    return as_known, as_unknown


def fit(pictures: list) -> Perceptron:
    """Fits a perceptron to one list from `examples`, with the scaling folded into its weights."""
    features, targets, weights = map(np.concatenate, zip(*pictures, strict=True))
    scaler = StandardScaler().fit(features)
    network = MLPClassifier((16,), alpha=0.3, max_iter=500, random_state=0)
    network.fit(scaler.transform(features), targets, sample_weight=weights)
    hidden = network.coefs_[0].T / scaler.scale_
    hidden = np.c_[hidden, network.intercepts_[0] - hidden @ scaler.mean_]
    output = np.append(network.coefs_[1], network.intercepts_[1])
    return Perceptron(hidden=hidden.round(4).tolist(), output=output.round(4).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("quality", choices=["fast", "balanced", "best"])
    options, recipe = parser.parse_args(), RECIPES[OBJECTS]
    recordings = Recordings(options.data, options.cache)
    cache_in(recordings.cache / "outputs")
    known, unknown = map(fit, examples(recordings, options.quality))
    confidence = Confidence(known=known, unknown=unknown, min_score=MIN_SCORE)
    out = Path(storage.__file__).with_name(recipe.presets.get(options.quality, recipe).calibration)
    out.write_text(confidence.model_dump_json() + "\n")


if __name__ == "__main__":
    main()
