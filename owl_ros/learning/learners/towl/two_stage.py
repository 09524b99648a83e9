"""TOWL's Algorithm 1: the known classes first, then a learner for what they reject."""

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
from owl_ros.learning.learners.base import Calibration, updated
from owl_ros.learning.learners.towl.management import TowlLearner
from owl_ros.learning.learners.towl.tuning import tune
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.verdicts import UNKNOWN_ID, Verdicts

MIN_Q = 0.5  # By Eq. 13, unknown wins if the best discovered class has a lower probability q.


class TwoStage(TowlLearner):
    """The base of six of the paper's learners. A subclass models the discovered classes only.

    An embedding is known if `known.classifier` scores it at the threshold or above. Otherwise the
    subclass gives its best discovered class, with a probability that the paper calls q.

    Attributes:
        min_classes: With fewer discovered classes, none is recognised, since a softmax over so few
            cannot say unknown.
    """

    min_classes: ClassVar[int] = 3

    @classmethod
    @abstractmethod
    def search_grid(cls, spread: float) -> list[dict[str, float]]:
        """Gives the sets of constants, apart from `threshold`, that calibration chooses among.

        Args:
            spread: The validation embeddings' mean Euclidean distance from their overall mean.
        """

    @abstractmethod
    def fit(self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[int]) -> Arrays:
        """Does the work of `learn`, for `min_classes` or more. `changed` holds class ids."""

    @abstractmethod
    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        """Gives each embedding's most probable discovered class, and its q, from 0 to 1."""

    @classmethod
    def calibrate(cls, fitting: Fitting, variant: Variant) -> Calibration:
        """Tunes the constants and the gate on the trial examples, and the threshold on all."""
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
        """Gives one learner for each entry of the search grid, otherwise calibrated as `base`."""
        embeddings = unit(examples.val.x)
        grid = cls.search_grid(mean_distance(embeddings, embeddings.mean(axis=0)))
        return [cls(examples, replace(base, constants={**base.constants, **g})) for g in grid]

    def classify(
        self, learned: Arrays, embeddings: Array, known_scores: Array | None, threshold: float
    ) -> Verdicts:
        calibration = self.calibration
        known_id, score = classifier.classify(
            calibration.arrays, calibration.variant, embeddings, known_scores
        )
        is_known = score >= (threshold or calibration.constants["threshold"])
        new_id, q = self._best_or_unknown(learned, embeddings)
        return Verdicts.choose(known_id, score, is_known, new_id, q, ~is_known & (q >= MIN_Q))

    def recognise(self, learned: Arrays, embeddings: Array) -> Array:
        class_id, q = self._best_or_unknown(learned, embeddings)
        return np.where(q >= MIN_Q, class_id, UNKNOWN_ID)

    def learn(
        self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[ClassRecord]
    ) -> Arrays:
        if len(classes) < self.min_classes:
            return {}
        changed_ids = [record.class_id for record in changed] if learned else list(classes)
        return self.fit(learned, classes, changed_ids)

    def _best_or_unknown(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        if not learned:
            return np.full(len(embeddings), UNKNOWN_ID), np.zeros(len(embeddings))
        return self.best(learned, embeddings)


class PerClassTwoStage(TwoStage):
    """A two-stage learner that fits each discovered class without regard to the others."""

    @abstractmethod
    def fit_class(self, embeddings: Array) -> Arrays:
        """Gives one class's rows of `learned`, from its (n, d) unit-length exemplars."""

    def fit(self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[int]) -> Arrays:
        return updated(learned, classes, {i: self.fit_class(classes[i]) for i in changed})


def mean_distance(embeddings: Array, centre: Array) -> float:
    """The embeddings' mean Euclidean distance from a centre, but at least 0.001."""
    return max(float(np.linalg.norm(embeddings - centre, axis=1).mean()), 1e-3)


def most_probable(class_ids: Array, logits: Array) -> tuple[Array, Array]:
    """Gives the best class in each row of (n, classes) logits, and its softmax probability."""
    q = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    return class_ids[logits.argmax(axis=1)], q
