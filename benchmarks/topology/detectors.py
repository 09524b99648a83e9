"""Trains and tests detectors as `owl fit` does, in this process, with a shared cache on disk."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from owl_ros.evaluation.detection import Scores, score
from owl_ros.evaluation.matching import SCORE_FLOOR, Predictions, Truth
from owl_ros.sources.boxed import read_scenes
from owl_ros.storage.profile import sha256
from owl_ros.terminal import warn
from owl_ros.training import hub
from owl_ros.training.datasets import DEFAULT_BACKBONE
from owl_ros.training.detector import incremental
from owl_ros.training.detector.calibration import MIN_OBJECTNESS
from owl_ros.training.detector.config import DetectorConfig
from owl_ros.training.detector.data.feature_cache import FeatureCache
from owl_ros.training.detector.data.samples import IGNORED, Sample, read_samples
from owl_ros.training.detector.model import trunk
from owl_ros.training.detector.model.network import Network
from owl_ros.training.detector.stages import Stages
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.objects.detectors.trained import detect
from owl_ros.vision.regions import Queries

_HELD_OUT = 6  # With --validate, one train picture in this many is held out.


class Data:
    """A data set with boxes. With `validate`, the last sixth of train replaces the test split.

    Attributes:
        train, test: The samples.
        sizes, truths: Each test picture's width and height in pixels, and its true objects.
        views: The most augmented views of a train picture.
    """

    def __init__(self, folder: Path, validate: bool, views: int) -> None:
        train, test = (
            sorted(read_scenes(folder, split, warn)[1], key=lambda scene: scene.path)
            for split in ("train", "")
        )
        if validate:
            train, test = train[: -len(train) // _HELD_OUT], train[-len(train) // _HELD_OUT :]
        self.train, self.test = (read_samples(scenes, (), warn) for scenes in (train, test))
        self.sizes = [read_picture(scene.path).shape[1::-1] for scene in test]
        self.truths = [Truth.of(scene, *size) for scene, size in zip(test, self.sizes, strict=True)]
        self.views = views

    def task(self, names: Collection[str]) -> list[Sample]:
        """The train pictures that show these classes, with no other boxes."""
        return [_only(sample, names) for sample in self.train if set(sample.names) & set(names)]


def _only(sample: Sample, names: Collection[str]) -> Sample:
    """Drops the boxes of other classes, as if they had never been labelled."""
    kept = np.isin(sample.names, [*names, IGNORED])
    return replace(sample, boxes=sample.boxes[kept], names=sample.names[kept])


@dataclass(frozen=True)
class Result:
    """A detector's known classes, its predictions for each test picture, and their scores."""

    names: Sequence[str]
    pairs: list[tuple[Truth, Predictions]]
    scores: Scores

    def map(self, names: Collection[str]) -> float:
        """The mAP of these classes, in percent."""
        return 100 * np.mean([ap for name, ap in self.scores.ap.items() if name in names])

    def a_ose_at(self, recall: float) -> int:
        """The A-OSE at the highest threshold that still gives this known recall, by bisection."""
        low, high, scores = SCORE_FLOOR, 1.0, self.scores
        for _ in range(9):
            middle = (low * high) ** 0.5
            raised = [(t, replace(f, score=f.score * (f.score >= middle))) for t, f in self.pairs]
            if (tried := score(raised, self.names)).known_recall_large >= recall:
                low, scores = middle, tried
            else:
                high = middle
        return scores.a_ose


class Runner:
    """Trains and tests detectors on one backbone. `folder` caches features and checkpoints."""

    def __init__(self, folder: Path) -> None:
        self._scratch, self._checkpoints = TemporaryDirectory(), folder / "checkpoints"
        weights, graph = hub.fetch(DEFAULT_BACKBONE), Path(self._scratch.name, "backbone.onnx")
        network = trunk.load(DEFAULT_BACKBONE, weights, trunk.SIZE)
        backbone = trunk.write(network, DEFAULT_BACKBONE, sha256(weights / hub.WEIGHTS), graph)
        self.cache = FeatureCache(backbone, graph, "cpu", folder)

    def learn(self, data: Data, config: DetectorConfig, *tasks: Collection[str]):
        """Trains one network on each set of classes in turn, and yields it after each."""
        network, kept = incremental.untrained(self.cache.backbone.width, config), []
        for names in tasks:
            stages = Stages(network, self.cache, self._checkpoints)
            kept = incremental.grow(stages, data.task(names), kept, data.views)
            yield network

    def test(self, network: Network, data: Data) -> Result:
        """Scores the network with the shipped thresholds, as an agent that has learned nothing."""
        self.cache.compute(data.test)
        names, pairs = network.names, []
        min_objectness = MIN_OBJECTNESS if network.head.config.unknown_class else np.inf
        for sample, size, truth in zip(data.test, data.sizes, data.truths, strict=True):
            outputs = dict(network.run(self.cache([sample])))
            outputs["unknown"] *= network.head.config.unknown_class
            found = detect(outputs, Queries(names, (), SCORE_FLOOR), min_objectness)
            ids, best = found.known_scores.argmax(axis=1), found.known_scores.max(axis=1)
            known = best >= SCORE_FLOOR
            labels = np.where(known, ids, -1), np.take(names, ids)
            boxes, scores = found.boxes * np.tile(size, 2), np.where(known, best, found.objectness)
            pairs.append((truth, Predictions(boxes, *labels, scores)))
        return Result(names, pairs, score(pairs, names))
