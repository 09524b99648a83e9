"""`adaptive` for known classes that are fitted on example embeddings, as `owl fit` does."""

from collections.abc import Iterator, Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, expit, unit
from owl_ros.learning.known import cross_validation, linear
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners.adaptive import whitening
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.learners.adaptive.geometry import leave_one_out_cosines
from owl_ros.learning.learners.adaptive.hard_examples import HardKnownExamples
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.learners.adaptive.policy import AdaptivePolicy
from owl_ros.learning.learners.adaptive.pseudo_unknowns import PseudoUnknowns
from owl_ros.learning.learners.adaptive.with_head import HeadAdaptive
from owl_ros.learning.learners.base import Calibration, Learner
from owl_ros.learning.verdicts import Kind, Verdicts

_HARD_EXAMPLES = ("points", "bar", "worth")  # The keys of their fields in a profile's arrays


class FittedAdaptive(Adaptive):
    """Known and discovered classes compete by the cosine to their means, in one whitened space.

    A discovered class is usually more common around the robot than any one known class, so it gets
    a bias. The bias shrinks, even below zero, as the discovered classes take more of the known
    examples. If a known class wins, a softmax regression says which one.
    """

    def __init__(self, examples: Examples, calibration: Calibration) -> None:
        super().__init__(examples, calibration)
        self.known_means = calibration.arrays["known"]
        self.hard_examples = HardKnownExamples(*(calibration.arrays[k] for k in _HARD_EXAMPLES))

    @classmethod
    def load(cls, examples: Examples, calibration: Calibration) -> Learner:
        """A profile that has no fitted means leaves its known classes to the network's head."""
        return (cls if "known" in calibration.arrays else HeadAdaptive)(examples, calibration)

    @classmethod
    def calibrate(cls, fitting: Fitting, variant: Variant) -> Calibration:
        """Fits the whitening and the known means, and chooses the thresholds.

        The known threshold is set on held-out examples. If the classes have few, none can be spared
        from the whitening, so they are held out by cross-validation.

        The constants' keys are a profile's: `Thresholds` has their names in the code and meanings.
        """
        examples = fitting.examples
        classes = _by_class(examples.names, examples.train, examples.val)  # Training rows first
        counts = np.bincount(examples.index(examples.train.y))
        labels = np.repeat(np.arange(len(classes)), list(map(len, classes)))
        is_val = np.arange(len(labels)) - np.searchsorted(labels, labels) >= counts[labels]
        is_few = cross_validation.are_few(labels)
        train = [rows[:count] for rows, count in zip(classes, counts, strict=True)]
        space = whitening.fit(classes if is_few else train)
        whitened = [whitening.apply(space, rows) for rows in classes]
        means = unit(np.stack([rows.sum(axis=0) for rows in whitened]))
        each = zip(*(_held_out(r, means, i) for i, r in enumerate(whitened)), strict=True)
        best, right = map(np.concatenate, each)
        if is_few:
            for fold, cosines in _cross_validated(np.concatenate(classes), labels):
                best[fold], right[fold] = cosines.max(axis=1), cosines.argmax(1) == labels[fold]
                is_val[fold] |= examples.is_val_random
        val_cosines = best[is_val]

        others = sorted(set(examples.val.y.tolist()) - set(examples.names))
        unknowns = PseudoUnknowns.held_out(classes, _by_class(others, examples.val), fitting.rng())
        boundary, typical = unknowns.threshold(val_cosines), float(np.median(val_cosines))
        confident = min(typical, float(np.quantile(unknowns.known_cosines, 0.9)))
        # A score is 0.5 at the boundary, and 0.95 (log-odds of 3) for a typical known example.
        temperature = max(typical - boundary, C.min_margin) / 3
        constants = {
            "threshold": 0.5,
            "sure": float(expit((confident - boundary) / temperature)),
            "known_reach": boundary,
            **unknowns.discovery_thresholds(),  # "reach", "clear", "link" and "merge"
            "softness": temperature,
        }

        rows = np.concatenate(whitened)
        hard = HardKnownExamples.select(rows, best, right, constants["reach"])
        arrays = {"known": means, **space, **dict(zip(_HARD_EXAMPLES, hard, strict=True))}
        arrays |= linear.fit(rows, labels, C.inverse_penalty, balanced=True)
        return Calibration(constants, arrays=arrays)

    def policy(self) -> AdaptivePolicy:
        return AdaptivePolicy(self)

    def classify(
        self, learned: Arrays, embeddings: Array, known_scores: Array | None, threshold: float
    ) -> Verdicts:
        limits, whitened = self.thresholds, self.project(embeddings)
        known_id = linear.logits(self.calibration.arrays, whitened).argmax(axis=1)
        cosine = (whitened @ self.known_means.T).max(axis=1)
        score = self.score(cosine, limits.known)
        is_known = score >= (threshold or limits.known_score)

        new = self.nearest(learned, whitened)
        wins = new.cosine + new.bias > cosine
        return self.verdicts(learned, whitened, (known_id, score, is_known), new, wins)

    def is_evidence(self, verdicts: Verdicts, in_video: Array) -> Array:
        """Everything but confident known verdicts is learned from. A track must score higher."""
        confident = np.maximum(self.thresholds.evidence_score, C.video_evidence_score * in_video)
        return (verdicts.kind != Kind.KNOWN) | (verdicts.score < confident)


def _by_class(names: Sequence[str], *parts: Labelled) -> list[Array]:
    """The unit-length embeddings of each named class, in the order of the parts."""
    return [unit(np.concatenate([part.x[part.y == name] for part in parts])) for name in names]


def _cross_validated(rows: Array, labels: Array) -> Iterator[tuple[Array, Array]]:
    """Yields each fold's mask, and its rows' cosines to the class means, (fold, classes).

    The whitening and the means are fitted on the other rows. `labels` count from 0.
    """
    for fold in cross_validation.folds(labels):
        classes = [rows[~fold & (labels == label)] for label in range(labels.max() + 1)]
        space = whitening.fit(classes)
        yield fold, whitening.apply(space, rows[fold]) @ whitening.means(space, classes).T


def _held_out(members: Array, means: Array, position: int) -> tuple[Array, Array]:
    """Classifies the members of the class at `position`, each left out of that class's mean.

    Gives each one's highest cosine to a mean, and whether that mean is its own class's.
    """
    cosines = members @ means.T
    cosines[:, position] = leave_one_out_cosines(members)
    return cosines.max(axis=1), cosines.argmax(axis=1) == position
