"""Trains a detector on its first classes, and on each later set of classes."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from owl_ros.learning.verdicts import UNKNOWN_NAME
from owl_ros.terminal import progress
from owl_ros.training.detector.config import DetectorConfig
from owl_ros.training.detector.constants import C
from owl_ros.training.detector.data import exemplars
from owl_ros.training.detector.data.samples import IGNORED, MAX_VIEWS, Sample, names_in, with_views
from owl_ros.training.detector.model import anchors
from owl_ros.training.detector.model.network import Network
from owl_ros.training.detector.stages import Stages
from owl_ros.vision.image.boxes import iou
from owl_ros.vision.objects.detectors.trained import detect
from owl_ros.vision.regions import Queries


def untrained(width: int, config: DetectorConfig) -> Network:
    """Creates a network without classes, for a backbone with `width` channels."""
    [unknown_anchor] = anchors.embed([UNKNOWN_NAME], config.anchors)
    return Network(width, torch.from_numpy(unknown_anchor), config)


def grow(
    stages: Stages, samples: Sequence[Sample], kept: Sequence[Sample], views: int = MAX_VIEWS
) -> list[Sample]:
    """Adds the samples' classes to `stages.network`: registers, trains and stabilises (§3.4).

    The paper trains on the new pictures alone, in which old classes count as background. With
    `rehearse`, the network pseudo-labels those itself, and the old exemplars are mixed in.

    Args:
        kept: The exemplar pictures of the old classes. Empty for a first fit.
        views: The most augmented views of each picture.

    Returns:
        The exemplar pictures of all classes, to pass as `kept` next time.
    """
    network, cache, config = stages.network, stages.cache, stages.network.head.config
    old, labelled = network.names, names_in(samples)
    new = [name for name in labelled if name not in old]
    if rehearses := bool(old) and config.rehearse:
        samples = _pseudo_label(stages, samples, set(old) - set(labelled))
    if new:
        network.register(new, torch.from_numpy(anchors.embed(new, config.anchors)))

    inputs = with_views(samples, views)
    rehearsed = with_views(kept, min(views, C.exemplar_views)) if rehearses else []
    cache.compute(inputs + rehearsed)
    inputs = inputs * max(len(rehearsed) // (C.max_old_views * len(inputs)), 1) + rehearsed
    stages.train_proposer(inputs, C.later_rate if old else 1)
    stages.train_head(inputs, C.later_rate if old else 1)

    if rehearses:
        kept = _pseudo_label(stages, kept, new)
    known = [name for name in old if name not in labelled]
    balanced = exemplars.choose(kept, known, config.seed)
    balanced += exemplars.choose([*samples, *kept], labelled, config.seed)
    balanced = list(dict.fromkeys(balanced))
    if old and config.stabilise:
        cache.compute(inputs := with_views(balanced, min(views, C.exemplar_views)))
        if not rehearses:
            stages.train_proposer(inputs, C.stable_rate)
        stages.train_head(inputs, C.stable_rate, "Stabilising")
    return balanced


def _pseudo_label(
    stages: Stages, samples: Sequence[Sample], names: Collection[str]
) -> list[Sample]:
    """Adds the network's own boxes of these classes. A low-scoring box is added as `IGNORED`."""
    if not names:
        return list(samples)
    network, labelled_samples = stages.network, []
    stages.cache.compute(samples)
    for sample in progress(samples, "Pseudo-labelling the other classes", len(samples)):
        outputs = network.run(stages.cache([sample]))
        found = detect(outputs, Queries(network.names, (), C.possible_score), 1, C.pseudo_lead)
        best = np.array(network.names, object)[found.known_scores.argmax(axis=1)]
        overlaps = iou(found.boxes, sample.boxes[sample.names != IGNORED])
        rows = np.isin(best, list(names)) & (overlaps < C.duplicate_iou).all(axis=1)
        box_names = np.where(found.known_scores.max(axis=1) >= C.sure_score, best, IGNORED)
        labelled_samples.append(sample.with_boxes(found.boxes[rows], box_names[rows]))
    return labelled_samples
