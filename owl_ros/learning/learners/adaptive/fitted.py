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

        The whitening makes the examples that it was fitted on look tighter than new pictures. So
        the thresholds and the hard known examples come from cross-validation.

        The constants' keys are a profile's: `Thresholds` has their names in the code and meanings.
        """
        examples = fitting.examples
        classes = _by_class(examples.names, examples.train, examples.val)  # Training rows first
        counts = np.bincount(examples.index(examples.train.y))
        labels = np.repeat(np.arange(len(classes)), list(map(len, classes)))
        is_val = np.arange(len(labels)) - np.searchsorted(labels, labels) >= counts[labels]
        space = whitening.fit(classes)
        whitened = [whitening.apply(space, rows) for rows in classes]
        means, rows = unit(np.stack([c.sum(axis=0) for c in whitened])), np.concatenate(whitened)
        # A class's only example is in no fold. It counts as one that matches no class.
        held_out, best, right = rows.copy(), np.zeros(len(rows)), np.zeros(len(rows), bool)
        for fold, embeddings, cosines in _cross_validated(np.concatenate(classes), labels):
            held_out[fold], best[fold] = embeddings, cosines.max(axis=1)
            right[fold] = cosines.argmax(axis=1) == labels[fold]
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

        hard = HardKnownExamples.select(held_out, best, right, constants["reach"])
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
        """All but the later frames of a track that is confidently known.

        A new class can score as high as the known one that it resembles, so the manager keeps a
        sample of the confident sightings too.
        """
        confident = max(self.thresholds.evidence_score, C.video_evidence_score)
        return (verdicts.kind != Kind.KNOWN) | (verdicts.score < confident) | ~in_video


def _by_class(names: Sequence[str], *parts: Labelled) -> list[Array]:
    """The unit-length embeddings of each named class, in the order of the parts."""
    return [unit(np.concatenate([part.x[part.y == name] for part in parts])) for name in names]


def _cross_validated(rows: Array, labels: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Yields each fold's mask, its whitened rows, and their cosines to the means, (fold, classes).

    The whitening and the means are fitted on the other rows. `labels` count from 0.
    """
    for fold in cross_validation.folds(labels):
        classes = [rows[~fold & (labels == label)] for label in range(labels.max() + 1)]
        space = whitening.fit(classes)
        whitened = whitening.apply(space, rows[fold])
        yield fold, whitened, whitened @ whitening.means(space, classes).T
