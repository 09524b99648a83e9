"""Chooses a learner's constants, and fits its quality gate, on the validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from owl_ros.arrays import Array, middle_of_best, unit
from owl_ros.learning.discovery.quality_gate import QualityGate
from owl_ros.learning.known.examples import Labelled
from owl_ros.learning.known.variant import GateName
from owl_ros.learning.learners.base import Calibration, Learner
from owl_ros.learning.learners.towl.finch import cluster
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.metrics import owm
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID

_POSITIVES = {"svm5": 5, "svm1": 1, "none": 0}  # The clusters that each gate is trained to accept


@dataclass(frozen=True)
class Constants:
    """The values for tuning.

    Attributes:
        splits: The random splits of the validation rows that scores are averaged over. Set by hand.
        max_residuals: The most rejected rows that are clustered at once. Set by hand.
        min_cluster_size: The rows that a cluster needs. It is the paper's ρ.
        min_classes: The clusters that are learned even if the gate refuses them, since most
            constants have no effect on fewer.
        min_recall: The share of its own exemplars that a candidate must recognise, or lose the
            difference. On few classes, one that calls everything unknown can have the best OWM.
    """

    splits: int = 4
    max_residuals: int = 2000
    min_cluster_size: int = 20
    min_classes: int = 4
    min_recall: float = 0.9


C = Constants()


def tune(
    candidates: Sequence[Learner], gate_name: GateName, rng: np.random.Generator
) -> Calibration:
    """Gives the calibration of the candidate with the best OWM, with a fitted quality gate.

    Several times, classes are discovered in a random half of the validation rows, and every
    candidate learns them and is scored on the other half.

    Args:
        candidates: Learners that differ only in how they model discovered classes.
    """
    examples = candidates[0].examples
    val = examples.val[rng.permutation(len(examples.val))]
    rejected = candidates[0].classify({}, unit(val.x), None, 0.0).class_id == UNKNOWN_ID
    clusters = _large_clusters(val[rejected])
    gate = QualityGate.fit([c.x for c in clusters], [c.y for c in clusters], _POSITIVES[gate_name])

    scores = np.zeros(len(candidates))
    for _ in range(C.splits):
        seen = rng.permutation(len(val)) < len(val) // 2
        found = sorted(_large_clusters(val[seen & rejected]), key=lambda c: not gate.accepts(c.x))
        accepted = found[: max(sum(gate.accepts(c.x) for c in found), C.min_classes)]
        classes = {
            FIRST_DISCOVERED_ID + number: _full_size(c.x) for number, c in enumerate(accepted)
        }
        test = val[~seen]
        for index, learner in enumerate(candidates if classes else []):
            learned = learner.learn({}, classes, [ClassRecord(i, "") for i in classes])
            verdicts = learner.classify(learned, unit(test.x), None, 0.0)
            scores[index] += owm(test.y, examples.index(test.y), verdicts.class_id) / C.splits
            own = [learner.recognise(learned, rows) == i for i, rows in classes.items()]
            scores[index] -= max(C.min_recall - np.concatenate(own).mean(), 0) / C.splits
    return replace(candidates[middle_of_best(scores)].calibration, gate=gate)


def _full_size(cluster: Array) -> Array:
    """A cluster's unit-length rows, repeated up to a real class's size, on which `cbcl` depends."""
    return unit(cluster[np.arange(max(len(cluster), C.min_cluster_size)) % len(cluster)])


def _large_clusters(residuals: Labelled) -> list[Labelled]:
    """Clusters the rejected rows, and gives the clusters that are large enough to become classes.

    On small data, where the median cluster is too small, the larger half stands in for them.
    """
    clusters = cluster(residuals.x[: C.max_residuals])
    if not clusters:
        return []
    min_size = np.clip(np.median([len(rows) for rows in clusters]), 2, C.min_cluster_size)
    return [residuals[rows] for rows in clusters if len(rows) >= min_size]
