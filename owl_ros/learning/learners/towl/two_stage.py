"""TOWL's Algorithm 1: the known classes first, then a learner for what they reject."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from owl_ros.arrays import Array, Arrays, squared_distances, unit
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
_MIN_COVERAGE = 0.9  # A class's radius holds at least this fraction of its exemplars.
_FIRST = "first_radius"  # The key that `learned` has while there are fewer than `min_classes`


class TwoStage(TowlLearner):
    """The base of six of the paper's learners. A subclass models the discovered classes only.

    An embedding is known if `known.classifier` scores it at the threshold or above. Otherwise the
    subclass gives its best discovered class, with a probability that the paper calls q.

    A softmax over fewer than three classes cannot say unknown, so the paper recognises none until
    then. Here the known classes are the first two's rivals: such a class takes an embedding that is
    within its radius, and nearer to its mean than to that of any known class with examples.

    Attributes:
        min_classes: The discovered classes from which the subclass's own model is used.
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
            return updated({}, classes, {i: _first_class(rows) for i, rows in classes.items()})
        if not learned or _FIRST in learned:
            return self.fit({}, classes, list(classes))
        return self.fit(learned, classes, [record.class_id for record in changed])

    def _best_or_unknown(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        if not learned:
            return np.full(len(embeddings), UNKNOWN_ID), np.zeros(len(embeddings))
        if _FIRST not in learned:
            return self.best(learned, embeddings)
        own, rival = (
            np.sqrt(squared_distances(embeddings, means))
            for means in (learned["mean"], self._known_means)
        )
        limit = np.minimum(learned[_FIRST], rival.min(axis=1, initial=np.inf, keepdims=True))
        q = limit / np.maximum(limit + own, 1e-9)  # It is `MIN_Q` at the limit.
        return learned["class_id"][q.argmax(axis=1)], q.max(axis=1)

    @cached_property
    def _known_means(self) -> Array:
        """(known classes that have examples, d)"""
        train = self.examples.train
        means = [unit(train.x[train.y == name]).mean(axis=0) for name in np.unique(train.y)]
        return np.array(means, np.float32).reshape(-1, train.x.shape[1])


class PerClassTwoStage(TwoStage):
    """A two-stage learner that fits each discovered class without regard to the others."""

    @abstractmethod
    def fit_class(self, embeddings: Array) -> Arrays:
        """Gives one class's rows of `learned`, from its (n, d) unit-length exemplars."""

    def fit(self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[int]) -> Arrays:
        return updated(learned, classes, {i: self.fit_class(classes[i]) for i in changed})


def _first_class(embeddings: Array) -> Arrays:
    """A class's mean, and the radius that its exemplars would need if each were left out of it."""
    count, mean = len(embeddings), embeddings.mean(axis=0, keepdims=True)
    held_out = max(radius(embeddings) * count / max(count - 1, 1), 1e-3)
    return {"mean": mean, _FIRST: np.array([held_out], np.float32)}


def radius(embeddings: Array) -> float:
    """The distance from their mean within which most of the (n, d) embeddings lie."""
    distances = np.linalg.norm(embeddings - embeddings.mean(axis=0), axis=1)
    return float(np.quantile(distances, _MIN_COVERAGE))


def mean_distance(embeddings: Array, centre: Array) -> float:
    """The embeddings' mean Euclidean distance from a centre, but at least 0.001."""
    return max(float(np.linalg.norm(embeddings - centre, axis=1).mean()), 1e-3)


def most_probable(class_ids: Array, logits: Array) -> tuple[Array, Array]:
    """Gives the best class in each row of (n, classes) logits, and its softmax probability."""
    q = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    return class_ids[logits.argmax(axis=1)], q
