"""`adaptive`: the nearest mean by cosine, in a space whitened by the known classes."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.known import classifier, linear
from owl_ros.learning.known.examples import Labelled
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners.adaptive import whitening
from owl_ros.learning.learners.adaptive.geometry import (
    corrected_mean,
    leave_one_out_cosines,
    sub_clusters,
)
from owl_ros.learning.learners.adaptive.hard_examples import HardKnownExamples
from owl_ros.learning.learners.adaptive.pseudo_unknowns import PseudoUnknowns
from owl_ros.learning.learners.adaptive.reclustering import Thresholds
from owl_ros.learning.learners.base import Calibration, Learner, updated
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.verdicts import UNKNOWN_ID, Kind, Verdicts

_FREEDOM = 2.0  # Of the softmax regression, which overfits sooner on whitened points
_HANDICAP = 0.15  # Of `clear`. A track's class has the camera's own light and noise on its side.
_SNUG = 0.8  # Of `clear`: how far inside its side's reach every exemplar should be
_SURE_OF_TRACK = 0.8  # A mean of many frames scores higher than one frame, for new things too.
_MATCH = 0.25  # How much closer than the halves of a typical class a run and a side must be
_SCALES = [field.name for field in fields(Thresholds)]


class Adaptive(Learner):
    """Known and discovered classes compete by cosine. `Revising` forms and mends the latter.

    What a robot has discovered is usually commoner than any one known class, so discovered classes
    get a head start, the `favour`. It shrinks, even below zero, as they take more known examples.
    Among the known classes, a softmax regression chooses.

    A class from tracks or from a person has a mean for each of its sides as well.

    A score is the logistic of the cosine, one half where the class's reach ends. With a network's
    own head there is nothing to whiten by: the head has the first claim, as in Algorithm 1,
    on all but what is within `known_reach` of a class that a person vouches for.
    """

    name = "adaptive"
    constants = ("threshold", "sure", "known_reach", "softness", *_SCALES)
    optional_constants = ("match", "least_frames")
    incremental = False
    revises = True

    @classmethod
    def calibrate(cls, fitting: Fitting, variant: Variant) -> Calibration:
        examples = fitting.examples
        classes = _by_class(examples.names, examples.train, examples.val)
        trained = np.bincount(examples.index(examples.train.y))
        space = whitening.fit(
            [embeddings[:count] for embeddings, count in zip(classes, trained, strict=True)]
        )
        whitened = [whitening.apply(space, embeddings) for embeddings in classes]
        means = unit(np.stack([embeddings.sum(axis=0) for embeddings in whitened]))
        each, right = zip(*(_held_out(p, means, i) for i, p in enumerate(whitened)), strict=True)
        cosines = np.concatenate([c[count:] for c, count in zip(each, trained, strict=True)])

        others = sorted(set(examples.val.y.tolist()) - set(examples.names))
        unknowns = PseudoUnknowns.held_out(classes, _by_class(others, examples.val), fitting.rng())
        known_reach = unknowns.cut(cosines)
        # A new thing often passes for a known one, so a weak known verdict is evidence too.
        doubted = min(float(np.median(cosines)), float(np.quantile(unknowns.rivals, 0.9)))
        softness = max(float(np.median(cosines)) - known_reach, 0.03) / 3
        scales = unknowns.scales()
        constants = {
            "threshold": 0.5,
            "sure": float(expit((doubted - known_reach) / softness)),
            "known_reach": known_reach,
            **vars(scales),
            "softness": softness,
        }
        hard_examples = HardKnownExamples.among(
            whitened, np.concatenate(each), np.concatenate(right), scales.reach
        )
        labels = np.repeat(np.arange(len(classes)), [len(embeddings) for embeddings in classes])
        head = linear.fit(np.concatenate(whitened), labels, _FREEDOM, balanced=True)
        return Calibration(
            constants,
            arrays={
                "known": means,
                **space,
                **dict(zip(("points", "bar", "worth"), vars(hard_examples).values(), strict=True)),
                **head,
            },
        )

    @cached_property
    def scales(self) -> Thresholds:
        return Thresholds(*(self.calibration.constants[name] for name in _SCALES))

    @property
    def match(self) -> float:
        """The cosine from which a run of a track's views shows a class."""
        return self.calibration.constants.get("match", 1 - (1 - _MATCH) * (1 - self.scales.merge))

    @property
    def least_frames(self) -> float:
        """The frames that a class's first sightings must span, where a frame has many objects."""
        return self.calibration.constants.get("least_frames", 0)

    @property
    def known_means(self) -> Sequence[Array] | Array:
        return self.calibration.arrays.get("known", ())

    @cached_property
    def hard_examples(self) -> HardKnownExamples:
        arrays = self.calibration.arrays
        if "known" not in arrays:
            return HardKnownExamples.none(self.examples.train.x.shape[1])
        return HardKnownExamples(arrays["points"], arrays["bar"], arrays["worth"])

    def project(self, embeddings: Array) -> Array:
        arrays = self.calibration.arrays
        return whitening.apply(arrays, embeddings) if "whitening" in arrays else embeddings

    def classify(
        self, learned: Arrays, embeddings: Array, known_scores: Array | None, threshold: float
    ) -> Verdicts:
        threshold = threshold or self.calibration.constants["threshold"]
        projected = self.project(embeddings)
        new_id, new_cosine, cosine, ahead = self._nearest(learned, projected)
        if known_scores is None:
            known_id = linear.logits(self.calibration.arrays, projected).argmax(axis=1)
            score = self._score(cosine, "known_reach")
            beaten = (score >= threshold) & ~ahead
        else:
            known_id, score = classifier.classify(
                self.calibration.arrays, Variant(), embeddings, known_scores
            )
            vouched: Any = learned["class_id"][learned["vouched"]] if learned else []
            close = new_cosine > self.calibration.constants["known_reach"]
            beaten = (score >= threshold) & ~(np.isin(new_id, vouched) & close)
        is_new = (new_cosine > self.scales.reach) & ~beaten
        new_score = self._score(new_cosine, "reach")
        return Verdicts.choose(known_id, score, score >= threshold, new_id, new_score, is_new)

    def recognise(self, learned: Arrays, embeddings: Array) -> Array:
        new_id, new_cosine, _, ahead = self._nearest(learned, self.project(embeddings))
        return np.where(ahead & (new_cosine > self.scales.reach), new_id, UNKNOWN_ID)

    def is_evidence(self, verdicts: Verdicts, in_video: Array) -> Array:
        sure: Any = self.calibration.constants["sure"]
        if len(self.known_means):
            sure = np.where(in_video, max(sure, _SURE_OF_TRACK), sure)
        return (verdicts.kind != Kind.KNOWN) | (verdicts.score < sure)

    def is_known(self, embeddings: Array, margin: float) -> bool:
        """Whether their mean is within a known class's reach, by `margin` times `softness`."""
        constants = self.calibration.constants
        mean = unit(self.project(embeddings).sum(axis=0))
        least = constants["known_reach"] + margin * constants["softness"]
        return len(self.known_means) > 0 and bool((self.known_means @ mean).max() >= least)

    def learn(self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[int]) -> Arrays:
        return self.learn_records(learned, classes, [ClassRecord(i, "") for i in fresh])

    def learn_records(
        self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[ClassRecord]
    ) -> Arrays:
        def one(record: ClassRecord) -> Arrays:
            embeddings = self.project(classes[record.class_id])
            snug = self.scales.reach + _SNUG * self.scales.clear
            groups = [embeddings, *(sub_clusters(embeddings, snug) if record.is_multi_view else ())]
            scaled = np.stack([corrected_mean(group) for group in groups])
            return {
                "mean": unit(scaled),
                "length": np.linalg.norm(scaled, axis=1),
                "many_sided": np.full(len(scaled), record.is_multi_view),
                "vouched": np.full(len(scaled), record.protected),
            }

        standing = {name: array for name, array in learned.items() if name != "favour"}
        if not (arrays := updated(standing, classes, {r.class_id: one(r) for r in fresh})):
            return {}
        scales = self.scales
        favour = self.hard_examples.favour(arrays["mean"], scales.reach)
        return {**arrays, "favour": np.clip([favour], -scales.clear / 4, scales.clear / 2)}

    def _score(self, cosines: Array, reach: str) -> Array:
        constants = self.calibration.constants
        return expit((cosines.astype(float) - constants[reach]) / constants["softness"])

    def _nearest(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array, Array, Array]:
        """The nearest discovered class, its cosine, the best known one, and whether it wins."""
        new_id = np.full(len(embeddings), UNKNOWN_ID)
        new_cosine, cosine = np.full((2, len(embeddings)), -np.inf)
        favour = np.zeros(len(embeddings))
        if learned:
            cosines = embeddings @ learned["mean"].T
            nearest = cosines.argmax(axis=1)
            new_id, new_cosine = learned["class_id"][nearest], cosines.max(axis=1)
            favour = np.select(
                [learned["vouched"][nearest], learned["many_sided"][nearest]],
                [np.maximum(learned["favour"], 0), -_HANDICAP * self.scales.clear],
                learned["favour"],
            )
        if len(self.known_means):
            cosine = (embeddings @ self.calibration.arrays["known"].T).max(axis=1)
        return new_id, new_cosine, cosine, new_cosine + favour > cosine


def _by_class(names: Sequence[str], *parts: Labelled) -> list[Array]:
    return [unit(np.concatenate([part.x[part.y == name] for part in parts])) for name in names]


def _held_out(embeddings: Array, means: Array, position: int) -> tuple[Array, Array]:
    """The best cosine of one class's points, and whether it is right, each left out of its mean."""
    cosines = embeddings @ means.T
    cosines[:, position] = leave_one_out_cosines(embeddings)
    return cosines.max(axis=1), cosines.argmax(axis=1) == position
