"""The part of `adaptive` that models the discovered classes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.learners.adaptive import whitening
from owl_ros.learning.learners.adaptive.constants import KEYS, OPTIONAL_KEYS, C, Thresholds
from owl_ros.learning.learners.adaptive.geometry import corrected_mean, sub_clusters
from owl_ros.learning.learners.adaptive.hard_examples import HardKnownExamples
from owl_ros.learning.learners.base import Calibration, Learner, updated
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.verdicts import UNKNOWN_ID

# Keys of the learned arrays. A model that is cached on a robot's disk has them too.
_MULTI_VIEW, _PROTECTED, _BIAS = "many_sided", "vouched", "favour"


class Nearest(NamedTuple):
    """The nearest discovered class of each of n embeddings. Every array has the shape (n,).

    Attributes:
        class_id: −1 if no class has been discovered.
        cosine: To the class's nearest centroid.
        bias: What is added to `cosine` when the class competes with a known class's mean.
        is_protected: Whether an operator has named or taught the class.
    """

    class_id: Array
    cosine: Array
    bias: Array
    is_protected: Array


class Adaptive(Learner):
    """Gives an embedding the discovered class with the nearest centroid, by cosine.

    A class's centroids are its mean and, if it came from a track or an operator, the means of
    some sub-clusters, since one object looks different from different sides. The learned arrays
    have a row for each centroid, a class's mean first: `class_id`, the unit-length `mean`, and
    the `length` that turns it into a `corrected_mean`.

    A subclass weighs this against the known classes: `FittedAdaptive` or `HeadAdaptive`.

    Attributes:
        known_means: (known classes, d) whitened, of unit length. It has no rows with a head.
    """

    name = "adaptive"
    constants, optional_constants = KEYS, OPTIONAL_KEYS
    incremental = False

    def __init__(self, examples: Examples, calibration: Calibration) -> None:
        super().__init__(examples, calibration)
        self.thresholds = Thresholds.read(calibration.constants)
        self.known_means: Array = np.zeros((0, examples.train.x.shape[1]), np.float32)
        self.hard_examples = HardKnownExamples(self.known_means, np.zeros(0), np.zeros(0))

    def project(self, embeddings: Array) -> Array:
        arrays = self.calibration.arrays
        return whitening.apply(arrays, embeddings) if "whitening" in arrays else embeddings

    def learn(
        self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[ClassRecord]
    ) -> Arrays:
        accept, margin = self.thresholds.accept, self.thresholds.margin

        def centroids(record: ClassRecord) -> Arrays:
            groups = [self.project(classes[record.class_id])]
            if record.is_multi_view:
                groups += sub_clusters(groups[0], accept + C.centroid_margin * margin)
            means = np.stack([corrected_mean(group) for group in groups])
            return {
                "mean": unit(means),
                "length": np.linalg.norm(means, axis=1),
                _MULTI_VIEW: np.full(len(means), record.is_multi_view),
                _PROTECTED: np.full(len(means), record.protected),
            }

        old = {name: array for name, array in learned.items() if name != _BIAS}
        if not (rows := updated(old, classes, {r.class_id: centroids(r) for r in changed})):
            return {}
        bias = self.hard_examples.max_bias(rows["mean"], accept)
        return {**rows, _BIAS: np.clip([bias], -margin / 4, margin / 2)}

    def nearest(self, learned: Arrays, whitened: Array) -> Nearest:
        """The nearest discovered class of each row of `whitened`, (n, d)."""
        if not learned:
            return Nearest(*(np.full(len(whitened), v) for v in (UNKNOWN_ID, -np.inf, 0, False)))
        cosines = whitened @ learned["mean"].T
        rows = cosines.argmax(axis=1)
        bias = np.select(
            [learned[_PROTECTED][rows], learned[_MULTI_VIEW][rows]],
            [np.maximum(learned[_BIAS], 0), -C.track_penalty * self.thresholds.margin],
            learned[_BIAS],
        )
        class_id, is_protected = learned["class_id"][rows], learned[_PROTECTED][rows]
        return Nearest(class_id, cosines.max(axis=1), bias, is_protected)

    def recognise(self, learned: Arrays, embeddings: Array) -> Array:
        whitened = self.project(embeddings)
        new = self.nearest(learned, whitened)
        wins = new.cosine + new.bias > self.known_cosine(whitened)
        return np.where(wins & (new.cosine > self.thresholds.accept), new.class_id, UNKNOWN_ID)

    def known_cosine(self, whitened: Array) -> Array:
        """Each row's highest cosine to a known class's mean, or −inf if there are no means."""
        return (whitened @ self.known_means.T).max(axis=-1, initial=-np.inf)

    def is_known(self, embeddings: Array, by: float) -> bool:
        """Whether the embeddings' mean is of a known class, with `by` temperatures to spare."""
        cosine = self.known_cosine(unit(self.project(embeddings).sum(axis=0)))
        return bool(cosine >= self.thresholds.known + by * self.thresholds.temperature)

    def score(self, cosines: Array, threshold: float) -> Array:
        """Scores from 0 to 1: a logistic function of the cosines, which is 0.5 at `threshold`."""
        return expit((cosines.astype(float) - threshold) / self.thresholds.temperature)
