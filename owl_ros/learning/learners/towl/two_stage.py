"""TOWL's Algorithm 1: a detector and a classifier for knowns, then a learner for the rest."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.known import classifier
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners.base import Calibration
from owl_ros.learning.learners.towl.management import TowlLearner
from owl_ros.learning.learners.towl.tuning import tune
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.verdicts import UNKNOWN_ID, Verdicts

SURE = 0.5  # By Eq. 13, unknown wins below this q.


class TwoStage(TowlLearner):
    """A subclass sees discovered classes only."""

    # With fewer classes than this, a softmax over them cannot say unknown, so all is unknown.
    least_classes: ClassVar[int] = 3

    @classmethod
    @abstractmethod
    def scales(cls, spread: float) -> list[dict[str, float]]:
        """The constants to try. `spread` is how far points lie from their overall mean."""

    @abstractmethod
    def fit(self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[int]) -> Arrays:
        """As `learn`, for `least_classes` or more."""

    @abstractmethod
    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        """Each point's most probable class, and its q."""

    @classmethod
    def calibrate(cls, fitting: Fitting, variant: Variant) -> Calibration:
        vectors = fitting.evm if variant.needs_evm else None
        arrays, threshold = classifier.calibrate(
            fitting.trial, variant, fitting.linear.trial, vectors.trial if vectors else None
        )
        trial = Calibration({"threshold": threshold}, arrays=arrays, variant=variant)
        tuned = tune(cls.candidates(fitting.trial, trial), variant.gate, fitting.rng())
        arrays, threshold = classifier.calibrate(
            fitting.examples, variant, fitting.linear.final, vectors.final if vectors else None
        )
        return replace(tuned, constants={**tuned.constants, "threshold": threshold}, arrays=arrays)

    @classmethod
    def candidates(cls, examples: Examples, base: Calibration) -> list["TwoStage"]:
        embeddings = unit(examples.val.x)
        spread = max(
            float(np.linalg.norm(embeddings - embeddings.mean(axis=0), axis=1).mean()), 1e-3
        )
        return [
            cls(examples, replace(base, constants={**base.constants, **scale}))
            for scale in cls.scales(spread)
        ]

    def classify(
        self, learned: Arrays, embeddings: Array, known_scores: Array | None, threshold: float
    ) -> Verdicts:
        calibration = self.calibration
        known_id, score = classifier.classify(
            calibration.arrays, calibration.variant, embeddings, known_scores
        )
        is_known = score >= (threshold or calibration.constants["threshold"])
        new_id, q = self._best(learned, embeddings)
        return Verdicts.choose(known_id, score, is_known, new_id, q, ~is_known & (q >= SURE))

    def recognise(self, learned: Arrays, embeddings: Array) -> Array:
        class_id, q = self._best(learned, embeddings)
        return np.where(q >= SURE, class_id, UNKNOWN_ID)

    def learn(
        self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[ClassRecord]
    ) -> Arrays:
        if len(classes) < self.least_classes:
            return {}
        return self.fit(
            learned, classes, [r.class_id for r in changed] if learned else list(classes)
        )

    def _best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        if not learned:
            return np.full(len(embeddings), UNKNOWN_ID), np.zeros(len(embeddings))
        return self.best(learned, embeddings)


def most_probable(class_ids: Array, logits: Array) -> tuple[Array, Array]:
    """Each row's best class, and its softmax."""
    q = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    return class_ids[logits.argmax(axis=1)], q
