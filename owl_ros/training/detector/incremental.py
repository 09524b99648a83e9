"""Teaching a network its first classes, and each later set."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from owl_ros.learning.verdicts import UNKNOWN_NAME
from owl_ros.terminal import progress
from owl_ros.training.detector.config import DetectorConfig
from owl_ros.training.detector.data import exemplars
from owl_ros.training.detector.data.samples import IGNORED, MOST_VIEWS, Sample, names_in, with_views
from owl_ros.training.detector.model import anchors
from owl_ros.training.detector.model.network import Network
from owl_ros.training.detector.stages import Stages
from owl_ros.vision.image.boxes import iou
from owl_ros.vision.objects.detectors.trained import detect
from owl_ros.vision.regions import Queries

_LATER_RATE, _STABLE_RATE = 0.4, 0.1  # Of the first fit's
_EXEMPLAR_VIEWS = 2
_MOST_OLD = 5  # Views for each new one. A few new pictures are repeated, or they would drown.
_SURE, _POSSIBLE = 0.4, 0.1  # Scores
_LENIENT = 0.7  # The lead over "unknown". A missed box of an old class would be unlearned.
_TAKEN = 0.5  # IoU


def untrained(width: int, config: DetectorConfig) -> Network:
    return Network(
        width, torch.from_numpy(anchors.embed([UNKNOWN_NAME], config.anchors)[0]), config
    )


def grow(
    stages: Stages, samples: Sequence[Sample], kept: Sequence[Sample], views: int = MOST_VIEWS
) -> list[Sample]:
    """Registers, trains and stabilises (§3.4). `kept` are the old exemplars. Gives the new set.

    The paper trains on the new pictures alone, in which old classes count as background. To
    `rehearse` is to let the network box those itself, and to mix the old exemplars in.
    """
    network, grids, config = stages.network, stages.grids, stages.network.head.config
    old, labelled = network.names, names_in(samples)
    new = [name for name in labelled if name not in old]
    if rehearses := bool(old) and config.rehearse:
        samples = _completed(stages, samples, set(old) - set(labelled))
    if new:
        network.register(new, torch.from_numpy(anchors.embed(new, config.anchors)))

    seen = with_views(samples, views)
    rehearsed = with_views(kept, min(views, _EXEMPLAR_VIEWS)) if rehearses else []
    grids.compute(seen + rehearsed)
    seen = seen * max(len(rehearsed) // (_MOST_OLD * len(seen)), 1) + rehearsed
    stages.train_proposer(seen, _LATER_RATE if old else 1)
    stages.train_head(seen, _LATER_RATE if old else 1)

    if rehearses:
        kept = _completed(stages, kept, new)
    known = [name for name in old if name not in labelled]
    balanced = exemplars.choose(kept, known, config.seed)
    balanced += exemplars.choose([*samples, *kept], labelled, config.seed)
    balanced = list(dict.fromkeys(balanced))
    if old and config.stabilise:
        grids.compute(seen := with_views(balanced, min(views, _EXEMPLAR_VIEWS)))
        if not rehearses:
            stages.train_proposer(seen, _STABLE_RATE)
        stages.train_head(seen, _STABLE_RATE, "Stabilising")
    return balanced


def _completed(stages: Stages, samples: Sequence[Sample], names: Collection[str]) -> list[Sample]:
    """With the network's own boxes of these classes. Where it is unsure, nothing is learned."""
    if not names:
        return list(samples)
    network, completed = stages.network, []
    stages.grids.compute(samples)
    for sample in progress(samples, "Boxing the other classes", len(samples)):
        outputs = network.run(stages.grids([sample]))
        found = detect(outputs, Queries(network.names, (), _POSSIBLE), 1, _LENIENT)
        best = np.array(network.names, object)[found.known_scores.argmax(axis=1)]
        free = (iou(found.boxes, sample.boxes[sample.names != IGNORED]) < _TAKEN).all(axis=1)
        rows = np.isin(best, list(names)) & free
        said = np.where(found.known_scores.max(axis=1) >= _SURE, best, IGNORED)
        completed.append(sample.with_boxes(found.boxes[rows], said[rows]))
    return completed
