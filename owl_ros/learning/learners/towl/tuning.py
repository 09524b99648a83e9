"""Choosing a learner's scales, and fitting its quality gate, on the validation rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from owl_ros.arrays import middle_of_best, unit
from owl_ros.learning.discovery.quality_gate import QualityGate
from owl_ros.learning.known.examples import Labelled
from owl_ros.learning.known.variant import GateName
from owl_ros.learning.learners.base import Calibration, Learner
from owl_ros.learning.learners.towl.finch import cluster
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.metrics import owm
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID

_POSITIVES = {"svm5": 5, "svm1": 1, "none": 0}
_REHEARSALS = 4
_MOST_RESIDUALS = 2000
_CLUSTER_SIZE = 20  # The paper's ρ


def tune(
    candidates: Sequence[Learner], gate_name: GateName, rng: np.random.Generator
) -> Calibration:
    """The best candidate's calibration, with a gate. They may differ only in discovered classes.

    Each rehearsal discovers classes in a random half of the validation rows, and scores every
    candidate by its OWM on the other half.
    """
    examples = candidates[0].examples
    val = examples.val[rng.permutation(len(examples.val))]
    rejected = candidates[0].classify({}, unit(val.x), None, 0.0).class_id == UNKNOWN_ID
    clusters = _large_clusters(val[rejected])
    gate = QualityGate.fit([c.x for c in clusters], [c.y for c in clusters], _POSITIVES[gate_name])

    scores = np.zeros(len(candidates))
    for _ in range(_REHEARSALS):
        seen = rng.permutation(len(val)) < len(val) // 2
        good = [c for c in _large_clusters(val[seen & rejected]) if gate.accepts(c.x)]
        classes = {FIRST_DISCOVERED_ID + number: unit(c.x) for number, c in enumerate(good)}
        rest = val[~seen]
        for index, learner in enumerate(candidates if classes else []):
            learned = learner.learn({}, classes, [ClassRecord(i, "") for i in classes])
            verdicts = learner.classify(learned, unit(rest.x), None, 0.0)
            scores[index] += owm(rest.y, examples.index(rest.y), verdicts.class_id) / _REHEARSALS
    return replace(candidates[middle_of_best(scores)].calibration, gate=gate)


def _large_clusters(residuals: Labelled) -> list[Labelled]:
    """Those that a manager would consider. On small data, the larger half stands in for them."""
    clusters = cluster(residuals.x[:_MOST_RESIDUALS])
    if not clusters:
        return []
    least = np.clip(np.median([len(rows) for rows in clusters]), 2, _CLUSTER_SIZE)
    return [residuals[rows] for rows in clusters if len(rows) >= least]
