"""Derives the constants of the built-in `frames` profile, and measures the shipped profile.

    python -m benchmarks.frames.built_in IMAGENET_1K COIL

IMAGENET_1K holds one picture of each class, named WNID_anything.jpg. COIL has class folders.
The constants belong in owl_ros/storage/built_in.json.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from owl_ros.arrays import unit
from owl_ros.learning.known import linear
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.learners import LEARNERS, Calibration
from owl_ros.learning.learners.adaptive.pseudo_unknowns import PseudoUnknowns
from owl_ros.learning.learners.towl.tuning import tune
from owl_ros.learning.learners.towl.two_stage import TwoStage
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.folder import find_pictures
from owl_ros.storage.built_in import RECIPES
from owl_ros.training import export, hub
from owl_ros.vision.frames.extractor import FrameExtractor
from owl_ros.vision.image.decoding import read_picture


def embed(extractor: FrameExtractor, files: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    """Returns each picture's embedding, and its best known-class score."""
    embeddings, scores = zip(*(extractor.embed(read_picture(f)) for f in files), strict=True)
    return np.vstack(embeddings), np.vstack(scores).max(axis=1)


def rejected_views(extractor: FrameExtractor, coil: Path, threshold: float) -> Labelled:
    """Returns the embeddings of the COIL photos that score below `threshold`, by object."""
    files = find_pictures(coil)
    embeddings, scores = embed(extractor, files)
    return Labelled(embeddings, np.array([f.parent.name for f in files]))[scores < threshold]


def paper_constants(learner: type[TwoStage], views: Labelled, threshold: float) -> dict:
    """Tunes the constants and the gate of one of the paper's learners, as `owl fit` does."""
    no_head = {"weights": np.zeros((2, views.x.shape[1])), "bias": np.zeros(2)}
    candidates = learner.candidates(
        Examples((), views[:0], views), Calibration({"threshold": 1.0}, arrays=no_head)
    )
    tuned = tune(candidates, "svm5", np.random.default_rng(0))
    return {"constants": {**tuned.constants, "threshold": threshold}, "gate": vars(tuned.gate)}


def adaptive_constants(views: Labelled, threshold: float) -> dict:
    """Measures the `adaptive` learner's constants as `owl fit` does, but without whitening.

    The network's head alone decides whether a picture is of a known class.
    """
    classes = [unit(views.x[views.y == name]) for name in np.unique(views.y)]
    means = unit(np.stack([points.sum(axis=0) for points in classes]))
    rivals = [np.delete(p @ means.T, i, axis=1).max(axis=1) for i, p in enumerate(classes)]
    thresholds = PseudoUnknowns(classes, np.concatenate(rivals)).discovery_thresholds()
    head = {"threshold": threshold, "sure": 0.0, "known_reach": 0.0}
    return {"constants": {**head, "softness": thresholds["clear"] / 3, **thresholds}}


def accuracy(files: list[Path], true_ids: range) -> dict[str, float]:
    """Runs `owl label`, and returns the shares of pictures that are right and that are rejected."""
    with TemporaryDirectory() as folder:
        for file in files:
            (Path(folder) / file.name).symlink_to(file.resolve())
        command = [Path(sys.executable).with_name("owl"), "label", folder, "--json"]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    labels = {line["source"]: line["labels"][0] for line in map(json.loads, lines)}
    ids = np.array([labels[file.name]["class_id"] for file in files])
    rejected = [labels[file.name]["kind"] != "known" for file in files]
    return {"right": float(np.mean(ids == true_ids)), "rejected": float(np.mean(rejected))}


def least_agreement(profile, extractor: FrameExtractor, files: list[Path]) -> float:
    """Returns the lowest cosine between a picture's ONNX and PyTorch embeddings."""
    recipe = RECIPES["frames"]
    network = export.load(hub.fetch(recipe.model, recipe.revision), recipe.size)
    with torch.no_grad():
        batches = (profile.backbones[0].preprocess(read_picture(file)) for file in files)
        expected = np.vstack([network(torch.from_numpy(batch))[0] for batch in batches])
    return float((unit(embed(extractor, files)[0]) * unit(expected)).sum(axis=1).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path)
    parser.add_argument("coil", type=Path)
    arguments = parser.parse_args()

    profile = open_profile("frames")
    extractor = open_extractor(profile, ExtractorSettings.parse({"device": "cpu"}))
    files = sorted(find_pictures(arguments.imagenet))  # Sorted WNIDs are the network's class order.
    threshold = linear.threshold(embed(extractor, files[0::2])[1])
    views = rejected_views(extractor, arguments.coil, threshold)
    derived = {"adaptive": adaptive_constants(views, threshold)}
    for name, learner in LEARNERS.items():
        if issubclass(learner, TwoStage):
            derived[name] = paper_constants(learner, views, threshold)
    result = {
        "derived": derived,
        "held-out half": accuracy(files[1::2], range(1, 1000, 2)),
        "least cosine to PyTorch": least_agreement(profile, extractor, files[1::2]),
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
